//! What the logs show: one correlation ID from request to record, and no crash.

use std::{collections::BTreeSet, time::Duration};

use super::{Evidence, Verdict, elements, name};
use crate::world::{
    Point,
    history::{Domain, Kind},
};

const HEADER: &str = "x-correlation-id";

pub fn traceable(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    slots(evidence, verdict);

    verdict.count(evidence.graph_calls().count(), "Graph calls");
    for call in evidence.graph_calls() {
        verdict.require(call.header(HEADER).is_some(), call.at, || format!("{} had no ID", call.target));
    }
    let sent: BTreeSet<_> = evidence.graph_calls().filter_map(|call| call.header(HEADER)).collect();
    for link in &evidence.notes.links {
        let id = link.correlation_id.as_str();
        let is_kept = evidence.link(&link.visitor).is_some_and(|link| link["correlation_id"] == id);
        verdict.require(is_kept, None, || format!("{id} is not on its link"));
        verdict.require(sent.contains(id), None, || format!("{id} never reached Graph"));
    }

    verdict.count(evidence.notes.traces.len(), "traces");
    for (id, trace) in &evidence.notes.traces {
        let has_request = elements(&trace["entries"]).iter().any(|entry| entry["event"] == "request");
        verdict.require(has_request, None, || format!("the trace of {id} lacks its request"));
    }
}

fn slots(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let served = evidence.slot_calls().filter(|(call, ..)| call.status() == Some(200));
    let served: BTreeSet<_> = served.map(|(call, _, slot)| (slot, call.header(HEADER))).collect();
    let logged = evidence.history.lines.iter().filter_map(|line| {
        let job = line.text.split_once(" job=\"")?.1.split_once('"')?.0;
        Some((line.process, line.correlation_id.as_deref()?, job))
    });
    let logged: BTreeSet<_> = logged.collect();

    verdict.count(evidence.point_writes.len(), "slots");
    for (slot, writes) in &evidence.point_writes {
        let (write, name) = (writes[0], name(slot));
        let id = Point::of(&write.item).2.correlation_id.unwrap_or_default();
        let is_right = evidence.notes.backfilled.get(slot).map_or(is_minted(&id), |asked| *asked == id);
        verdict.require(is_right, write.at, || {
            format!("{name} is stored under {id:?}, which did not ask for it")
        });
        verdict.require(served.contains(&(slot.clone(), Some(&id))), write.at, || {
            format!("the upstream never served {name} under {id}")
        });
        // A worker logs a job when it ends, which one that was killed first never did.
        let mut faults = evidence
            .history
            .faults_in(write.at - Duration::from_secs(10), write.at + Duration::from_secs(60));
        let was_killed = faults
            .any(|fault| fault.target == write.process && matches!(fault.kind, Kind::Crash | Kind::Restart));
        let job = name.split_once('#').expect("a metric has a tenant").1;
        verdict.require(was_killed || logged.contains(&(write.process, &id, job)), write.at, || {
            format!("{} never logged {job} under {id}", write.process)
        });
    }
}

/// Whether it has the scheduler's form, `YYYYMMDD_UNIXTIME_NNNN`.
fn is_minted(id: &str) -> bool {
    id.split('_').map(str::len).eq([8, 10, 4]) && id.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit())
}

pub fn no_crashes(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let struck = evidence.history.faults.iter().filter(|fault| fault.kind.domain() == Domain::Process);
    verdict.note(struck.count(), "stops and freezes from outside");
    for failure in &evidence.history.failures {
        verdict.require(false, None, || failure.clone());
    }
}
