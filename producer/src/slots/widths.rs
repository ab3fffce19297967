//! Refuses to queue slots of another width than a series' stored values have. Workers would only make dead letters of them.

use std::collections::BTreeSet;

use paceline_messages::Job;
use paceline_platform::config::{Config, Series};
use paceline_store::Store;

use crate::{Error, Result};

pub(crate) async fn check(store: &Store, series: &Series) -> Result<()> {
    store.width_conflict(series).await?.map_or(Ok(()), |conflict| Err(Error::Conflict(conflict.to_string())))
}

/// The series that `jobs` collect, each once.
pub(crate) fn series_of<'a, 'j>(config: &'a Config, jobs: impl Iterator<Item = &'j Job>) -> Vec<&'a Series> {
    let names = jobs.filter_map(|job| match job {
        Job::CollectSlot(job) => Some((&job.tenant, &job.series)),
        _ => None,
    });
    let names: BTreeSet<_> = names.collect();
    names.into_iter().filter_map(|(tenant, name)| config.tenants.get(tenant)?.series.get(name)).collect()
}

/// For a job file, which can be published while the store is down. The workers are then the ones to refuse.
pub(crate) async fn check_if_store_is_up(store: &Store, series: Vec<&Series>) -> Result<()> {
    for series in series {
        match check(store, series).await {
            Err(Error::Store(error)) if error.is_transient() => {
                tracing::warn!(%error, "publishing without a look at the stored slot widths");
                break;
            }
            result => result?,
        }
    }
    Ok(())
}
