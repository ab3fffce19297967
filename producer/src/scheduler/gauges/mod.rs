//! The gauges that the active scheduler shows for the fleet. Each is owned by the task that reads it, and
//! so goes when its tenant is removed or the term ends. With metrics off, nothing is read.

mod runnable;
mod survey;

use std::time::Duration;

use paceline_config::Tenant;
use paceline_telemetry::Sample;

use self::runnable::Backlogs;
use crate::{Kinds, Result, Term};

/// How often queues are read. An autoscaler waits on these, and an idle lane costs the store nothing.
const QUEUES_EVERY: Duration = Duration::from_secs(15);
/// How often the store is read.
const SURVEY_EVERY: Duration = Duration::from_secs(60);
/// Tenants start this far apart on average, so that a thousand of them do not read at once.
const SPREAD: Duration = Duration::from_millis(60);

/// Runs until it is dropped.
pub async fn of_tenant(term: &Term, kinds: &Kinds, tenant: &Tenant) {
    let backlogs = Backlogs::default();
    tokio::join!(
        follow(term, QUEUES_EVERY, || backlogs.read(term, tenant)),
        follow(term, SURVEY_EVERY, || survey::tenant(term, kinds, tenant)),
    );
}

/// Runs until it is dropped.
pub async fn of_fleet(term: &Term) {
    follow(term, SURVEY_EVERY, || survey::fleet(&term.fleet)).await;
}

async fn follow<F: Future<Output = Result<Vec<Sample>>>>(term: &Term, every: Duration, read: impl Fn() -> F) {
    if !term.health.serves_metrics() {
        return;
    }
    // Whoever asks for a quicker audit wants quicker gauges too.
    let every = || every.min(term.fleet.config.current().scheduler.audit_every);
    let spread = (SPREAD * term.fleet.config.current().tenants.len() as u32).min(every());
    let mut pause = spread.mul_f64(term.fleet.env.fraction());
    let gauges = term.health.gauges();
    loop {
        tokio::time::sleep(pause).await;
        // No value is better than an old one. `paceline_dependency_up` tells what is down.
        let samples = read().await.inspect_err(|error| tracing::debug!(%error, "cannot read the gauges"));
        gauges.show(samples.unwrap_or_default());
        pause = every();
    }
}
