//! A series' holes as ranges, each with what is to become of it.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::{Priority, SeriesName, Slot};
use paceline_producer::Result;
use paceline_service::Fleet;
use paceline_store::leases;
use paceline_workers::retry;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::holes::{self, LatestLetter};
use crate::{
    config::{Series, TenantSlots},
    records::{StoreRecords, backfills::Backfill, schedules::Progress},
};

/// A job published this recently may be held by a worker, where no queue depth shows it.
const IN_FLIGHT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = GapState)]
pub enum State {
    /// No job for it is known. The audit will queue one, unless it lies before the series' start.
    Missing,
    /// Its job is queued, or will be once the lane has room.
    Pending,
    /// Its job is among the dead letters.
    Dead,
    /// It was discarded, or is older than `catch_up`. It is repaired only on request.
    Abandoned,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    #[schema(value_type = String)]
    pub series: SeriesName,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    pub slots: u64,
    pub state: State,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Gaps {
    pub gaps: Vec<Gap>,
    /// If the range is long, the `from` with which to ask for the rest.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next: Option<Timestamp>,
}

/// Adds a gap to a list in time order, joining it to the last one if it carries on from that.
pub fn extend(gaps: &mut Vec<Gap>, gap: Gap) {
    match gaps
        .last_mut()
        .filter(|last| (&last.series, last.to, last.state) == (&gap.series, gap.from, gap.state))
    {
        Some(last) => (last.to, last.slots) = (gap.to, last.slots + gap.slots),
        None => gaps.push(gap),
    }
}

/// Slots that are not due yet are no holes, so the range ends there at the latest.
pub async fn find(fleet: &Fleet, series: &Series, from: Timestamp, to: Timestamp) -> Result<Gaps> {
    super::check_order(from, to)?;
    let now = fleet.store.now();
    let (range, next) = super::first_page(series.slot.slots(from, to.min(series.due_until(now))));
    let (holes, mut gaps) = (holes::find(&fleet.store, series, range).await?, Vec::new());
    if !holes.slots.is_empty() {
        let forecast = Forecast::gather(fleet, series, now).await?;
        for slot in holes.slots {
            let state = forecast.state_of(series, slot, holes.letters_by_slot.get(&slot));
            extend(
                &mut gaps,
                Gap { series: series.name.clone(), from: slot.start(), to: slot.end(), slots: 1, state },
            );
        }
    }
    Ok(Gaps { gaps, next })
}

/// What is known about work that is under way. A queue cannot be searched, so `pending` is inferred.
struct Forecast {
    now: Timestamp,
    progress: Option<Progress>,
    has_scheduler: bool,
    requests: Vec<Backfill>,
    /// Whether jobs are waiting in the lane's queues.
    has_backlog: bool,
    /// For how long a job may be going through its retries. Zero if the delay queues, which all lanes share, are empty.
    retrying_for: Duration,
}

impl Forecast {
    async fn gather(fleet: &Fleet, series: &Series, now: Timestamp) -> Result<Self> {
        let store = &fleet.store;
        let (mut schedule, has_scheduler, requests) = tokio::try_join!(
            store.records().schedule(&series.tenant),
            store.is_leased(leases::scheduler()),
            store.records().backfills(&series.tenant, &series.name)
        )?;
        let [live, backfill] = [Priority::Live, Priority::Backfill].map(|priority| series.queue(priority));
        let depths = tokio::try_join!(
            fleet.broker.depth(&live),
            fleet.broker.depth(&backfill),
            fleet.broker.delayed()
        );
        // With the broker down, nothing is known to be on its way.
        let (queued, delayed) =
            depths.map_or((0, 0), |(live, backfill, delayed)| (live.ready + backfill.ready, delayed));
        let config = fleet.config.current();
        let upstream =
            config.tenants.get(&series.tenant).and_then(|tenant| tenant.upstreams().get(&series.upstream));
        let horizon = upstream.filter(|_| delayed > 0).map(|it| retry::horizon(it.max_attempts, it.timeout));
        Ok(Self {
            now,
            progress: schedule.series.remove(&series.metric_name),
            has_scheduler,
            requests,
            has_backlog: queued > 0,
            retrying_for: horizon.unwrap_or_default(),
        })
    }

    fn may_be_under_way(&self, published_at: Timestamp) -> bool {
        self.has_backlog || self.now < published_at + IN_FLIGHT + self.retrying_for
    }

    fn state_of(&self, series: &Series, slot: Slot, letter: Option<&LatestLetter>) -> State {
        let time = slot.start();
        let is_requested = |request: &Backfill| {
            (request.from..request.to).contains(&time)
                && self.may_be_under_way(request.requested_at)
                && letter.is_none_or(|letter| letter.died_at < request.requested_at)
        };
        let progress = self.progress.as_ref().filter(|progress| time >= progress.start);
        match (letter, progress) {
            _ if self.requests.iter().any(is_requested) => State::Pending,
            (Some(letter), _) if letter.discarded => State::Abandoned,
            (Some(_), _) => State::Dead,
            (None, None) => State::Missing,
            (None, Some(progress)) => {
                let is_unpublished = time >= progress.next
                    || progress.catch_up_range.is_some_and(|(from, to)| (from..to).contains(&time));
                let is_fresh = self.now < slot.due(series.settle) + IN_FLIGHT;
                let is_awaited =
                    is_fresh || time >= progress.audited && self.may_be_under_way(slot.due(series.settle));
                let is_coming = if is_unpublished { self.has_scheduler } else { is_awaited };
                if !is_fresh && time < self.now - series.catch_up {
                    State::Abandoned
                } else if is_coming {
                    State::Pending
                } else {
                    State::Missing
                }
            }
        }
    }
}
