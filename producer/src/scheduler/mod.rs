//! The scheduler. Any number may run: all of them archive dead letters, and a lease picks the one that
//! publishes.
//!
//! ```text
//! leadership    holds the lease; its term runs one task for each tenant
//! ├ gauges      reads the fleet's state for /metrics, if that is served
//! └ planners    one for each kind of job, which publishes what is due
//! ```

mod gauges;
mod leadership;

use std::sync::atomic::{AtomicBool, Ordering};

use paceline_service::{Fleet, Service, heartbeat};
use paceline_store::processes::{Problem, Report};

use crate::{Kinds, dead::archiver, term::Problems};

pub const SERVICE: &str = "paceline-scheduler";

/// Runs the scheduler until shutdown.
pub async fn run(fleet: Fleet, service: Service, kinds: Kinds) -> anyhow::Result<()> {
    let broker = fleet.broker.clone();
    service.health.require("the broker", move || broker.is_connected());
    let (problems, has_connected) = (Problems::default(), AtomicBool::new(false));
    let report = || {
        let mut problems = problems.list();
        // If no job is due for a long time, no failed publish would show this.
        if has_connected.fetch_or(fleet.broker.is_connected(), Ordering::Relaxed)
            && !fleet.broker.is_connected()
        {
            problems.push(Problem { tenant: None, message: "a scheduler has lost the broker".into() });
        }
        Report { problems, ..Report::default() }
    };
    let heartbeat = heartbeat(&fleet.store, SERVICE, &service, report).await;
    tokio::join!(
        heartbeat,
        archiver::run(&fleet, &kinds, &service.shutdown),
        leadership::run(&fleet, &kinds, &problems, &service)
    );
    Ok(())
}
