//! Reading a series, finding its holes, and queueing its slots.

pub mod backfill;
pub mod gaps;
pub(crate) mod health;
pub(crate) mod holes;
pub(crate) mod jobs;
pub mod points;
pub(crate) mod purge;
pub(crate) mod trace;

use jiff::Timestamp;

use paceline_messages::SlotRange;
use paceline_producer::{Error, Result};
use paceline_store::Store;

use crate::{config::Series, records::StoreRecords};

/// The most slots that one request looks at. A longer range is paged.
const PAGE: u64 = 20_000;

/// Refuses to queue slots of another width than the stored ones. Workers would only make dead letters of them.
async fn check_width(store: &Store, series: &Series) -> Result<()> {
    let conflict = store.records().width_conflict(series).await?;
    conflict.map_or(Ok(()), |conflict| Err(Error::Conflict(conflict.to_string())))
}

fn check_order(from: Timestamp, to: Timestamp) -> Result<()> {
    if from > to {
        Err(Error::Invalid(format!("the range is backwards: from {from} is after to {to}")))
    } else {
        Ok(())
    }
}

/// The first page of a range, and where the next one starts.
fn first_page(range: SlotRange) -> (SlotRange, Option<Timestamp>) {
    let (page, rest) = range.split_at(PAGE);
    (page, (!rest.is_empty()).then(|| rest.start()))
}
