//! Pausing and resuming lanes, and cancelling their backfill.

use paceline_messages::{Lane, Priority};
use paceline_platform::config::{Budget, Tenant};
use paceline_store::{budgets, lanes};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Fleet, Result, catalog};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LaneRequest {
    /// `slots.<upstream>` or `rooms`. Without it, all of the tenant's lanes.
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
            fleet.store.lift_throttle(budgets::key(&tenant.id, budget), None).await?;
            hint(fleet, &budgets::topic(budget)).await;
        }
        announce(fleet, tenant, lane, if paused { "pause" } else { "resume" }).await;
    }
    Ok(Steered { lanes: chosen.into_iter().map(|(lane, _)| lane).collect() })
}

pub async fn cancel(fleet: &Fleet, tenant: &Tenant, request: &LaneRequest) -> Result<Cancelled> {
    if request.lane == Some(Lane::Rooms) {
        return Err(Error::Invalid("the rooms lane has no backfill to cancel".into()));
    }
    let mut dropped = 0;
    for (lane, _) in choose(tenant, request)? {
        let Lane::Slots(upstream) = &lane else { continue };
        let queue = lane.queue(&tenant.id, Priority::Backfill);
        if request.dry_run {
            dropped += fleet.broker.depth(&queue).await?.ready;
            continue;
        }
        dropped += fleet.broker.purge(&queue).await?;
        fleet.store.cancel_backfill(&tenant.id, &lane).await?;
        announce(fleet, tenant, &lane, "cancel the waiting backfill").await;
        for series in tenant.series_of(upstream) {
            fleet.store.forget_backfills(&tenant.id, &series.name).await?;
        }
    }
    Ok(Cancelled { dropped })
}

fn choose<'a>(tenant: &'a Tenant, request: &LaneRequest) -> Result<Vec<(Lane, &'a Budget)>> {
    let chosen: Vec<_> =
        tenant.lanes().filter(|(lane, _)| request.lane.as_ref().is_none_or(|only| only == lane)).collect();
    match &request.lane {
        Some(lane) if chosen.is_empty() => {
            Err(catalog::not_among(&tenant.id, "lane", lane, tenant.lanes().map(|(lane, _)| lane)))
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
