//! The two things that the dispatcher does for a series: publish a window, and see what has become of one.

use paceline_messages::{Priority, SlotRange, SlotWidth};
use paceline_producer::Result;
use paceline_store::StoreError;

use super::{lane::SlotLane, plan::Plan, window::Purpose};
use crate::{
    intervals::Intervals,
    queries::failures,
    records::{backfills::Backfill, points::Order},
};

/// How many stored or failed slots one step reads past, in search of holes.
const STRIDE: u64 = 5000;

/// Picks up to `count` of the newest `wanted` slots that are neither stored nor failed, and strikes off the ones
/// that it finds to be either.
pub async fn pick(
    lane: &SlotLane<'_>,
    plan: &mut Plan<'_>,
    purpose: &Purpose,
    wanted: &Intervals,
    count: u64,
) -> Result<Intervals> {
    let (series, width) = (plan.series, plan.series.slot);
    // Holes can lie months apart, and all that is stored between them would be read.
    let slots = wanted.since(last_slots(wanted, width, count + STRIDE).start()).newest(width, count);
    let backfill = plan.backfill(purpose).map(|running| running.record.clone());
    let overwrites = backfill.as_ref().is_some_and(|backfill| backfill.overwrite);

    let absent = match overwrites {
        true => slots.clone(),
        false => &slots & &lane.records().holes(series, slots.bounds(width)).await?,
    };
    let failed = failed_among(lane, plan, backfill.as_ref(), &absent).await?;
    plan.resolve(purpose, &(&slots - &absent), &failed);

    // Where nothing needed a job there is likely more of the same, and `count` may be as small as one.
    if absent == failed && slots != *wanted && !overwrites {
        let rest = wanted - &slots;
        let scan =
            lane.records().scan(series, rest.bounds(width), Order::NewestFirst, STRIDE as usize).await?;
        let holes = &rest & &scan.holes;
        let nearest = holes.since(last_slots(&holes, width, STRIDE).start());
        let failed = failed_among(lane, plan, backfill.as_ref(), &nearest).await?;
        plan.resolve(purpose, &(&(&rest & &scan.read.into()) - &holes), &failed);
    }
    Ok(&absent - &failed)
}

/// The last `count` slots up to the end of `set`, whether or not they are in it.
fn last_slots(set: &Intervals, width: SlotWidth, count: u64) -> SlotRange {
    let all = set.bounds(width);
    all.split_at(all.len().saturating_sub(count)).1
}

/// Publishes `slots`, newest first.
pub async fn publish(
    lane: &SlotLane<'_>,
    plan: &mut Plan<'_>,
    purpose: &Purpose,
    queue: Priority,
    slots: &Intervals,
) -> Result<()> {
    let (series, width) = (plan.series, plan.series.slot);
    if let Some(running) = plan.backfill(purpose) {
        let messages = running.record.messages(&lane.fleet.env, series, slots);
        return lane.publish(queue, &messages).await;
    }
    let messages = series.messages(slots.slots(width).rev(), false, &lane.fleet.env.job_headers());
    lane.publish(queue, &messages).await?;

    let (lost, range) = ((&plan.lost & slots).count(width), slots.bounds(width));
    plan.lost -= slots;
    let what = if lost > 0 {
        let what = format!("the audit found {lost} lost slots, and published them again");
        tracing::warn!(tenant = %series.tenant, series = %series.name, "{what}");
        metrics::counter!("paceline_slots_repaired_total", "tenant" => series.tenant.to_string())
            .increment(lost);
        what
    } else {
        let what =
            format!("catching up on {} slots from {} to {}", messages.len(), range.start(), range.end());
        tracing::info!(tenant = %series.tenant, series = %series.name, "{what}");
        what
    };
    lane.fleet.journal.record("published", Some(&series.tenant), &series.name, what);
    Ok(())
}

/// Reads the slots of the window at `index`, and returns how many have been stored or have failed.
pub async fn check(lane: &SlotLane<'_>, plan: &mut Plan<'_>, index: usize) -> Result<u64> {
    let (series, width, window) = (plan.series, plan.series.slot, &plan.windows[index]);
    let (purpose, slots, sent_at) = (window.purpose.clone(), window.slots.clone(), window.sent_at);
    let backfill = plan.backfill(&purpose).map(|running| running.record.clone());
    let overwriter = backfill.as_ref().filter(|backfill| backfill.overwrite);

    let stored = &slots
        & &match overwriter {
            Some(by) => lane.records().written_by(series, slots.bounds(width), &by.correlation_id).await?,
            None => &slots - &lane.records().holes(series, slots.bounds(width)).await?,
        };
    // While slots keep arriving, the others are most likely on their way too.
    let failed = match stored.is_empty() {
        true => failed_among(lane, plan, backfill.as_ref(), &slots).await?,
        false => Intervals::default(),
    };

    let (now, done) = (lane.now(), (&stored | &failed).count(width));
    plan.windows[index].checked_at = now;
    if done > 0 {
        plan.windows[index].progress_at = now;
        plan.turn_of(&purpose).repeats = 0;
        plan.resolve(&purpose, &stored, &failed);
    }
    if overwriter.is_some() {
        // These values are fresh enough for every request that was made before their jobs were published.
        let others = plan.backfills.iter().map(|running| &running.record);
        let served = others.filter(|other| other.overwrite && other.asked_at <= sent_at);
        for other in served.map(|other| Purpose::Backfill(other.id.clone())).collect::<Vec<_>>() {
            plan.resolve(&other, &stored, &Intervals::default());
        }
    }
    Ok(done)
}

async fn failed_among(
    lane: &SlotLane<'_>,
    plan: &Plan<'_>,
    backfill: Option<&Backfill>,
    slots: &Intervals,
) -> Result<Intervals, StoreError> {
    if slots.is_empty() {
        return Ok(Intervals::default());
    }
    let failures =
        failures::find(lane.records(), plan.series, slots.bounds(plan.series.slot), usize::MAX).await?;
    let failed = backfill.map_or_else(|| failures.all(), |backfill| failures.of_backfill(backfill));
    Ok(slots & &failed.on_grid(plan.series.slot))
}
