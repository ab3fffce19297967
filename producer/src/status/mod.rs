//! The state of every lane, and whatever is down or misconfigured.

pub(crate) mod lane;

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use paceline_messages::{Queue, TenantId};
use paceline_service::Fleet;
use paceline_store::{Store, leases, processes::Problem};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Health, Kinds, Result, catalog};

pub use self::lane::{LaneState, LaneStatus};

const DEAD_COUNTED: usize = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub lanes: Vec<LaneStatus>,
    pub processes: Vec<ProcessStatus>,
    pub problems: Vec<ProblemStatus>,
    /// Counted up to 1,000.
    pub dead_letters: usize,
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
    let (processes, has_scheduler, dead_letters) =
        tokio::try_join!(store.processes(), store.is_leased(leases::scheduler()), count_dead(store, scope))?;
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

pub(crate) async fn count_dead(store: &Store, scope: Option<&TenantId>) -> paceline_store::Result<usize> {
    store.dead_letters(scope, None).take(DEAD_COUNTED).try_fold(0, async |count, _| Ok(count + 1)).await
}
