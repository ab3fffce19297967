//! Holes are repaired ahead of backfill, and `gaps` says truly what is to become of each.

use paceline_simulator::metrics::Failure;
use serde_json::json;

use super::{ranges::*, *};

const MONTH: u32 = 30 * 17_280;

/// Asks for a month at five calls a second, and has the upstream down for twelve slots. Returns the backfill's ID.
pub async fn outage_during_a_month(world: &'static World, width: Duration) -> serde_json::Value {
    let (since, seconds) = (seconds_ago(world, 0), width.as_secs());
    let source = add_paced_acme(world, since, "5/s");
    world.configure(&format!(
        "tenants.acme.series.calls.slot = '{seconds}s'\ntenants.acme.series.calls.catch_up = '{}s'",
        seconds * 24
    ));
    fleet(world).await;
    let id = ask(world, &past(0..MONTH)).await;
    pass(20).await;
    source.fail(Failure::status(503));
    sleep(width * 12).await;
    source.heal();

    let (healed, before) = (since..world.now() - width - WIDTH, served(&source).len());
    let holes = async || &slots(&healed, width) - &stored(world, METRIC);
    assert!(holes().await.len() >= 10);
    within(400, "the outage has left no holes", holes, BTreeSet::is_empty).await;
    // Only the backfill that was out already may come between the repairs: five seconds' worth.
    let calls = served(&source).split_off(before);
    let (first, last) =
        (calls.iter().position(|it| *it >= since), calls.iter().rposition(|it| healed.contains(it)));
    let between = calls[first.unwrap()..last.unwrap()].iter().filter(|slot| **slot < since).count();
    assert!(between <= 50, "{between} calls of backfill came before the last repair");

    assert!(!has_logged(world, "abandoned") && world.dead_letters().await.is_empty());
    assert_eq!(listed(world, &id).await["state"], "running");
    id
}

pub async fn an_outages_holes_are_repaired_ahead_of_a_months_backfill(world: &'static World) {
    outage_during_a_month(world, WIDTH).await;
}

/// Pauses the lane for a minute, and returns how many seconds its holes then take to be filled.
async fn repair_after_a_pause(world: &'static World, since: Timestamp) -> i64 {
    steer(world, "pause").await;
    pass(60).await;
    steer(world, "resume").await;
    let resumed = world.now();
    assert!(gaps(world, &(since..resumed)).await.iter().all(|gap| gap.ends_with("pending")));
    whole(world, &(since..resumed), 100).await;
    assert!(!has_logged(world, "abandoned"));
    resumed.duration_until(world.now()).as_secs()
}

pub async fn a_pauses_holes_are_repaired_ahead_of_a_months_backfill(world: &'static World) {
    let since = seconds_ago(world, 0);
    add_paced_acme(world, since, "5/s");
    world.configure("tenants.acme.series.calls.catch_up = '80s'");
    fleet(world).await;
    ask(world, &past(0..MONTH)).await;
    pass(10).await;
    let took = repair_after_a_pause(world, since).await;
    assert!(took <= 15, "it took {took} s");
}

pub async fn a_flood_of_jobs_published_by_hand_does_not_delay_repair(world: &'static World) {
    let since = seconds_ago(world, 0);
    let source = add_paced_acme(world, since, "5/s");
    fleet(world).await;
    world.publish_by_hand(BACKFILL, "calls", "flood", slots(&past(0..5000), WIDTH)).await;
    let took = repair_after_a_pause(world, since).await;
    assert!(took <= 15 && depth(world, BACKFILL).await.ready > 4000, "it took {took} s");
    assert_eq!(fetched_twice(&source), BTreeSet::new());
}

