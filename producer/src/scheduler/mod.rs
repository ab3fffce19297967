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
mod problems;
mod second_chance;
mod tenant;
mod watermark;

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use leadership::Term;
use paceline_platform::service::Service;
use paceline_store::processes::{Problem, Report};
pub(crate) use watermark::LIVE_SPAN;

use self::problems::Problems;
use crate::{Fleet, dead::archiver};

pub const SERVICE: &str = "paceline-scheduler";

/// Runs the scheduler until shutdown.
pub async fn run(fleet: Fleet, service: Service) -> anyhow::Result<()> {
    let broker = fleet.broker.clone();
    service.health.require("the broker", move || broker.is_connected());
    let (problems, has_connected) = (Problems::default(), AtomicBool::new(false));
    let report = || {
        let mut problems = problems.list();
        // With slow series no tick may be due to find this out.
        if has_connected.fetch_or(fleet.broker.is_connected(), Ordering::Relaxed)
            && !fleet.broker.is_connected()
        {
            problems.push(Problem { tenant: None, message: "a scheduler has lost the broker".into() });
        }
        Report { problems, ..Report::default() }
    };
    let heartbeat = fleet.store.heartbeat(SERVICE, &service, report).await;
    tokio::join!(
        heartbeat,
        archiver::run(&fleet, &service.shutdown),
        leadership::run(&fleet, &problems, &service.shutdown)
    );
    Ok(())
}
