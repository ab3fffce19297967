//! Takes a series over from release 0.1.0. That release's records stay as they are, so it can still use them.

use paceline_producer::Term;
use paceline_store::Result;

use crate::{
    config::Series,
    intervals::Intervals,
    records::{StoreRecords, backfills::Backfill, ledgers::Ledger, schedules::Schedule},
};

/// The ledger of a series that was scheduled then. What was asked of it in the last week becomes backfills, which
/// find their slots stored unless the jobs have been lost.
pub async fn take_over(term: &Term, series: &Series, schedule: &Schedule) -> Result<Option<Ledger>> {
    let (env, records) = (&term.fleet.env, term.fleet.store.records());
    let Some(progress) = schedule.series.get(&series.metric_name) else { return Ok(None) };
    if progress.width == series.slot {
        let cancelled_at = records.lane(&series.tenant, &series.lane()).await?.cancelled_at;
        let mut requests = records.requested(&series.tenant, &series.name).await?;
        requests.retain(|request| Some(request.requested_at) >= cancelled_at);
        let ranges: Vec<_> =
            requests.iter().map(|request| Intervals::between(request.from, request.to)).collect();
        for range in Intervals::from_iter(&ranges).ranges(series.slot) {
            let asked_at = requests.iter().map(|request| request.requested_at).max().unwrap_or_default();
            let backfill =
                Backfill { asked_at, retries_failures: false, ..Backfill::new(env, series, range, false) };
            records.put_backfill(&series.tenant, &backfill, None).await?;
        }
    }
    Ok(Some(Ledger::migrated(series, progress, env.now())))
}
