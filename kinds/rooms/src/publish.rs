//! Queues room syncs because someone asked.

use paceline_config::Config;
use paceline_messages::{DiscoverRooms, Job, RoomAddress, SyncRoom, codec};
use paceline_producer::{
    Error, Result, Routed, catalog,
    request::{self, Published},
};
use paceline_service::Fleet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    config::{Graph, TenantRooms, queue},
    records::StoreRecords,
    roster::{Member, roster},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SyncRequest {
    /// Which rooms. With none, all of them; and where rooms are discovered, the directory is searched again.
    #[schema(value_type = Vec<String>)]
    pub rooms: Vec<RoomAddress>,
    /// Read each whole calendar, not only what changed.
    pub full: bool,
    pub dry_run: bool,
}

pub async fn publish(fleet: &Fleet, graph: &Graph, request: &SyncRequest) -> Result<Published> {
    let tenant = &graph.tenant;
    let records =
        if graph.rooms.are_discovered() { fleet.store.records().rooms(tenant).await? } else { Vec::new() };
    let (members, _) = roster(graph, records);
    let known = || members.iter().map(Member::address);
    if let Some(stranger) = request.rooms.iter().find(|room| !known().any(|known| known == *room)) {
        return Err(catalog::not_among(tenant, "room", stranger, known()));
    }

    let chosen = known().filter(|room| request.rooms.is_empty() || request.rooms.contains(room));
    let syncs = chosen.map(|room| Job::SyncRoom(SyncRoom::new(tenant.clone(), room.clone(), request.full)));
    let search = graph.rooms.are_discovered() && request.rooms.is_empty();
    let jobs: Vec<_> =
        syncs.chain(search.then(|| Job::DiscoverRooms(DiscoverRooms::new(tenant.clone())))).collect();
    let queue = queue(tenant);
    let what = format!(
        "sync {} rooms{}",
        jobs.len() - usize::from(search),
        if request.full { " in full" } else { "" }
    );
    if !request.dry_run {
        tracing::info!(%tenant, "asked to {what}");
    }
    request::publish(fleet, &queue, &jobs, &queue, &what, request.dry_run).await
}

/// Checks a `sync_room` job from a file.
pub fn route(job: &Value, config: &Config) -> Result<Routed> {
    let job = codec::from_value(job).map_err(Error::invalid)?;
    let tenant = catalog::tenant(config, job.tenant())?;
    let graph = tenant.graph().ok_or_else(|| Error::Invalid(format!("tenant {} has no rooms", tenant.id)))?;
    // Whether a room has been discovered is the worker's to find out.
    if let Job::SyncRoom(job) = &job
        && graph.rooms.get(&job.room, true).is_none()
    {
        return Err(Error::Invalid(format!("tenant {} has no room {}", tenant.id, job.room)));
    }
    Ok(Routed { queue: queue(&tenant.id), body: codec::encode(&job), subject: None })
}
