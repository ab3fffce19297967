//! Keeps the dispatcher's backfills in step with their records.

use jiff::Timestamp;
use paceline_messages::Priority;
use paceline_producer::{LaneState, Result};

use super::{
    lane::SlotLane,
    plan::{Plan, Running, Turn},
    window::{Purpose, Window},
};
use crate::{
    intervals::Intervals,
    records::backfills::{Backfill, End},
};

/// Takes up the requests that are new, and drops those that have been cancelled. `published` is the queue's count.
pub async fn load(lane: &SlotLane<'_>, plans: &mut [Plan<'_>], published: u64) -> Result<()> {
    let mut records = lane.records().running_backfills(&lane.tenant.id, None).await?;
    records.sort_by(|a, b| a.series.cmp(&b.series));
    for plan in plans {
        let first = records.partition_point(|record| record.series < plan.series.name);
        let ours = records[first..].iter().take_while(|record| record.series == plan.series.name);
        follow(plan, ours.collect(), published, lane.now());
    }
    Ok(())
}

fn follow(plan: &mut Plan<'_>, mut records: Vec<&Backfill>, published: u64, now: Timestamp) {
    records.retain(|record| record.is_for(plan.series));
    plan.backfills.retain(|running| records.iter().any(|record| record.id == running.record.id));
    plan.windows.retain(|window| match &window.purpose {
        Purpose::Backfill(id) => records.iter().any(|record| record.id == *id),
        _ => true,
    });
    for record in records {
        let purpose = Purpose::Backfill(record.id.clone());
        match plan.backfill(&purpose) {
            Some(running) if running.record.asked_at == record.asked_at => {}
            // It has been asked for again. Its windows are still out.
            Some(running) => (running.record, running.is_saved) = (record.clone(), true),
            None => {
                let sent = &record.first_window & &record.left;
                if !sent.is_empty() {
                    let mut window =
                        Window::new(purpose, Priority::Backfill, sent, (published, published), now);
                    window.sent_at = record.asked_at;
                    plan.windows.push(window);
                }
                plan.backfills.push(Running {
                    record: record.clone(),
                    is_saved: true,
                    turn: Turn::default(),
                    just_stored: Intervals::default(),
                });
            }
        }
    }
}

/// Saves the series' progress, and ends the backfills that are done or that workers take for cancelled.
/// `false` if somebody else has changed one, so that they must be loaded again.
pub async fn save(lane: &SlotLane<'_>, plan: &mut Plan<'_>, state: &LaneState) -> Result<bool> {
    let mut is_current = true;
    for Running { record, is_saved, just_stored, .. } in &mut plan.backfills {
        // An older release's `cancel` knows nothing of backfills, and only notes its time.
        let is_cancelled = state.cancelled_at.is_some_and(|time| record.asked_at < time)
            || state.cancelled_backfills.contains(&record.id);
        if !is_cancelled && !*is_saved {
            lane.term.check_lease()?;
            is_current &= lane.records().put_backfill(&lane.tenant.id, record, Some(record)).await?;
            *is_saved = true;
        }
        // Until that write, `gaps` called them pending if somebody had deleted them. So they must still come.
        if !is_cancelled && !record.overwrite && !just_stored.is_empty() {
            let holes = lane.records().holes(plan.series, just_stored.bounds(plan.series.slot)).await?;
            let deleted = &holes & &std::mem::take(just_stored);
            record.fetched = record.fetched.saturating_sub(deleted.count(plan.series.slot));
            record.left |= &deleted;
            *is_saved = deleted.is_empty();
        }
        let end = [(is_cancelled, End::Cancelled), (record.left.is_empty(), End::Done)];
        if let Some(end) = end.into_iter().find_map(|(applies, end)| applies.then_some(end)) {
            lane.term.check_lease()?;
            lane.records().end_backfill(&lane.tenant.id, record, end).await?;
            record.end = Some(end);
            note_end(lane, record).await;
        }
    }
    for ended in plan.backfills.extract_if(.., |running| running.record.end.is_some()) {
        let purpose = Purpose::Backfill(ended.record.id);
        plan.windows.retain(|window| window.purpose != purpose);
    }
    Ok(is_current)
}

async fn note_end(lane: &SlotLane<'_>, backfill: &Backfill) {
    let Backfill { id, series, fetched, failed, .. } = backfill;
    let how = if backfill.end == Some(End::Done) { "is done" } else { "was cancelled" };
    let note = async {
        tracing::info!(tenant = %lane.tenant.id, %series, fetched, failed, "backfill {id} {how}");
    };
    lane.fleet.env.begin(backfill.correlation_id.clone(), note).await;
}
