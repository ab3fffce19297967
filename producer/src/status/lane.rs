//! One lane's state, and whatever keeps it from getting data.

use std::collections::BTreeSet;

use jiff::Timestamp;
use paceline_config::{Budget, Rate, Tenant};
use paceline_messages::{Lane, Priority};
use paceline_service::Fleet;
use paceline_store::processes::OpenCircuit;
use paceline_workers::pacing::budgets;

use super::{LaneState, LaneStatus};
use crate::{Health, Kinds, Result};

/// The lane's row, and its health. A lane that an operator has paused has no problems.
pub(crate) async fn inspect(
    fleet: &Fleet,
    kinds: &Kinds,
    tenant: &Tenant,
    lane: &Lane,
    budget: &Budget,
    circuits: &[&OpenCircuit],
) -> Result<(LaneStatus, Health)> {
    let (store, now) = (&fleet.store, fleet.store.now());
    let (record, usage) = tokio::try_join!(
        store.lane(&tenant.id, lane),
        budgets::read(store, budgets::key(&tenant.id, budget))
    )?;
    let depth = async |priority| fleet.broker.depth(&lane.queue(&tenant.id, priority)).await.ok();
    let live = depth(Priority::Live).await;
    let backfill = if lane.queues(&tenant.id).len() > 1 { depth(Priority::Backfill).await } else { None };

    let (paused_until, failing) = (usage.paused_until(now), describe_failing(tenant, lane, circuits));
    let (state, reason) = match (record.paused_at, paused_until, &failing, live) {
        (Some(since), ..) => (LaneState::Paused, Some(format!("paused by an operator at {since:.0}"))),
        (_, Some(until), ..) => {
            (LaneState::Throttled, Some(format!("throttled by the upstream until {until:.0}")))
        }
        (_, _, Some(_), _) => (LaneState::Failing, failing.clone()),
        (.., None) => (LaneState::Unknown, None),
        (.., Some(live)) if live.consumers == 0 => {
            (LaneState::Unserved, Some("no worker consumes it".into()))
        }
        _ => (LaneState::Running, None),
    };
    let mut status = LaneStatus {
        tenant: tenant.id.clone(),
        lane: lane.clone(),
        state,
        reason,
        lag_seconds: None,
        depth: live.map(|depth| depth.ready),
        backfill_depth: backfill.map(|depth| depth.ready),
        rate: usage.rate(budget, now),
        limit: budget.rate.map(|rate| rate.per_second()),
        paused: record.paused_at.is_some(),
        paused_until,
    };
    let (mut health, lag_cause) = (Health::default(), lag_cause(&status));
    for kind in kinds.iter() {
        health = kind.health(store, tenant, lane, &lag_cause).await?.unwrap_or(health);
    }
    status.lag_seconds = health.lag_seconds;

    let unserved = status.reason.clone().filter(|_| state == LaneState::Unserved);
    let trial = record.trial.and_then(|trial| Some(describe_trial(trial.at, &trial.failure?)));
    let own = [failing, unserved, trial].into_iter().flatten().map(|what| format!("{}: {what}", status.lane));
    health.problems = own.chain(health.problems).filter(|_| !status.paused).collect();
    Ok((status, health))
}

fn describe_trial(at: Timestamp, failure: &str) -> String {
    format!("a trial call with its credentials failed at {at:.0}: {failure}")
}

fn describe_failing(tenant: &Tenant, lane: &Lane, circuits: &[&OpenCircuit]) -> Option<String> {
    let (queues, live) = (lane.queues(&tenant.id), lane.queue(&tenant.id, Priority::Live));
    let failing: Vec<_> = circuits.iter().filter(|circuit| queues.contains(&circuit.queue)).collect();
    let OpenCircuit { subject, since, cause, .. } = failing.first()?;
    let others = failing.iter().map(|circuit| &circuit.subject).collect::<BTreeSet<_>>().len() - 1;
    let others = if others == 0 { String::new() } else { format!(" (and {others} more)") };
    let part = if failing.iter().all(|circuit| circuit.queue != live) { "in backfill, " } else { "" };
    Some(format!(
        "{part}{}{others} failing since {since:.0}: {cause}",
        subject.as_deref().unwrap_or("everything")
    ))
}

/// The likeliest reason why work on this lane is late.
fn lag_cause(lane: &LaneStatus) -> String {
    match (lane.state, &lane.reason, lane.rate, lane.depth) {
        (LaneState::Failing, ..) => "the lane is failing".into(),
        (_, Some(reason), ..) => reason.clone(),
        (.., Some(rate), _) if lane.limit.is_none_or(|limit| rate < limit) => {
            format!("the upstream has throttled the lane down to {}", Rate::describe(rate))
        }
        (.., Some(waiting @ 1..)) => format!("{waiting} live jobs are waiting for a worker or for the rate"),
        _ => "no job for it has succeeded; see the workers' logs and `paceline dead list`".into(),
    }
}
