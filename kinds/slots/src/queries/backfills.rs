//! Lists a tenant's backfills, and cancels them.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use paceline_config::Tenant;
use paceline_messages::{CorrelationId, SeriesName};
use paceline_producer::{Cancel, CancelledBackfill, Result};
use paceline_service::Fleet;
use paceline_store::leases;
use paceline_workers::pacing::allowance;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::failures;
use crate::{
    config::{Series, TenantSlots},
    intervals::Intervals,
    records::{
        StoreRecords,
        backfills::{self, Backfill, End},
        points::Order,
    },
};

/// With no scheduler to record their progress, that of the newest few is read from the items.
const READ_WITHOUT_SCHEDULER: usize = 20;
/// The most items that are read to bring a backfill's count up to date as it is cancelled.
const RECOUNTED: usize = 5000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Backfills {
    /// The running ones, and then the others, each newest first.
    pub backfills: Vec<Progress>,
    /// If more may have ended, the `after` with which to ask for them.
    pub next: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Backfill)]
pub struct Progress {
    pub id: String,
    #[schema(value_type = String)]
    pub series: SeriesName,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    /// How many the range has.
    pub slots: u64,
    /// How many of them are known to be stored, or with `overwrite` to have been fetched again.
    pub stored: u64,
    /// How many have become dead letters.
    pub failed: u64,
    pub overwrite: bool,
    pub state: State,
    #[schema(value_type = String)]
    pub correlation_id: CorrelationId,
    #[schema(value_type = String, format = DateTime)]
    pub asked_at: Timestamp,
    /// For a running one under a `rate` or a known quota: the time that it needs beside live slots and the tenant's others.
    pub seconds_left: Option<f64>,
    /// What keeps a running one from going on, if that is the config, a pause, the upstream or the lack of a scheduler.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = BackfillState)]
pub enum State {
    Running,
    /// Each of its slots is stored or has failed.
    Done,
    Cancelled,
}

pub async fn list(fleet: &Fleet, tenant: &Tenant, after: Option<&str>) -> Result<Backfills> {
    if after.is_some() {
        let (ended, next) = fleet.store.records().ended_backfills(&tenant.id, after).await?;
        return Ok(Backfills { backfills: ended.iter().map(describe).collect(), next });
    }
    // In this order, so that one which ends in between is found twice, and not never.
    let mut all = fleet.store.records().running_backfills(&tenant.id, None).await?;
    all.sort_by_key(|backfill| std::cmp::Reverse(backfill.asked_at));
    let has_scheduler = all.is_empty() || fleet.store.is_leased(leases::scheduler()).await?;
    for backfill in all.iter_mut().filter(|_| !has_scheduler).take(READ_WITHOUT_SCHEDULER) {
        read_first_window(fleet, tenant, backfill).await?;
    }
    let mut progress = running(fleet, tenant, &all).await?;
    for backfill in progress.iter_mut().filter(|it| !has_scheduler && it.state == State::Running) {
        backfill.problem = Some("no scheduler is active".into());
    }
    let mut seen: HashSet<_> = all.into_iter().map(|backfill| backfill.id).collect();
    let (ended, next) = fleet.store.records().ended_backfills(&tenant.id, None).await?;
    progress.extend(ended.iter().filter(|backfill| seen.insert(backfill.id.clone())).map(describe));
    Ok(Backfills { backfills: progress, next })
}

/// A small request needs no scheduler, so its end must show without one. This changes only the copy.
async fn read_first_window(fleet: &Fleet, tenant: &Tenant, backfill: &mut Backfill) -> Result<()> {
    let (records, sent) = (fleet.store.records(), &backfill.first_window & &backfill.left);
    let Some(series) = series_of(tenant, backfill).filter(|_| !sent.is_empty()) else { return Ok(()) };
    let range = sent.bounds(series.slot);
    let stored = match backfill.overwrite {
        true => &sent & &records.written_by(series, range, &backfill.correlation_id).await?,
        false => &sent - &records.holes(series, range).await?,
    };
    backfill.left -= &stored;
    backfill.fetched += stored.count(series.slot);
    backfill.end = backfill.left.is_empty().then_some(End::Done);
    Ok(())
}

async fn running(fleet: &Fleet, tenant: &Tenant, backfills: &[Backfill]) -> Result<Vec<Progress>> {
    if backfills.is_empty() {
        return Ok(Vec::new());
    }
    let (config, now) = (fleet.config.current(), fleet.env.now());
    let budget_of = |backfill| Some(&tenant.lanes[&series_of(tenant, backfill)?.lane()]);
    let mut budgets = HashMap::<&str, (Option<f64>, Vec<u64>)>::new();
    let calls_of =
        |backfill: &Backfill| series_of(tenant, backfill).map_or(0, |series| backfill.calls(series));
    for (budget, backfill) in backfills.iter().filter_map(|backfill| Some((budget_of(backfill)?, backfill))) {
        let unused = || (config.spare_rate(tenant, budget, now), Vec::new());
        budgets.entry(&budget.name).or_insert_with(unused).1.push(calls_of(backfill));
    }
    let (processes, mut allowances) = (fleet.store.processes().await?, HashMap::new());
    for budget in tenant.lanes.values().filter(|budget| budgets.contains_key(budget.name.as_str())) {
        allowances.insert(&budget.name, allowance::read(&fleet.store, &tenant.id, budget).await?);
    }
    let mut paused = HashSet::new();
    for (lane, _) in tenant.lanes.iter().filter(|(_, budget)| budgets.contains_key(budget.name.as_str())) {
        paused.extend(fleet.store.lane(&tenant.id, lane).await?.paused_at.map(|_| lane));
    }
    let progress = |backfill| {
        let mut progress = describe(backfill);
        match budget_of(backfill).map(|budget| (&budgets[budget.name.as_str()], &allowances[&budget.name])) {
            _ if backfill.end.is_some() => {}
            None => progress.problem = Some(
                "its series has left the config, or has another slot or metric_name; cancel it, or undo that"
                    .into(),
            ),
            Some(((Some(spare), _), _)) if *spare <= 0.0 => {
                progress.problem = Some("live slots take all of its rate".into())
            }
            Some((_, allowance)) if allowance.is_all_reserved(now) => {
                progress.problem = Some("live slots need all that is left of the upstream's quota".into())
            }
            Some(((spare, sharing), allowance)) => {
                // They take turns, so each of the others gets as many calls as this one, unless it ends first.
                let own = calls_of(backfill);
                let calls: u64 = sharing.iter().map(|other| own.min(*other)).sum();
                progress.seconds_left = spare
                    .map(|spare| calls as f64 / spare)
                    .into_iter()
                    .chain(allowance.seconds_for(calls, now))
                    .reduce(f64::max);
            }
        }
        let series = series_of(tenant, backfill);
        if let Some(circuit) = series.and_then(|series| failures::open_circuits(&processes, series).next()) {
            (progress.problem, progress.seconds_left) =
                (Some(format!("it is failing: {}", circuit.cause)), None);
        }
        if series.is_some_and(|series| paused.contains(&series.lane())) {
            (progress.problem, progress.seconds_left) = (Some("its lane is paused".into()), None);
        }
        progress
    };
    Ok(backfills.iter().map(progress).collect())
}

fn describe(backfill: &Backfill) -> Progress {
    let slots = backfill.range().len();
    Progress {
        id: backfill.id.clone(),
        series: backfill.series.clone(),
        from: backfill.from,
        to: backfill.to,
        slots,
        stored: slots.saturating_sub(backfill.failed + backfill.remaining()),
        failed: backfill.failed,
        overwrite: backfill.overwrite,
        state: match backfill.end {
            None => State::Running,
            Some(End::Done) => State::Done,
            Some(End::Cancelled) => State::Cancelled,
        },
        correlation_id: backfill.correlation_id.clone(),
        asked_at: backfill.asked_at,
        seconds_left: None,
        problem: None,
    }
}

pub async fn cancel(fleet: &Fleet, tenant: &Tenant, which: Cancel<'_>) -> Result<Vec<CancelledBackfill>> {
    let (records, mut cancelled) = (fleet.store.records(), Vec::new());
    for mut backfill in records.running_backfills(&tenant.id, None).await? {
        let lane = tenant.series().get(&backfill.series).map(Series::lane);
        if which.id.is_none_or(|id| id == backfill.id)
            && which.lane.is_none_or(|only| Some(only) == lane.as_ref())
        {
            // The record is a few seconds behind the items.
            if let Some(series) = series_of(tenant, &backfill).filter(|_| !backfill.overwrite) {
                let scan = records
                    .scan(series, backfill.left.bounds(series.slot), Order::NewestFirst, RECOUNTED)
                    .await?;
                backfill.left -= &(&Intervals::from(scan.read) - &scan.holes);
            }
            if !which.dry_run {
                records.end_backfill(&tenant.id, &backfill, End::Cancelled).await?;
            }
            cancelled.push(CancelledBackfill {
                jobs: series_of(tenant, &backfill).map_or(backfill.remaining(), |it| backfill.calls(it)),
                id: backfill.id,
                lane,
            });
        }
    }
    if !which.dry_run && !cancelled.is_empty() {
        // If this is lost, the scheduler finds out when it next saves their progress.
        let _ = fleet.broker.broadcast(&backfills::topic(&tenant.id)).await;
    }
    Ok(cancelled)
}

fn series_of<'a>(tenant: &'a Tenant, backfill: &Backfill) -> Option<&'a Series> {
    tenant.series().get(&backfill.series).filter(|series| backfill.is_for(series))
}
