//! What a request for a range is refused for.

use jiff::Timestamp;
use paceline_producer::{Error, Result};
use paceline_store::Store;

use crate::{config::Series, records::StoreRecords};

/// Refuses to queue slots of another width than the stored ones. Workers would only make dead letters of them.
pub async fn check_width(store: &Store, series: &Series) -> Result<()> {
    let conflict = store.records().width_conflict(series).await?;
    conflict.map_or(Ok(()), |conflict| Err(Error::Conflict(conflict.to_string())))
}

pub fn check_order(from: Timestamp, to: Timestamp) -> Result<()> {
    if from > to {
        Err(Error::Invalid(format!("the range is backwards: from {from} is after to {to}")))
    } else {
        Ok(())
    }
}