/// Live slots leave so little of the rate that the holes grow older than `catch_up` while they wait.
pub async fn pending_holes_outlast_catch_up_a_brief_pause_and_a_new_scheduler(world: &'static World) {
    let since = seconds_ago(world, 0);
    add_paced_acme(world, since, "20/min");
    world.configure("tenants.acme.series.calls.catch_up = '100s'");
    let old = fleet(world).await;
    steer(world, "pause").await;
    pass(90).await;
    steer(world, "resume").await;
    let outage = since..world.now();
    pass(40).await;
    let oldest = since + WIDTH * 4..since + WIDTH * 5;
    assert_eq!(gaps(world, &oldest).await, ["1 pending"]);

    steer(world, "pause").await;
    pass(12).await;
    steer(world, "resume").await;
    restart(world, &old).await;
    whole(world, &outage, 400).await;
    assert!(!has_logged(world, "abandoned"));
}

pub async fn long_downtime_abandons_slots_and_raising_catch_up_brings_them_back(world: &'static World) {
    let since = seconds_ago(world, 0);
    add_paced_acme(world, since, "10/s");
    world.configure("tenants.acme.series.calls.catch_up = '60s'");
    let old = fleet(world).await;
    futures::future::join_all(old.iter().map(Replica::terminate)).await;
    pass(300).await;
    let (old, downtime) = (fleet(world).await, since..world.now());
    whole(world, &(downtime.end - Duration::from_secs(60)..downtime.end), 30).await;
    pass(30).await;
    assert_eq!(gaps(world, &downtime).await, ["44 abandoned"]);
    assert!(has_logged(world, "abandoned: 44 slots"));

    world.reconfigure("catch_up = '60s'", "catch_up = '1h'");
    restart(world, &old).await;
    whole(world, &downtime, 30).await;
}

pub async fn a_start_in_the_past_abandons_nothing_loudly(world: &'static World) {
    let now = seconds_ago(world, 0);
    let (since, horizon) = (now - WIDTH * MONTH, now - Duration::from_mins(5));
    add_paced_acme(world, since, "2/s");
    world.configure("tenants.acme.series.calls.catch_up = '5m'");
    let old = fleet(world).await;
    pass(15).await;
    restart(world, &old).await;
    whole(world, &(horizon + WIDTH..now), 60).await;
    assert_eq!(gaps(world, &(since..horizon)).await, [format!("{} abandoned", MONTH - 60)]);
    assert!(!has_logged(world, "abandoned"));
    assert_eq!(world.get("/v1/status").await["problems"], json!([]));
}

pub async fn a_deleted_slot_is_pending_only_if_it_comes_back_and_asking_always_repairs(
    world: &'static World,
) {
    let since = seconds_ago(world, 0);
    add_paced_acme(world, since, "2/s");
    fleet(world).await;
    ends(world, &ask(world, &past(0..5)).await, "done", 20).await;
    let running = ask(world, &past(100..200)).await;
    pass(20).await;
    let (live, of_ended, of_running) = (since..since + WIDTH, past(2..3), past(199..200));
    for deleted in [&live, &of_ended, &of_running] {
        assert!(stored(world, METRIC).contains(&deleted.start));
        world.database.delete_point(METRIC, deleted.start);
    }
    assert_eq!(gaps(world, &live).await, ["1 pending"]);
    assert_eq!([gaps(world, &of_ended).await, gaps(world, &of_running).await], [["1 missing"]; 2]);

    ask(world, &past(0..5)).await;
    assert_eq!(ask(world, &past(100..200)).await, running);
    for deleted in [&live, &of_ended, &of_running] {
        whole(world, deleted, 40).await;
    }
}

/// A wide slot passes the checkpoint as soon as it has been read.
pub async fn a_slot_that_is_deleted_behind_the_checkpoint_is_missing(world: &'static World) {
    let since = seconds_ago(world, 0) - Duration::from_hours(3);
    add_paced_acme(world, since, "2/s");
    world.configure("tenants.acme.series.calls.slot = '1h'");
    fleet(world).await;
    pass(30).await;
    let first = since..since + Duration::from_hours(1);
    assert!(stored(world, METRIC).contains(&since));
    world.database.delete_point(METRIC, since);
    pass(30).await;
    assert_eq!(gaps(world, &first).await, ["1 missing"]);
    ends(world, &ask(world, &first).await, "done", 20).await;
    assert!(stored(world, METRIC).contains(&since));
}
