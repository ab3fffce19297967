//! Pausing and resuming lanes, and cancelling their backfill.

use paceline_config::{Budget, Tenant};
use paceline_messages::{Lane, Priority};
use paceline_service::Fleet;
use paceline_store::lanes;
use paceline_workers::pacing::budgets;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Kinds, Result, catalog};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LaneRequest {
    /// A lane as the status names it. Without it, all of the tenant's lanes.
    #[schema(value_type = Option<String>)]
    pub lane: Option<Lane>,
    /// On resuming, also end a pause that the upstream asked for, and forget the lowered rate.
    pub lift_throttle: bool,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Steered {
    #[schema(value_type = Vec<String>)]
    pub lanes: Vec<Lane>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Cancelled {
    /// The jobs that were waiting in the backfill queues.
    pub dropped: u64,
}

pub async fn set_paused(
    fleet: &Fleet,
    tenant: &Tenant,
    paused: bool,
    request: &LaneRequest,
) -> Result<Steered> {
    let chosen = choose(tenant, request)?;
    for (lane, budget) in chosen.iter().filter(|_| !request.dry_run) {
        fleet.store.set_paused(&tenant.id, lane, paused).await?;
        if request.lift_throttle && !paused {
            budgets::lift_throttle(&fleet.store, budgets::key(&tenant.id, budget), None).await?;
            hint(fleet, &budgets::topic(budget)).await;
        }
        announce(fleet, tenant, lane, if paused { "pause" } else { "resume" }).await;
    }
    Ok(Steered { lanes: chosen.into_iter().map(|(lane, _)| lane).collect() })
}

pub async fn cancel(
    fleet: &Fleet,
    kinds: &Kinds,
    tenant: &Tenant,
    request: &LaneRequest,
) -> Result<Cancelled> {
    let has_backfill = |lane: &Lane| lane.queues(&tenant.id).len() > 1;
    if let Some(lane) = request.lane.as_ref().filter(|lane| !has_backfill(lane)) {
        return Err(Error::Invalid(format!("the {lane} lane has no backfill to cancel")));
    }
    let mut dropped = 0;
    for (lane, _) in choose(tenant, request)?.into_iter().filter(|(lane, _)| has_backfill(lane)) {
        let queue = lane.queue(&tenant.id, Priority::Backfill);
        if request.dry_run {
            dropped += fleet.broker.depth(&queue).await?.ready;
            continue;
        }
        dropped += fleet.broker.purge(&queue).await?;
        fleet.store.cancel_backfill(&tenant.id, &lane).await?;
        announce(fleet, tenant, &lane, "cancel the waiting backfill").await;
        for kind in kinds.iter() {
            kind.cancel(&fleet.store, tenant, &lane).await?;
        }
    }
    Ok(Cancelled { dropped })
}

fn choose<'a>(tenant: &'a Tenant, request: &LaneRequest) -> Result<Vec<(Lane, &'a Budget)>> {
    let chosen =
        tenant.lanes.iter().filter(|(lane, _)| request.lane.as_ref().is_none_or(|only| only == *lane));
    let chosen: Vec<_> = chosen.map(|(lane, budget)| (lane.clone(), budget)).collect();
    match &request.lane {
        Some(lane) if chosen.is_empty() => {
            Err(catalog::not_among(&tenant.id, "lane", lane, tenant.lanes.keys()))
        }
        _ => Ok(chosen),
    }
}

async fn announce(fleet: &Fleet, tenant: &Tenant, lane: &Lane, what: &str) {
    tracing::info!(tenant = %tenant.id, %lane, "asked to {what}");
    fleet.journal.record("request", Some(&tenant.id), lane, what);
    hint(fleet, &lanes::topic(&tenant.id, lane)).await;
}

async fn hint(fleet: &Fleet, topic: &str) {
    if let Err(error) = fleet.broker.broadcast(topic).await {
        tracing::warn!(%error, "could not tell the workers; they will read it from the store within seconds");
    }
}
