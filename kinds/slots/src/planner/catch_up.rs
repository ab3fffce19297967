//! Publishes, as backfill, the slots that were passed over during downtime, a pause or an outage.

use std::time::Duration;

use paceline_messages::Priority;
use paceline_producer::Result;

use super::{lane::SlotLane, watermark};
use crate::{config::Series, queries::holes};

/// Each series gets this many slots at a time, so that a long history does not keep the others waiting.
const BATCH: u64 = 1000;

pub async fn run(lane: &SlotLane<'_>) {
    // The rotation moves on only once a series has been served. Otherwise the first would take all the capacity.
    let mut rotation = lane.series.iter().cycle().peekable();
    loop {
        let mut pause = Duration::from_secs(1);
        for _ in &lane.series {
            let Some(series) = rotation.peek() else { break };
            if lane.progress(series).catch_up_range.is_some() && !lane.is_failing(series) {
                let step = lane.term.in_background(publish_batch(lane, series));
                let result = lane.term.under_new_id("catch up", step).await;
                lane.term.problems.track(
                    &lane.tenant.id,
                    format_args!("catch up on {}", series.name),
                    &result,
                );
                match result {
                    Ok(true) => pause = Duration::from_millis(10),
                    Ok(false) => break,
                    Err(_) => {
                        pause = Duration::from_secs(3);
                        break;
                    }
                }
            }
            rotation.next();
        }
        tokio::time::sleep(pause).await;
    }
}

/// `false` if the lane has no capacity.
async fn publish_batch(lane: &SlotLane<'_>, series: &Series) -> Result<bool> {
    let capacity = lane.capacity(Priority::Backfill).await?;
    let Some(range) =
        watermark::next_catch_up(series, &lane.progress(series), capacity.min(BATCH), lane.now())
            .filter(|_| capacity > 0)
    else {
        return Ok(false);
    };
    let missing = holes::unexplained(&lane.fleet.store, series, range).await?;
    let jobs = lane.publish(Priority::Backfill, vec![(series, missing)]).await?;
    lane.update(series, |progress| watermark::advance_catch_up(progress, range));
    if jobs > 0 {
        let what = format!("catching up on {jobs} slots from {} to {}", range.start(), range.end());
        tracing::info!(tenant = %series.tenant, series = %series.name, "{what}");
        lane.fleet.journal.record("published", Some(&series.tenant), &series.name, what);
    }
    // With the queue nearly full, wait for it to drain, and do not top it up a few jobs at a time.
    Ok(capacity >= BATCH || lane.progress(series).catch_up_range.is_none())
}
