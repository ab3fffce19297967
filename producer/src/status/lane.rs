//! One lane's state, and whatever keeps it from getting data.

use std::collections::BTreeSet;

use jiff::Timestamp;
use paceline_config::{Budget, Rate, Tenant};
use paceline_messages::{Lane, Priority, TenantId};
use paceline_service::Fleet;
use paceline_store::processes::OpenCircuit;
use paceline_workers::pacing::budgets;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Health, Kinds, Result};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LaneStatus {
    #[schema(value_type = String)]
    pub tenant: TenantId,
    #[schema(value_type = String)]
    pub lane: Lane,
    pub state: LaneState,
    /// Why it is not running.
    pub reason: Option<String>,
    /// How far the newest stored slot of its slowest series is behind the newest due one; or how far
    /// past its turn the most overdue room is.
    pub lag_seconds: Option<i64>,
    /// Jobs waiting in the live queue. Absent while the broker is down.
    pub depth: Option<u64>,
    pub backfill_depth: Option<u64>,
    /// The calls a second that the fleet allows itself now. Absent if nothing limits it.
    pub rate: Option<f64>,
    /// The configured rate, in calls a second.
    pub limit: Option<f64>,
    /// Whether an operator has paused it.
    pub paused: bool,
    /// The end of a pause that the upstream asked for.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paused_until: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaneState {
    Running,
    /// By an operator.
    Paused,
    /// By the upstream's `Retry-After`.
    Throttled,
    /// A circuit is open, for some or all of its series or rooms.
    Failing,
    /// No worker consumes it.
    Unserved,
    /// The broker is down.
    Unknown,
}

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
    let (record, usage) = budgets::read_with_lane(store, &tenant.id, lane, budget).await?;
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
