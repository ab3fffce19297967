//! Polite, and isolated: the promises about time. Their tolerances are all here, in seconds.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{CLOCK_ERROR, Evidence, Verdict, name, seconds};
use crate::{
    trial::{BURST, SETTLE},
    world::{
        EVERYONE,
        history::{Call, Domain, Fault},
    },
};

/// Calls may run this far ahead of the rate, and `CLOCK_ERROR` further for each wrong clock.
const RATE_SLACK: f64 = 0.5;
/// A pause has this long to reach every replica: by a hint, or else when their view of the budget goes stale.
const GRACE: f64 = 0.5;
const GRACE_UNDER_FAULTS: f64 = 2.5;
/// A live slot is stored this soon after it has settled.
const LAG: f64 = 3.0;
/// A fault of the fleet itself may delay everyone for this long after it has healed.
const RECOVERY: Duration = Duration::from_mins(5);

pub fn polite(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let (mut paced, mut pauses) = (0, 0);
    for tenant in &evidence.plan.tenants {
        let calls = evidence.slot_calls().filter(|(_, owner, _)| *owner == tenant.name);
        let calls: Vec<_> = calls.map(|(call, ..)| call).collect();
        if let Some(rate) = tenant.rate {
            paced += calls.len();
            keeps_rate(evidence, verdict, tenant.name, rate.into(), &calls);
        }
        pauses += keeps_pauses(evidence, verdict, tenant.name, &calls);
        for room in tenant.rooms() {
            let path = format!("/users/{room}/");
            let calls: Vec<_> = evidence.graph_calls().filter(|call| call.target.contains(&path)).collect();
            pauses += keeps_pauses(evidence, verdict, &room, &calls);
        }
    }
    verdict.count(paced, "paced calls");
    verdict.count(pauses, "pauses");
}

/// A leaky bucket, which judges every span of time at once.
fn keeps_rate(evidence: &Evidence<'_>, verdict: &mut Verdict, tenant: &str, rate: f64, calls: &[&Call]) {
    let (mut level, mut last, mut filling_since) = (0.0, Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH);
    for &&Call { at, .. } in calls {
        level -= seconds(last, at) * rate;
        if level <= 0.0 {
            (level, filling_since) = (0.0, at);
        }
        (level, last) = (level + 1.0, at);
        let ahead = (level - f64::from(BURST)) / rate;
        let for_clocks = || CLOCK_ERROR.as_secs_f64() * evidence.wrong_clocks(filling_since, at) as f64;
        let holds = ahead <= RATE_SLACK || ahead <= RATE_SLACK + for_clocks();
        verdict.require(holds, at, || format!("{tenant} was {ahead:.2} s ahead of its rate"));
    }
}

/// Judges the calls that share one pause, and returns how many pauses it could judge.
fn keeps_pauses(evidence: &Evidence<'_>, verdict: &mut Verdict, lane: &str, calls: &[&Call]) -> usize {
    let mut judged = 0;
    for (index, refused) in calls.iter().enumerate() {
        let Some(answer) = refused.answer.as_ref().filter(|answer| answer.status == 429) else { continue };
        let Some(wait) = answer.retry_after else { continue };
        let end = refused.at + SignedDuration::from_secs(wait);
        let faults =
            |to| evidence.history.faults_in(refused.at - CLOCK_ERROR, to).filter(|it| strikes_fleet(it));
        // A replica that is dead, frozen or cut off from the store cannot tell the others.
        let is_silenced = faults(answer.at + Duration::from_secs_f64(GRACE)).any(|fault| {
            [refused.process, EVERYONE].contains(&fault.target)
                && matches!(fault.kind.domain(), Domain::Process | Domain::Store)
        });
        if is_silenced {
            continue;
        }
        judged += 1;
        for call in calls[index..].iter().take_while(|call| call.at < end) {
            let late = seconds(answer.at, call.at);
            let grace = if faults(call.at).next().is_some() { GRACE_UNDER_FAULTS } else { GRACE };
            // A replica that corrects its clock knows the time only to a second.
            let is_near_end = evidence.wrong_clocks(refused.at, call.at) > 0 && seconds(call.at, end) <= 1.0;
            verdict.require(late <= grace || is_near_end, call.at, || {
                format!("{} called {lane} {late:.2} s after the 429 of {:.3}", call.process, answer.at)
            });
        }
    }
    judged
}

/// Live slots stay on time beside their own backfill, and whatever befalls another tenant's upstream.
pub fn isolated(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let mut judged = 0;
    for slot in evidence.notes.live.difference(&evidence.notes.planted) {
        let due = slot.1 + evidence.plan.slot + SETTLE;
        let is_excused = |fault: &Fault| {
            strikes_fleet(fault)
                || fault.kind.domain() == Domain::MetricApi
                    && slot.0.starts_with(&format!("{}#", fault.target))
        };
        if evidence.history.faults_in(due - RECOVERY, due + Duration::from_secs_f64(LAG)).any(is_excused) {
            continue;
        }
        judged += 1;
        let stored = evidence.point_writes.get(slot).map_or(evidence.world.now(), |writes| writes[0].at);
        let lag = seconds(due, stored);
        verdict.require(lag <= LAG, due, || format!("{} was stored {lag:.2} s after it was due", name(slot)));
    }
    verdict.count(judged, "live slots of a healthy fleet");
}

fn strikes_fleet(fault: &Fault) -> bool {
    !matches!(fault.kind.domain(), Domain::MetricApi | Domain::Graph)
}
