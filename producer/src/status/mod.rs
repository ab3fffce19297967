//! The state of every lane, and whatever is down or misconfigured.

pub(crate) mod lane;

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use paceline_messages::{Queue, TenantId};
use paceline_service::Fleet;
use paceline_store::{
    leases,
    processes::{Problem, Process},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Health, Kinds, Result, catalog};

pub use self::lane::{LaneState, LaneStatus};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub lanes: Vec<LaneStatus>,
    pub processes: Vec<ProcessStatus>,
    pub problems: Vec<ProblemStatus>,
    pub dead_letters: u64,
}

/// Something that an operator should fix.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemStatus {
    /// The tenant that it affects; none if it affects the fleet.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    pub message: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ProcessStatus {
    pub service: String,
    pub id: String,
    pub version: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
}

/// Never fails: a store that is down is one of the things to report.
pub async fn status(fleet: &Fleet, kinds: &Kinds, scope: Option<&TenantId>) -> Status {
    let down = |error: crate::Error| Status {
        problems: vec![ProblemStatus { tenant: None, message: error.to_string() }],
        ..Status::default()
    };
    gather(fleet, kinds, scope).await.unwrap_or_else(down)
}

async fn gather(fleet: &Fleet, kinds: &Kinds, scope: Option<&TenantId>) -> Result<Status> {
    let (config, store) = (fleet.config.current(), &fleet.store);
    let (processes, has_scheduler, dead_letters) = tokio::try_join!(
        store.processes(),
        store.is_leased(leases::scheduler()),
        store.count_dead_letters(scope)
    )?;
    let circuits: Vec<_> = processes.iter().flat_map(|process| &process.report.circuits).collect();

    let lanes = catalog::in_scope(&config, scope)
        .flat_map(|tenant| tenant.lanes.iter().map(move |(lane, budget)| (tenant, lane, budget)));
    let lanes: Vec<_> = lanes
        .map(|(tenant, name, budget)| lane::inspect(fleet, kinds, tenant, name, budget, &circuits))
        .collect();
    let lanes: Vec<(LaneStatus, Health)> = stream::iter(lanes).buffered(8).try_collect().await?;

    let mut problems: BTreeSet<_> =
        processes.iter().flat_map(|process| process.report.problems.clone()).collect();
    problems.extend(kinds.iter().flat_map(|kind| kind.config_problems(&config)));
    // What a process says about the whole fleet, such as a broken config edit, may name other tenants.
    problems.retain(|problem| scope.is_none_or(|only| problem.tenant.as_ref() == Some(only)));
    let mut flag = |tenant: Option<&TenantId>, message: String| {
        problems.insert(Problem { tenant: tenant.cloned(), message })
    };
    for (lane, health) in &lanes {
        for message in &health.problems {
            flag(Some(&lane.tenant), message.clone());
        }
    }
    if !has_scheduler {
        flag(None, "no scheduler is active; start paceline-scheduler".into());
    }
    let is_old_scheduler = |process: &Process| process.is_older() && process.service == leases::SCHEDULER;
    if has_scheduler
        && processes.iter().any(is_old_scheduler)
        && !processes.iter().any(|it| it.report.is_leading)
    {
        for tenant in catalog::in_scope(&config, scope) {
            for kind in kinds.iter() {
                if let Some(what) = kind.awaits_upgrade(store, tenant).await? {
                    flag(
                        Some(&tenant.id),
                        format!("{what} waits until the active scheduler has been upgraded"),
                    );
                }
            }
        }
    }
    if let Err(error) = fleet.broker.depth(&Queue::Dead).await {
        flag(None, error.to_string());
    }

    // Without writes there are no leases or heartbeats, and every process would look as if it were gone.
    if !problems.is_empty()
        && let Err(error) = store.check_writable().await
    {
        problems = [Problem { tenant: None, message: format!("nothing can be stored: {error}") }].into();
    }

    let processes = processes.into_iter().filter(|_| scope.is_none());
    let processes = processes.map(|p| ProcessStatus {
        service: p.service,
        id: p.id,
        version: p.version,
        started_at: p.started_at,
    });
    Ok(Status {
        lanes: lanes.into_iter().map(|(lane, _)| lane).collect(),
        processes: processes.collect(),
        problems: problems
            .into_iter()
            .map(|Problem { tenant, message }| ProblemStatus { tenant, message })
            .collect(),
        dead_letters,
    })
}
