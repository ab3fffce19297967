//! A series' stored values, a page at a time.

use jiff::Timestamp;
use paceline_producer::Result;
use paceline_service::Fleet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    config::Series,
    records::{Decimal, StoreRecords},
};

pub const LARGEST_PAGE: u16 = 10_000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Points {
    pub points: Vec<Point>,
    /// If there is more, the `from` of the next page.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    /// The start of the slot.
    #[schema(value_type = String, format = DateTime)]
    pub slot: Timestamp,
    /// With every digit that is stored.
    #[schema(value_type = f64)]
    pub value: Decimal,
}

pub async fn read(
    fleet: &Fleet,
    series: &Series,
    from: Timestamp,
    to: Timestamp,
    limit: u16,
) -> Result<Points> {
    super::checks::check_order(from, to)?;
    let limit = limit.clamp(1, LARGEST_PAGE);
    let mut points =
        fleet.store.records().points(&series.metric_name, series.slot.slots(from, to), limit + 1).await?;
    let next = points.get(usize::from(limit)).map(|point| point.slot);
    points.truncate(limit.into());
    Ok(Points {
        points: points.into_iter().map(|point| Point { slot: point.slot, value: point.value }).collect(),
        next,
    })
}
