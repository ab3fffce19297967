//! Publishes, as backfill, the slots that were passed over during downtime, a pause or an outage.

use std::time::Duration;

use paceline_messages::Priority;
use paceline_producer::Result;

use super::{lane::SlotLane, watermark};
use crate::{config::Series, queries::holes};

/// Each series gets this many slots in its turn, so that a long history does not keep the others waiting.
const TURN: u64 = 1000;

pub async fn run(lane: &SlotLane<'_>) {
    // The turn moves on only when a series has had it, or the first would take all the room there is.
    let mut turns = lane.series.iter().cycle().peekable();
    loop {
        let mut rest = Duration::from_secs(1);
        for _ in &lane.series {
            let Some(series) = turns.peek() else { break };
            if lane.progress(series).owed.is_some() && !lane.is_failing(series) {
                let step = lane.term.in_background(repay(lane, series));
                let result = lane.term.under_new_id("catch up", step).await;
                lane.term.problems.track(
                    &lane.tenant.id,
                    format_args!("catch up on {}", series.name),
                    &result,
                );
                match result {
                    Ok(true) => rest = Duration::from_millis(10),
                    Ok(false) => break,
                    Err(_) => {
                        rest = Duration::from_secs(3);
                        break;
                    }
                }
            }
            turns.next();
        }
        tokio::time::sleep(rest).await;
    }
}

/// `false` if the lane has no room.
async fn repay(lane: &SlotLane<'_>, series: &Series) -> Result<bool> {
    let room = lane.room(Priority::Backfill).await?;
    let Some(range) =
        watermark::owed(series, &lane.progress(series), room.min(TURN), lane.now()).filter(|_| room > 0)
    else {
        return Ok(false);
    };
    let missing = holes::unexplained(&lane.fleet.store, series, range).await?;
    let jobs = lane.publish(Priority::Backfill, vec![(series, missing)]).await?;
    lane.update(series, |progress| watermark::repay(progress, range));
    if jobs > 0 {
        let what = format!("catching up on {jobs} slots from {} to {}", range.start(), range.end());
        tracing::info!(tenant = %series.tenant, series = %series.name, "{what}");
        lane.fleet.journal.record("published", Some(&series.tenant), &series.name, what);
    }
    // With the queue nearly full, wait for it to drain, and do not top it up a few jobs at a time.
    Ok(room >= TURN || lane.progress(series).owed.is_none())
}
