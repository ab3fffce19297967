//! The changes that revisions and overwrites have made to a series' stored slots, a page at a time.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_producer::Result;
use paceline_service::Fleet;
use paceline_store::StoreError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{checks::check_order, points::Point};
use crate::{
    config::Series,
    records::{
        StoreRecords,
        changes::{Change, Side},
    },
};

/// A page ends with the slot at which its changes pass about this many bytes.
const PAGE: usize = 1 << 20;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Revisions {
    /// By slot, and then by time.
    pub revisions: Vec<Revision>,
    /// If there is more, the `from` of the next page.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Revision {
    #[schema(value_type = String, format = DateTime)]
    pub slot: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub before: Point,
    pub after: Point,
    pub correlation_id: String,
}

pub async fn read(fleet: &Fleet, series: &Series, from: Timestamp, to: Timestamp) -> Result<Revisions> {
    check_order(from, to)?;
    let mut changes =
        std::pin::pin!(fleet.store.records().changes(&series.metric_name, series.slot.slots(from, to)));
    let (mut revisions, mut bytes, mut first_half) = (Vec::<Revision>::new(), 0, None);
    while let Some(Change { slot, at, correlation_id, before, after }) = changes.try_next().await? {
        if bytes > PAGE && revisions.last().is_some_and(|last| last.slot != slot) {
            return Ok(Revisions { revisions, next: Some(slot) });
        }
        match (before.or(first_half.take()), after) {
            (Some(before), Some(after)) => {
                bytes += 200 + before.json.len() + after.json.len();
                let (before, after) = (point(series, slot, &before)?, point(series, slot, &after)?);
                revisions.push(Revision { slot, at, before, after, correlation_id });
            }
            (before, _) => first_half = before,
        }
    }
    Ok(Revisions { revisions, next: None })
}

fn point(series: &Series, slot: Timestamp, side: &Side) -> Result<Point, StoreError> {
    let content = serde_json::from_str(&side.json).map_err(|error| StoreError::Format(error.to_string()))?;
    Ok(Point::new(series, slot, content, side.revised_after.map(Duration::from_secs)))
}
