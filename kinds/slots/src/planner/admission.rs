//! Which of a tenant's series may be scheduled, and from where.

use futures::{StreamExt, TryStreamExt, stream};
use paceline_config::Tenant;
use paceline_store::{Store, StoreError};

use super::watermark;
use crate::{
    config::{Series, TenantSlots},
    records::{
        StoreRecords,
        schedules::{Progress, Schedule},
    },
};

const READS_AT_ONCE: usize = 16;

/// Each series with its progress under the current config, or with the reason why it must not run.
pub async fn admit<'a>(
    store: &Store,
    tenant: &'a Tenant,
    schedule: &Schedule,
) -> Result<Vec<(&'a Series, Result<Progress, String>)>, StoreError> {
    let each: Vec<_> = tenant.series().values().map(|series| admit_one(store, series, schedule)).collect();
    stream::iter(each).buffered(READS_AT_ONCE).try_collect().await
}

async fn admit_one<'a>(
    store: &Store,
    series: &'a Series,
    schedule: &Schedule,
) -> Result<(&'a Series, Result<Progress, String>), StoreError> {
    let (stored, now) = (schedule.series.get(&series.metric_name), store.now());
    // A series that is running at this width was admitted before, so a takeover reads nothing more.
    let is_running = stored.is_some_and(|stored| stored.width == series.slot && stored.start <= now);
    let conflict = if is_running { Ok(None) } else { store.records().width_conflict(series).await };
    let verdict = match conflict {
        Ok(None) => Ok(watermark::reconcile(series, stored, now)),
        Ok(Some(conflict)) => Err(conflict.to_string()),
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => Err(format!("{}: {error}", series.key())),
    };
    Ok((series, verdict))
}
