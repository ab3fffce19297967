//! True rooms: one writer at a time, bookings that equal the calendar, and no room wrongly free.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use paceline_simulator::graph::Booking;
use serde_json::Value;

use super::{CLOCK_ERROR, Evidence, Verdict, elements, seconds, time};
use crate::trial::{Reading, Subject};

/// A booking's ID, start and end.
type Stretch<'a> = (&'a str, Timestamp, Timestamp);

pub fn true_rooms(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let claims = evidence.notes.calendars.keys().map(|room| has_one_writer(evidence, verdict, room)).sum();
    verdict.count(claims, "claims");

    let is_board = |it: &&Reading| matches!(it.subject, Subject::Board(..)) && it.reply.status == 200;
    let (mut known, mut unknown) = (0, 0);
    for board in evidence.notes.readings.iter().filter(is_board) {
        for view in elements(&board.reply.body["rooms"]) {
            if view["state"] == "unknown" {
                unknown += 1;
            } else {
                known += 1;
                was_true(evidence, verdict, board, view);
            }
        }
    }
    verdict.count(known, "views of a room");
    verdict.note(unknown, "more as unknown");
    verdict.note(evidence.notes.links.len(), "links");
    up_to_date(evidence, verdict);
}

/// Replays the writes to a room's record, and returns how many claimed it.
fn has_one_writer(evidence: &Evidence<'_>, verdict: &mut Verdict, room: &str) -> usize {
    let writes: Vec<_> =
        evidence.history.writes.iter().filter(|write| write.item["address"] == room).collect();
    let fence =
        |item: &Value| item["fence"].as_str().and_then(|it| it.parse::<u64>().ok()).expect("it has one");
    let (mut holder, mut claims) = (writes.first().map_or("", |write| write.process), 0);
    for pair in writes.windows(2) {
        let (before, write) = (&pair[0].item, pair[1]);
        let (who, at) = (write.process, write.at);
        if fence(&write.item) != fence(before) {
            let early = time(&before["claimed_until"]).map_or(0.0, |until| seconds(at, until));
            let allowed =
                if evidence.wrong_clocks(pair[0].at, at) > 0 { CLOCK_ERROR } else { Duration::ZERO };
            verdict.require(early <= allowed.as_secs_f64(), at, || {
                format!("{who} claimed {room} {early:.2} s before its lease ran out")
            });
            verdict.require(fence(&write.item) > fence(before), at, || {
                format!("{who} lowered the token of {room}")
            });
            (holder, claims) = (who, claims + 1);
        }
        verdict.require(who == holder, at, || format!("{who} wrote {room} after {holder} had claimed it"));
    }
    claims
}

/// A view holds every change from before its `synced_at`. So each booking must be as the calendar had it at some
/// moment since then, and so must the room's state.
fn was_true(evidence: &Evidence<'_>, verdict: &mut Verdict, board: &Reading, view: &Value) {
    let (room, at) = (view["room"].as_str().expect("a view names its room"), board.answered);
    let synced = time(&view["synced_at"]).expect("a known room has been synced");
    let error = |from| if evidence.wrong_clocks(from, at) > 0 { CLOCK_ERROR } else { Duration::ZERO };
    let (age, stale_after) =
        (seconds(synced, board.asked), evidence.plan.sync_every * 3 + Duration::from_secs(10));
    verdict.require(age <= (stale_after + error(synced)).as_secs_f64(), at, || {
        format!("{room} was trusted {age:.0} s after its last round")
    });

    let versions = &evidence.notes.calendars[room];
    let first = versions.partition_point(|(since, _)| *since < synced - error(synced)).saturating_sub(1);
    let versions = versions[first..].iter().take_while(|(since, _)| *since <= at);
    let versions: Vec<_> = versions.map(|(_, bookings)| within(board, bookings)).collect();
    let ever: BTreeSet<_> = versions.iter().flatten().copied().collect();
    let always: BTreeSet<_> =
        ever.iter().filter(|it| versions.iter().all(|all| all.contains(it))).copied().collect();

    let shown = stretches(view);
    verdict.require(always.is_subset(&shown) && shown.is_subset(&ever), at, || {
        let (lacking, invented) = (always.difference(&shown).count(), shown.difference(&ever).count());
        format!("{room}, as synced at {synced:.3}, lacked {lacking} bookings and had {invented} false ones")
    });
    let (from, to) = (board.asked - error(board.asked), at + error(board.asked));
    let is_right = match view["state"].as_str() {
        Some("free") => !always.iter().any(|(_, start, end)| *start <= from && to < *end),
        _ => ever.iter().any(|(_, start, end)| *start <= to && from < *end),
    };
    verdict.require(is_right, at, || format!("{room} was wrongly shown as {}", view["state"]));
}

/// At the end each board equals its calendars, with exactly the visitors that were linked.
pub fn up_to_date(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let notes = evidence.notes;
    for board in &notes.last_boards {
        let views = elements(&board.reply.body["rooms"]);
        let suffix = format!("@{}.example", board.tenant);
        for (room, versions) in notes.calendars.iter().filter(|(room, _)| room.ends_with(&suffix)) {
            let view = views.iter().find(|view| view["room"] == *room && view["state"] != "unknown");
            verdict.require(view.is_some(), None, || format!("{room} ends as unknown"));
            let (Some(view), Some((_, truth))) = (view, versions.last()) else { continue };
            let wrong = stretches(view).symmetric_difference(&within(board, truth)).count();
            verdict.require(wrong == 0, None, || {
                format!("{room} ends with {wrong} differences from its calendar")
            });

            for shown in elements(&view["bookings"]) {
                let meeting = truth.iter().find(|booking| shown["id"] == booking.id).map(|it| it.meeting);
                let links =
                    notes.links.iter().filter(|it| it.tenant == board.tenant && Some(it.meeting) == meeting);
                let linked: BTreeSet<_> = links.map(|link| link.visitor.as_str()).collect();
                let visitors: BTreeSet<_> =
                    elements(&shown["visitor_ids"]).iter().filter_map(Value::as_str).collect();
                verdict.require(visitors == linked, None, || {
                    format!("{room} shows the visitors {visitors:?} at {}, not {linked:?}", shown["start"])
                });
            }
        }
    }
    for link in &notes.links {
        let status = evidence.link(&link.visitor).and_then(|link| link["status"].as_str());
        verdict.require(status == Some("linked"), None, || {
            format!("the link of {} is {status:?}", link.visitor)
        });
    }
}

fn within<'a>(board: &Reading, bookings: &'a [Booking]) -> BTreeSet<Stretch<'a>> {
    let Subject::Board(from, to) = board.subject else { unreachable!("it is a board") };
    let overlapping = bookings.iter().filter(|booking| booking.start < to && from < booking.end);
    overlapping.map(|booking| (booking.id.as_str(), booking.start, booking.end)).collect()
}

fn stretches(view: &Value) -> BTreeSet<Stretch<'_>> {
    let bookings = elements(&view["bookings"]).iter();
    let read = bookings.map(|it| Some((it["id"].as_str()?, time(&it["start"])?, time(&it["end"])?)));
    read.collect::<Option<_>>().expect("a booking has an ID, a start and an end")
}
