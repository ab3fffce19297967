//! Queues a range of slots because someone asked.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::Priority;
use paceline_producer::{
    Estimate, Result,
    request::{self, Published},
};
use paceline_service::Fleet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    config::Series,
    records::{StoreRecords, backfills::Backfill},
};

/// Slots that start later than this from now are left to the scheduler, so "all of today" is a fair request.
const AHEAD: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub from: Timestamp,
    pub to: Timestamp,
    pub overwrite: bool,
    pub dry_run: bool,
    /// Without the store every slot is queued, and the workers skip the ones that are stored, and refuse another width.
    pub use_store: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Queued {
    /// The slots queued, or in a dry run the ones that would be.
    pub queued: u64,
    pub already_stored: u64,
    /// Slots left out because they lie in the future. They are counted on the last page.
    pub in_future: u64,
    pub estimate: Estimate,
    /// If the range is long, the `from` with which to ask for the rest.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next: Option<Timestamp>,
}

impl Queued {
    /// Adds a page to a total.
    pub fn merge(&mut self, page: Self) {
        self.queued += page.queued;
        self.already_stored += page.already_stored;
        self.in_future += page.in_future;
        self.estimate.merge(page.estimate);
    }
}

pub async fn publish(fleet: &Fleet, series: &Series, request: Request) -> Result<Queued> {
    super::check_order(request.from, request.to)?;
    if request.use_store {
        super::check_width(&fleet.store, series).await?;
    }
    let now = fleet.store.now();
    let (range, next) = super::first_page(series.slot.slots(request.from, request.to.min(now + AHEAD)));
    let slots = match request.overwrite || !request.use_store {
        true => range.iter().collect(),
        false => fleet.store.records().missing_slots(&series.metric_name, range).await?,
    };
    let (count, how) = (slots.len(), if request.overwrite { "overwrite" } else { "collect" });
    let what =
        format!("{how} {count} of the {} slots from {} to {}", range.len(), range.start(), range.end());
    if !request.dry_run {
        if count > 0 && request.use_store {
            let backfill = Backfill { from: range.start(), to: range.end(), requested_at: now };
            fleet.store.records().note_backfill(&series.tenant, &series.name, &backfill).await?;
        }
        tracing::info!(tenant = %series.tenant, series = %series.name, "asked to {what}");
    }
    let jobs: Vec<_> = slots.into_iter().map(|slot| series.job(slot, request.overwrite)).collect();
    let queue = series.queue(Priority::Backfill);
    let Published { queued, estimate } =
        request::publish(fleet, &queue, &jobs, &series.name, &what, request.dry_run).await?;
    let in_future = if next.is_none() { series.slot.slots(range.end(), request.to).len() } else { 0 };
    Ok(Queued { queued, already_stored: range.len() - queued, in_future, estimate, next })
}
