//! `paceline publish rooms`

use paceline_cli::{
    Route, Usage,
    output::{Change, cost, count},
};
use paceline_messages::{RoomAddress, TenantId};
use paceline_producer::{catalog, job_file::Published};

use crate::{
    config::graph_of,
    publish::{SyncRequest, publish},
};

#[derive(clap::Args)]
pub struct Args {
    /// Whose rooms
    #[arg(long)]
    tenant: TenantId,
    /// Only this room (repeatable) [default: all]
    #[arg(long = "room", value_name = "ROOM")]
    rooms: Vec<RoomAddress>,
    /// Read each whole calendar, not only what changed
    #[arg(long)]
    full: bool,
}

pub async fn run(Args { tenant, rooms, full }: Args, route: &Route, change: Change) -> anyhow::Result<()> {
    let request = SyncRequest { rooms, full, dry_run: change.dry_run };
    let published: Published = match route {
        Route::Api(api) => api.post(&["tenants", tenant.as_str(), "rooms", "sync"], &request).await?,
        Route::Direct { fleet, .. } => {
            let published = async {
                let tenant = catalog::tenant(&fleet.config.current(), &tenant)?;
                publish(fleet, graph_of(&tenant)?, &request).await
            };
            published.await.map_err(Usage::or_failure)?
        }
    };
    let what = format!("{}: {}", count(published.queued, "room job"), cost(&published.estimate));
    change.report(["Queued", "queue"], what, &published, route.id())
}
