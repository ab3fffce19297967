//! No holes, once, and never silently wrong: every slot is stored, with its true count, by one write.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use paceline_simulator::metrics::count_at;

use super::{CLOCK_ERROR, Evidence, Verdict, elements, name, seconds, time};
use crate::{
    trial::{PLANTED, Reading, SETTLE, Subject},
    world::{Point, history::Kind},
};

/// How far behind a series may be while `status` is green, beyond two of its slots. The manual gives it.
const TOLERATED_LAG: Duration = Duration::from_secs(60);

pub fn no_holes(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let notes = evidence.notes;
    verdict.count(notes.live.len(), "live slots");
    verdict.count(notes.backfilled.len(), "backfilled slots");
    verdict.count(notes.pending.len(), "called pending");
    verdict.count(notes.deleted.len(), "deleted");
    verdict.note(notes.dead_letters.len(), "dead letters");
    accounted_for(evidence, verdict);
    // Giving up is no way to keep the promise: a job may die only of what its own upstream did.
    for letter in &notes.dead_letters {
        let died = time(&letter["died_at"]).expect("a letter has a time");
        let mut faults = evidence.history.faults_in(died - Duration::from_secs(10), died);
        let is_fair = faults.any(|fault| {
            letter["tenant"] == fault.target && matches!(fault.kind, Kind::Hang | Kind::WrongReplies)
        });
        verdict.require(is_fair, died, || format!("a job died with its upstream in order: {letter}"));
    }
}

pub fn accounted_for(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let notes = evidence.notes;
    let slot_of = |letter: &serde_json::Value| {
        Some((
            format!("{}#{}", letter["tenant"].as_str()?, letter["series"].as_str()?),
            time(&letter["slot"])?,
        ))
    };
    let dead: BTreeSet<_> = notes.dead_letters.iter().filter_map(slot_of).collect();
    let is_known = |slot| evidence.points.contains_key(slot) || dead.contains(slot);
    for slot in notes.live.iter().chain(notes.backfilled.keys()) {
        let holds = is_known(slot) || notes.deleted.contains_key(slot);
        verdict.require(holds, None, || format!("{} is neither stored nor listed as failed", name(slot)));
    }
    // A deleted slot need not come back, unless `gaps` has since said that it will.
    for (slot, asked) in &notes.pending {
        let holds = is_known(slot) || notes.deleted.get(slot).is_some_and(|deleted| deleted > asked);
        verdict.require(holds, *asked, || format!("{} was called pending, and never came", name(slot)));
    }
}

pub fn once(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let Evidence { points, point_writes, notes, .. } = evidence;
    verdict.count(points.len(), "stored slots");
    verdict.count(notes.planted.len(), "planted items");
    let served = evidence.slot_calls().filter(|(call, ..)| call.status() == Some(200));
    let served: Vec<_> = served.map(|(.., slot)| slot).collect();
    verdict.note(served.len() - served.iter().collect::<BTreeSet<_>>().len(), "repeated fetches");

    for slot in points.keys().chain(point_writes.keys()).chain(&notes.planted).collect::<BTreeSet<_>>() {
        let (point, writes) = (points.get(slot), point_writes.get(slot).map_or(&[][..], Vec::as_slice));
        let written: Vec<_> = writes.iter().map(|write| Point::of(&write.item).2).collect();
        let holds = match (notes.planted.contains(slot), notes.deleted.contains_key(slot)) {
            (true, _) => written.is_empty() && point.is_some_and(|point| point.count == PLANTED),
            (_, false) => written.len() == 1 && written.first() == point,
            // The first write is the one that was deleted.
            (_, true) => written.len() <= 2 && written.get(1) == point,
        };
        let at = writes.last().map(|write| write.at);
        verdict.require(holds, at, || format!("{} is {point:?}, after the writes {written:?}", name(slot)));
    }
}

pub fn never_silently_wrong(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let truth = |slot: Timestamp| count_at(slot + evidence.plan.slot);
    verdict.count(evidence.point_writes.len(), "values");
    for (slot, write) in
        evidence.point_writes.iter().flat_map(|(slot, all)| all.iter().map(move |it| (slot, it)))
    {
        let (count, truth) = (Point::of(&write.item).2.count, truth(slot.1).to_string());
        verdict.require(count == truth, write.at, || format!("{} is {count}, not {truth}", name(slot)));
    }

    let answered = |subject| {
        evidence.notes.readings.iter().filter(move |it| it.subject == subject && it.reply.status == 200)
    };
    for reading in answered(Subject::Series) {
        for point in elements(&reading.reply.body["points"]) {
            let slot = time(&point["slot"]).expect("a point has a slot");
            let is_planted = evidence.notes.planted.iter().any(|(_, planted)| *planted == slot);
            let is_true = is_planted || point["value"] == truth(slot);
            verdict.require(is_true, reading.answered, || {
                format!("the API gave {point} for {}", reading.tenant)
            });
        }
    }

    let (mut green, mut stalled) = (0, 0);
    for reading in answered(Subject::Status) {
        let is_green = elements(&reading.reply.body["problems"]).is_empty();
        let (lag, tolerated) = (lag(evidence, reading), TOLERATED_LAG + evidence.plan.slot * 2 + CLOCK_ERROR);
        let has_stalled = lag > tolerated.as_secs_f64();
        (green, stalled) = (green + usize::from(is_green), stalled + usize::from(has_stalled));
        verdict.require(!is_green || !has_stalled, reading.answered, || {
            format!("status was green while {} was {lag:.0} s behind", reading.tenant)
        });
    }
    verdict.count(green, "green statuses");
    verdict.note(stalled, "read while data had stopped");
}

/// The least by which a tenant's slowest series was behind while its status was being read, in seconds.
fn lag(evidence: &Evidence<'_>, reading: &Reading) -> f64 {
    let plan = evidence.plan;
    let tenant = plan.tenants.iter().find(|tenant| tenant.name == reading.tenant).expect("it is in the plan");
    let lag_of = |metric: String| {
        let live =
            evidence.point_writes.range((metric.clone(), plan.start)..(metric.clone(), reading.answered));
        let newest = live.rev().find(|(_, writes)| writes[0].at <= reading.answered).map(|(slot, _)| slot.1);
        let planted = evidence.notes.planted.iter().find(|slot| slot.0 == metric).map(|slot| slot.1);
        let stored_until = newest.max(planted).map_or(plan.start, |slot| slot + plan.slot);
        let width = plan.slot.as_secs_f64();
        (seconds(stored_until, reading.asked - SETTLE) / width).floor() * width
    };
    tenant.metrics().map(lag_of).fold(0.0, f64::max)
}
