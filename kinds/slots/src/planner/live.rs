//! Publishes a lane's slots the moment that they have settled.

use std::time::Duration;

use paceline_messages::{Priority, SlotRange};
use paceline_producer::Result;
use paceline_service::supervise;
use tokio_util::sync::CancellationToken;

use super::{lane::SlotLane, watermark};
use crate::{config::Series, records::StoreRecords};

/// How soon a tick that failed, or found the lane full, is tried again.
const AGAIN: Duration = Duration::from_secs(1);
/// Measuring a queue is expensive for the broker, so one that keeps up is measured on about one tick in this many.
const MEASURE_EVERY: u8 = 3;

/// What one tick leaves for the next.
struct TickState {
    /// Whether slots past the watermark may have been published already: by the last scheduler after
    /// its last save, or by a tick whose confirms never came.
    may_repeat: bool,
    /// How many more ticks assume, without measuring, that the queue has capacity.
    unmeasured_ticks: u8,
}

pub async fn run(lane: &SlotLane<'_>, stop: &CancellationToken) {
    let mut state = TickState { may_repeat: true, unmeasured_ticks: 0 };
    loop {
        let now = lane.now();
        let live = |series| {
            watermark::live(
                series,
                &lane.progress(series),
                lane.failing_since(series, &[Priority::Live]),
                now,
            )
        };
        let due: Vec<_> = lane.series.iter().filter_map(|series| Some((*series, live(series)?))).collect();
        let result = if due.is_empty() {
            Ok(true)
        } else {
            lane.term.under_new_id("tick", tick(lane, &due, &mut state)).await
        };
        lane.term.problems.track(&lane.tenant.id, format_args!("publish to {}", lane.name), &result);

        let next_due = lane
            .series
            .iter()
            .map(|series| series.slot.first_unsettled(now, series.settle).due(series.settle))
            .min();
        let wait = next_due
            .filter(|_| matches!(result, Ok(true)))
            .map(|time| time.duration_since(lane.now()).try_into().unwrap_or_default());
        // The cap bounds the harm of a clock that is set while we sleep.
        if !supervise::sleep(wait.unwrap_or(AGAIN).min(AGAIN * 10), stop).await {
            return;
        }
    }
}

/// `false` if the lane has no capacity.
async fn tick(lane: &SlotLane<'_>, due: &[(&Series, SlotRange)], state: &mut TickState) -> Result<bool> {
    if !has_capacity(lane, state).await? {
        return Ok(false);
    }
    let mut batches = Vec::new();
    for (series, range) in due {
        let slots = if state.may_repeat {
            lane.fleet.store.records().missing_slots(&series.metric_name, *range).await?
        } else {
            range.iter().collect()
        };
        batches.push((*series, slots));
    }
    state.may_repeat = true;
    let jobs = lane.publish(Priority::Live, batches).await?;
    state.may_repeat = false;
    due.iter()
        .for_each(|(series, range)| lane.update(series, |progress| watermark::advance(progress, *range)));
    tracing::info!(tenant = %lane.tenant.id, lane = %lane.name, jobs, "published the slots that are due");
    Ok(true)
}

async fn has_capacity(lane: &SlotLane<'_>, state: &mut TickState) -> Result<bool> {
    if state.unmeasured_ticks > 0 {
        state.unmeasured_ticks -= 1;
        return Ok(true);
    }
    let depth = lane.fleet.broker.depth(&lane.queue(Priority::Live)).await?;
    if depth.is_keeping_up() {
        // At random, or all lanes would measure on the same tick.
        state.unmeasured_ticks = lane.fleet.env.random() as u8 % (2 * MEASURE_EVERY - 1);
    }
    Ok(lane.capacity_at(depth).await? > 0)
}
