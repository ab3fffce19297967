//! The scheduler. Any number may run: all of them archive dead letters, and a lease picks the one that
//! publishes.
//!
//! ```text
//! leadership    holds the lease; its term runs one task for each tenant
//! ├ gauges      reads the fleet's state for /metrics, if that is served
//! └ tenant      runs `rooms::schedule`, loads and saves the watermarks, and for each upstream runs:
//!   ├ live      publishes slots as they fall due
//!   ├ catch_up  publishes, as backfill, the slots that `live` passed over
//!   └ audit     finds slots that were published and never stored
//! ```

mod admission;
mod audit;
mod catch_up;
mod gauges;
mod lane;
mod leadership;
mod live;
mod probe;
mod second_chance;
mod tenant;
mod watermark;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use leadership::Term;
use paceline_messages::TenantId;
use paceline_platform::service::Service;
use paceline_store::processes::{Problem, Report};
use parking_lot::Mutex;
pub(crate) use watermark::LIVE_SPAN;

use crate::{Fleet, dead::archiver};

pub const SERVICE: &str = "paceline-scheduler";

/// What keeps each tenant's series from being scheduled.
type Problems = Arc<Mutex<BTreeMap<TenantId, Vec<String>>>>;

/// Runs the scheduler until shutdown.
pub async fn run(fleet: Fleet, service: Service) -> anyhow::Result<()> {
    let broker = fleet.broker.clone();
    service.health.require("the broker", move || broker.is_connected());
    let problems = Problems::default();
    let report = || {
        let mut report = Report::default();
        for (tenant, messages) in problems.lock().iter() {
            report.problems.extend(
                messages
                    .iter()
                    .map(|message| Problem { tenant: Some(tenant.clone()), message: message.clone() }),
            );
        }
        report
    };
    let heartbeat = fleet.store.heartbeat(SERVICE, &service, report).await;
    tokio::join!(
        heartbeat,
        archiver::run(&fleet, &service.shutdown),
        leadership::run(&fleet, &problems, &service.shutdown)
    );
    Ok(())
}
