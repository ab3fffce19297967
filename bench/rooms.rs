//! One tenant with many rooms: what a quiet one costs, how fast all are listed, and how soon a change shows.

use std::time::{Duration, Instant};

use futures::future::join_all;
use paceline_simulator::graph::Call;
use reqwest::Method;
use tokio::time::sleep;

use crate::harness::*;
use crate::report::{row, table};

/// How often the board is read while a change is awaited, and so by how much its delay may be overstated.
const POLL: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1000)]
    rooms: usize,
    /// The polling cycle, in seconds
    #[arg(long, default_value_t = 60)]
    every: u64,
    /// How many times all rooms are listed, five times a second
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    listings: u32,
    /// How many meetings are booked, two a second, each in another room
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    changes: u32,
}

pub async fn run(options: Options) {
    assert!(options.changes as usize <= options.rooms, "--changes must not exceed --rooms");
    let cycle = Duration::from_secs(options.every);
    let rig = Rig::new().await;
    rig.set("api.public_url", rig.api_port.url());
    let names: Vec<_> = (0..options.rooms).map(|n| format!("room-{n:04}")).collect();
    let office = rig.add_office("acme", &names.iter().map(String::as_str).collect::<Vec<_>>());
    office.set("every", format!("{}s", options.every));
    office.set("notifications", true);
    let rooms: Vec<_> = names.iter().map(|name| office.room(name)).collect();
    rooms.iter().for_each(fill);

    rig.setup().await;
    let started = Instant::now();
    let _fleet =
        join_all([Program::Api, Program::RoomWorker, Program::Scheduler].map(|it| rig.start(it))).await;
    eventually_within(PATIENCE + cycle * 5, "every room is subscribed and synced", async || {
        office.graph.subscriptions().len() == rooms.len()
            && office.rooms().await.iter().all(|room| room["state"] != "unknown")
    })
    .await;
    let ready = started.elapsed();

    let (calls, deltas) = quiet_cycle(&office, cycle).await;
    table(
        &format!("{} rooms, polled every {cycle:?}", rooms.len()),
        &["All subscribed and synced after", "Graph calls in a quiet cycle", "Of them delta", "Calls a room"],
    );
    row(&[&format!("{ready:.0?}"), &calls, &deltas, &format!("{:.3}", calls as f64 / rooms.len() as f64)]);

    table("Milliseconds, while polling goes on", &["", "Samples", "p50", "p95", "Slowest"]);
    percentiles("Listing all rooms", list(&office, options.listings).await);
    let changed = rooms.iter().step_by(rooms.len() / options.changes as usize);
    let delays = (0..options.changes).zip(changed).map(async |(n, room)| {
        sleep(Duration::from_millis(500) * n).await;
        until_a_change_shows(room).await
    });
    percentiles("From a booking until it is readable", join_all(delays).await);
}

/// A daily series and three single meetings on each of seven days: 28 bookings.
fn fill(room: &Room<'_>) {
    room.book(room.meeting(-30, 9).subject("Stand-up").repeating(1, 365));
    for day in 0..7 {
        for hour in [10, 13, 16] {
            room.book(room.meeting(day, hour).subject("Design review"));
        }
    }
}

/// The calls that reach Graph during one cycle in which nothing changes, and how many of them are delta calls.
async fn quiet_cycle(office: &Office<'_>, cycle: Duration) -> (usize, usize) {
    let from = Instant::now();
    sleep(cycle).await;
    let mut calls = office.graph.calls();
    calls.retain(|call| (from..from + cycle).contains(&call.started.into_std()));
    (calls.len(), calls.iter().filter(|call| call.call == Call::Delta).count())
}

/// From connecting to the last byte. The requests keep their pace, however slow the replies.
async fn list(office: &Office<'_>, times: u32) -> Vec<Duration> {
    let once = async |n| {
        sleep(Duration::from_millis(200) * n).await;
        let request = office.rig.api().request(Method::GET, "/v1/tenants/acme/rooms");
        let sent = Instant::now();
        request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        sent.elapsed()
    };
    join_all((0..times).map(once)).await
}

async fn until_a_change_shows(room: &Room<'_>) -> Duration {
    let meeting = room.meeting(1, 19);
    let (start, booked) = (meeting.start, Instant::now());
    room.book(meeting);
    while !room.board().await.bookings.iter().any(|booking| booking.start == start) {
        assert!(booked.elapsed() < PATIENCE, "the change in {} never showed", room.address);
        sleep(POLL).await;
    }
    booked.elapsed()
}

fn percentiles(what: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let at = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1].as_millis();
    row(&[&what, &samples.len(), &at(50), &at(95), &at(100)]);
}
