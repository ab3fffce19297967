//! What the live, catch-up and audit loops of one upstream share.

use std::time::Duration;

use jiff::Timestamp;
use paceline_broker::{Depth, Message};
use paceline_config::Tenant;
use paceline_messages::{Lane, Priority, Queue, Slot, UpstreamName};
use paceline_producer::{Result, Term};
use paceline_service::Fleet;
use parking_lot::Mutex;

use crate::{
    config::{Series, Upstream},
    records::schedules::{Progress, Schedule},
};

/// A pause that ends within this long is no reason to hold jobs back.
const BRIEF: Duration = Duration::from_secs(3);

pub struct SlotLane<'a> {
    pub term: &'a Term,
    pub fleet: &'a Fleet,
    pub tenant: &'a Tenant,
    pub name: Lane,
    pub upstream: &'a Upstream,
    pub series: Vec<&'a Series>,
    schedule: &'a Mutex<Schedule>,
}

impl<'a> SlotLane<'a> {
    pub fn new(
        term: &'a Term,
        tenant: &'a Tenant,
        name: &UpstreamName,
        upstream: &'a Upstream,
        runnable: &[&'a Series],
        schedule: &'a Mutex<Schedule>,
    ) -> Self {
        let series = runnable.iter().copied().filter(|series| series.upstream == *name).collect();
        Self { term, fleet: &term.fleet, tenant, name: Lane::Slots(name.clone()), upstream, series, schedule }
    }

    pub fn now(&self) -> Timestamp {
        self.fleet.store.now()
    }

    pub fn queue(&self, priority: Priority) -> Queue {
        self.name.queue(&self.tenant.id, priority)
    }

    pub fn progress(&self, series: &Series) -> Progress {
        self.schedule.lock().series[&series.metric_name].clone()
    }

    pub fn update(&self, series: &Series, change: impl FnOnce(&mut Progress)) {
        self.schedule.lock().series.get_mut(&series.metric_name).map(change);
    }

    /// Since when a worker has had the series' circuit open on one of the `queues`.
    pub fn failing_since(&self, series: &Series, queues: &[Priority]) -> Option<Timestamp> {
        let queues: Vec<_> = queues.iter().map(|priority| self.queue(*priority)).collect();
        let circuits = self.term.circuits.lock();
        let ours = circuits.iter().filter(|circuit| queues.contains(&circuit.queue));
        ours.filter(|circuit| {
            circuit.subject.as_deref().is_none_or(|subject| subject == series.name.as_str())
        })
        .map(|circuit| circuit.since)
        .min()
    }

    pub fn is_failing(&self, series: &Series) -> bool {
        self.failing_since(series, &[Priority::Live, Priority::Backfill]).is_some()
    }

    pub fn fails_only_backfill(&self, series: &Series) -> bool {
        self.is_failing(series) && self.failing_since(series, &[Priority::Live]).is_none()
    }

    /// How many more jobs a queue should be given: none while it is deep or the lane is paused.
    pub async fn capacity(&self, priority: Priority) -> Result<u64> {
        self.capacity_at(self.fleet.broker.depth(&self.queue(priority)).await?).await
    }

    pub async fn capacity_at(&self, depth: Depth) -> Result<u64> {
        let max_depth = self.fleet.config.current().scheduler.max_depth.get().into();
        self.term.capacity(self.tenant, &self.name, depth, max_depth, BRIEF).await
    }

    /// Publishes under the current correlation ID, and returns how many jobs that was.
    pub async fn publish(&self, priority: Priority, batches: Vec<(&Series, Vec<Slot>)>) -> Result<usize> {
        let headers = self.fleet.env.job_headers();
        let jobs =
            batches.iter().flat_map(|(series, slots)| slots.iter().map(|slot| series.job(*slot, false)));
        let messages: Vec<_> = jobs.map(|job| Message::new(&job, headers.clone())).collect();
        self.term.publish(&self.queue(priority), &messages).await?;
        Ok(messages.len())
    }
}
