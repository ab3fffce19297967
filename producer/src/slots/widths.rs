//! Refuses to queue slots of another width than a series' stored values have. Workers would only make dead letters of them.

use paceline_platform::config::Series;
use paceline_store::Store;

use crate::{Error, Result};

pub(crate) async fn check(store: &Store, series: &Series) -> Result<()> {
    store.width_conflict(series).await?.map_or(Ok(()), |conflict| Err(Error::Conflict(conflict.to_string())))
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
