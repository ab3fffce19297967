//! Compares what is stored with the grid, from each series' checkpoint on, and gives up on outages that are too long.

use std::time::Duration;

use paceline_messages::Priority;
use paceline_producer::Result;
use paceline_store::StoreError;

use super::{
    lane::{LiveSlots, SlotLane, newest_due},
    plan::Plan,
    window::{Purpose, Window},
};
use crate::{config::LIVE_SPAN, intervals::Intervals, queries::failures};

/// Slots that fell due this recently are expected to be on their way.
const IN_FLIGHT: Duration = Duration::from_secs(10);

/// Reads one series' newest slots. A hole that may have a live job out becomes a window, which is lost or not.
pub async fn read(lane: &SlotLane<'_>, index: usize, plan: &mut Plan<'_>) -> Result<()> {
    let (series, now, LiveSlots { next, published_at, .. }) =
        (plan.series, lane.now(), lane.live.lock()[index]);
    // What is still to be published live is no hole.
    let end = newest_due(series, next, LIVE_SPAN, now).start().min(series.due_until(now - IN_FLIGHT));
    let range = plan.unchecked(end);
    let holes = lane.records().holes(series, range).await?;
    let published = plan.audited(range, &holes, now).before(next).since(plan.ledger.live_from);
    if let Some(newest) = published.slots(series.slot).next_back() {
        let sent_at = if newest.end() == next { published_at } else { newest.due(series.settle) };
        plan.windows.push(Window::new(Purpose::Live, Priority::Live, published.clone(), (0, 0), sent_at));
    }
    Ok(())
}

/// Gives up on what an outage has left beyond `catch_up`. From now on `gaps` shows that as abandoned.
pub async fn abandon(lane: &SlotLane<'_>, plan: &mut Plan<'_>) -> Result<()> {
    let (series, Some(horizon)) = (plan.series, plan.horizon()) else { return Ok(()) };
    let (suspects, mut lost) =
        (plan.holes().before(horizon).since(plan.ledger.live_from), Intervals::default());
    // After long downtime they have not all been read, and something else may have collected them.
    for range in suspects.ranges(series.slot) {
        let failed = failures::find(lane.records(), series, range, usize::MAX).await?.all();
        lost |= &(&lane.records().holes(series, range).await? - &failed);
    }
    plan.abandon_before(horizon);
    let (slots, range) = (lost.count(series.slot), lost.bounds(series.slot));
    if slots > 0 {
        let what = format!(
            "{slots} slots from {} to {} are missing and older than catch_up",
            range.start(),
            range.end()
        );
        tracing::warn!(tenant = %series.tenant, series = %series.name, "abandoned: {what}; `paceline gaps --repair` fetches them");
        lane.fleet.journal.record("abandoned", Some(&series.tenant), &series.name, what);
        metrics::counter!("paceline_slots_abandoned_total", "tenant" => series.tenant.to_string())
            .increment(slots);
    }
    Ok(())
}

pub async fn save(lane: &SlotLane<'_>, plan: &mut Plan<'_>) -> Result<()> {
    if !plan.is_saved {
        lane.term.check_lease()?;
        plan.ledger.fence = lane.term.fence;
        if !lane.records().save_ledger(&lane.tenant.id, &plan.ledger, false).await? {
            return Err(StoreError::Refused("a later scheduler has written the ledger".into()).into());
        }
        plan.is_saved = true;
    }
    Ok(())
}
