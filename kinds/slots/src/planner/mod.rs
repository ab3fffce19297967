//! What the active scheduler does for one tenant's series. It loads and saves their watermarks, and runs:
//!
//! ```text
//! live      publishes slots as they fall due
//! catch_up  publishes, as backfill, the slots that `live` passed over
//! audit     finds slots that were published and never stored
//! redrive   replays the slots that died of a transient error
//! ```

mod admission;
mod audit;
mod catch_up;
mod lane;
mod live;
mod probe;
mod redrive;
mod watermark;

use std::time::Duration;

use futures::future::join_all;
use paceline_config::Tenant;
use paceline_producer::Term;
use paceline_service::supervise;
use paceline_store::StoreError;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::lane::SlotLane;
use crate::{
    config::{Series, TenantSlots},
    records::{StoreRecords, schedules::Schedule},
};

/// The watermarks are saved this often. A successor checks the store before it repeats what came after.
const SAVE_EVERY: Duration = Duration::from_secs(5);

pub async fn run(term: &Term, tenant: &Tenant, stop: &CancellationToken) {
    tokio::join!(slots(term, tenant, stop), stop.run_until_cancelled(redrive::run(term, tenant)));
}

async fn slots(term: &Term, tenant: &Tenant, stop: &CancellationToken) {
    let (mut saved, series) = loop {
        let begun = begin(term, tenant).await;
        term.problems.track(&tenant.id, "load and save its schedule", &begun);
        if let Ok(begun) = begun {
            break begun;
        }
        if !supervise::sleep(Duration::from_secs(2), stop).await {
            return;
        }
    };
    let schedule = Mutex::new(saved.clone());
    let lanes = tenant.upstreams().iter().map(|(name, upstream)| {
        let lane = SlotLane::new(term, tenant, name, upstream, &series, &schedule);
        async move {
            // A tick is left to finish, so that what it published is in the last save.
            let background = Box::pin(async { tokio::join!(catch_up::run(&lane), audit::run(&lane)) });
            tokio::join!(Box::pin(live::run(&lane, stop)), stop.run_until_cancelled(background));
        }
    });
    let saves = async {
        while supervise::sleep(SAVE_EVERY, stop).await {
            save(term, tenant, &schedule, &mut saved).await;
        }
    };
    tokio::join!(join_all(lanes), saves);
    save(term, tenant, &schedule, &mut saved).await;
}

/// Loads the schedule, brings it in line with the config, and returns it with the series that can run.
async fn begin<'a>(term: &Term, tenant: &'a Tenant) -> Result<(Schedule, Vec<&'a Series>), StoreError> {
    let store = &term.fleet.store;
    store.take_inventory(tenant).await?;
    let mut schedule = Schedule { fence: term.fence, ..store.records().schedule(&tenant.id).await? };
    let mut runnable = Vec::new();
    for (series, progress) in admission::admit(store, tenant, &schedule).await? {
        term.problems.track(&tenant.id, format_args!("schedule {}", series.name), &progress);
        if let Ok(progress) = progress {
            schedule.series.insert(series.metric_name.clone(), progress);
            runnable.push(series);
        }
    }
    // Saved before anything is published: this fixes where new series start, and fences out the last scheduler.
    match store.records().save_schedule(&tenant.id, &schedule).await? {
        true => Ok((schedule, runnable)),
        false => Err(StoreError::Refused("a later scheduler has taken over".into())),
    }
}

async fn save(term: &Term, tenant: &Tenant, schedule: &Mutex<Schedule>, saved: &mut Schedule) {
    let current = schedule.lock().clone();
    if current != *saved {
        let result = term.fleet.store.records().save_schedule(&tenant.id, &current).await;
        term.problems.track(&tenant.id, "save its schedule", &result);
        // If it was fenced out, the lease is lost too, and the term is about to end.
        if result.is_ok() {
            *saved = current;
        }
    }
}
