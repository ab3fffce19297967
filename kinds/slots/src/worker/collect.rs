//! The `collect_slot` job.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::{CollectSlot, Priority, Reason, Slot};
use paceline_store::Insertion;

use paceline_workers::{Context, Outcome};

use super::{fetch::fetch, letters::Letters, probe, widths::Widths};
use crate::{
    config::{LIVE_SPAN, Series},
    records::{Decimal, StoreRecords},
    source::Source,
};

/// A slot that is due within this long is waited for in place: clocks differ by that much.
const NEARLY_DUE: Duration = Duration::from_secs(1);
/// A slot further off than this is taken for a typing mistake.
const FAR_FUTURE: Duration = Duration::from_hours(24);

/// Returns what was done, or the outcome of a job that cannot be done now.
pub async fn run(
    source: &Source,
    widths: &Widths,
    letters: &Letters,
    job: &CollectSlot,
    context: &Context,
) -> Result<&'static str, Outcome> {
    let series = find_series(source, job, context)?;
    widths.check(job, series, context).await?;
    let slot = series.slot.slot_at(job.slot);
    wait_until_due(series, slot, context).await?;

    // Repairs and replays often turn out to be stored by now, and a read costs less than a call.
    let may_be_stored = is_late(series, slot, context) && !job.overwrite;
    if may_be_stored && context.store().records().has_point(&series.metric_name, slot).await? {
        return Ok("already stored");
    }
    // The newest slot has its place in the quota however late it is.
    if is_late(series, slot, context) && slot.end() < series.due_until(context.now()) {
        context.mark_late();
    }
    let value = match fetch(source, series, slot, context).await {
        Ok(value) => value,
        Err(outcome) => return Err(Box::pin(probe::judge(source, series, slot, outcome, context)).await),
    };
    widths.pin(series, context).await?;
    let done = store(series, slot, &value, job.overwrite, context).await?;
    if (is_late(series, slot, context) || context.published_at().is_none())
        && let Err(error) = Box::pin(letters.remove(context.store(), series, slot, job.overwrite)).await
    {
        tracing::warn!(%error, "cannot remove the slot's dead letters now");
    }
    Ok(done)
}

/// Whether the job is backfill, or a repair that has gone round the backfill queue.
fn is_late(series: &Series, slot: Slot, context: &Context) -> bool {
    let live_until = slot.due(series.settle).checked_add(LIVE_SPAN * 2).unwrap_or(Timestamp::MAX);
    context.priority() == Priority::Backfill || context.published_at().is_some_and(|time| time > live_until)
}

fn find_series<'a>(source: &'a Source, job: &CollectSlot, context: &Context) -> Result<&'a Series, Outcome> {
    source.series(&job.series).ok_or_else(|| {
        context.unknown(Reason::UnknownSeries, format_args!("this lane has no series {}", job.series))
    })
}

/// The first write wins, so a count that was fetched early would stay partial for good.
async fn wait_until_due(series: &Series, slot: Slot, context: &Context) -> Result<(), Outcome> {
    let due = slot.due(series.settle);
    while let Ok(wait) = Duration::try_from(due.duration_since(context.now())) {
        if slot.start() > context.now() + FAR_FUTURE {
            return Err(Outcome::dead(
                Reason::FarFuture,
                format_args!("the slot {slot} is more than a day away"),
            ));
        }
        if wait > NEARLY_DUE {
            return Err(Outcome::wait(
                Reason::NotDue,
                format_args!("the slot will have settled at {due}"),
                wait,
            ));
        }
        tokio::time::sleep(wait).await;
    }
    Ok(())
}

async fn store(
    series: &Series,
    slot: Slot,
    value: &Decimal,
    overwrite: bool,
    context: &Context,
) -> Result<&'static str, Outcome> {
    let (store, metric, id) = (context.store(), &series.metric_name, context.env().correlation_id());
    if overwrite {
        store.records().overwrite_point(metric, slot, value, &id).await?;
        return Ok("overwritten");
    }
    match store.records().insert_point(metric, slot, value, &id).await? {
        Insertion::Stored => {
            if !is_late(series, slot, context) {
                let lag = context.now().duration_since(slot.due(series.settle)).as_secs_f64();
                metrics::histogram!("paceline_slot_lag_seconds", "tenant" => series.tenant.to_string())
                    .record(lag);
            }
            Ok("stored")
        }
        Insertion::Present(stored) => {
            if let Some(stored) = stored.filter(|stored| stored != value) {
                tracing::warn!(%stored, fetched = %value, "the stored value differs from the upstream's; keeping the stored one");
                metrics::counter!("paceline_value_conflicts_total", "tenant" => series.tenant.to_string())
                    .increment(1);
            }
            Ok("already stored")
        }
    }
}
