//! What the active scheduler gives the planners of all kinds.

mod problems;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use paceline_broker::{Depth, Message};
use paceline_config::Tenant;
use paceline_messages::{Lane, Queue, TenantId, correlation::Minter};
use paceline_service::Fleet;
use paceline_store::{
    Store, Traffic,
    leases::Lease,
    processes::{OpenCircuit, QueueLoad},
};
use paceline_telemetry::Health;
use paceline_workers::pacing::budgets;
use parking_lot::Mutex;
use tracing::Instrument;

use crate::{Error, Result};

pub use self::problems::Problems;

/// One period as the active scheduler.
pub struct Term {
    pub fleet: Fleet,
    /// Where planners show their gauges.
    pub health: Health,
    /// The lease's fencing token.
    pub fence: u64,
    pub(crate) lease_ends: Mutex<Timestamp>,
    pub problems: Problems,
    /// The circuits that workers report as open.
    pub circuits: Mutex<Vec<OpenCircuit>>,
    /// What workers report of their busiest queues.
    pub(crate) loads: Mutex<Vec<QueueLoad>>,
    /// After a reload, a tenant's new task waits here until the old one has saved its progress.
    tenant_locks: Mutex<HashMap<TenantId, Arc<tokio::sync::Mutex<()>>>>,
    repairs: Store,
    minter: Minter,
}

impl Term {
    pub(crate) fn new(fleet: Fleet, health: Health, lease: &Lease, problems: Problems) -> Self {
        Self {
            repairs: fleet.store.with_traffic(Traffic::Repair),
            fleet,
            health,
            fence: lease.token,
            lease_ends: Mutex::new(lease.until),
            problems,
            circuits: Mutex::default(),
            loads: Mutex::default(),
            tenant_locks: Mutex::default(),

            minter: Minter::new(),
        }
    }

    /// Runs `work` under a newly minted correlation ID, as a trace called `name`.
    pub fn under_new_id<F: Future>(
        &self,
        name: &'static str,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let id = self.minter.mint(self.fleet.store.now());
        self.fleet.env.begin(id, Box::pin(work)).instrument(tracing::debug_span!("plan", otel.name = name))
    }

    /// A process that was frozen wakes with work in hand, before it has learnt that it was replaced.
    pub fn check_lease(&self) -> Result<()> {
        if self.fleet.store.now() < *self.lease_ends.lock() {
            Ok(())
        } else {
            Err(Error::Conflict("the scheduler's lease has run out".into()))
        }
    }

    /// Publishes, unless the lease has run out.
    pub async fn publish(&self, queue: &Queue, messages: &[Message]) -> Result<()> {
        self.check_lease()?;
        Ok(self.fleet.broker.publish(queue, messages).await?)
    }

    /// How many more jobs a queue of `lane` should be given, if it has `depth` and may hold `max_depth`. None while
    /// an operator has paused the lane, or its upstream has for longer than `brief`.
    pub async fn capacity(
        &self,
        tenant: &Tenant,
        lane: &Lane,
        depth: Depth,
        max_depth: u64,
        brief: Duration,
    ) -> Result<u64> {
        let (store, free) = (&self.fleet.store, max_depth.saturating_sub(depth.ready));
        // A queue that is keeping up is not paused, which saves two reads on most ticks.
        if free == 0 || depth.is_keeping_up() {
            return Ok(free);
        }
        let (record, budget) = budgets::read_with_lane(store, &tenant.id, lane, &tenant.lanes[lane]).await?;
        let is_paused = record.paused_at.is_some() || budget.paused_until(store.now() + brief).is_some();
        Ok(if is_paused { 0 } else { free })
    }

    /// Runs one step of a catch-up or an audit under one of the store's permits for repairs. That also bounds what
    /// repairs ask of the broker. A step must not sleep.
    pub fn in_background<T, E>(
        &self,
        step: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        // A step's future is large. Unboxed, every lane would reserve memory for it, and for a copy in each layer.
        let step = Box::pin(step);
        self.repairs.limited(|| step)
    }

    pub(crate) async fn lock_tenant(&self, tenant: &TenantId) -> impl Drop + use<> {
        let lock = self.tenant_locks.lock().entry(tenant.clone()).or_default().clone();
        lock.lock_owned().await
    }

    pub(crate) async fn follow_workers(&self) {
        loop {
            if let Ok(processes) = self.fleet.store.processes().await {
                *self.loads.lock() =
                    processes.iter().flat_map(|process| process.report.loads.clone()).collect();
                *self.circuits.lock() =
                    processes.into_iter().flat_map(|process| process.report.circuits).collect();
            }
            tokio::time::sleep(self.fleet.env.stretched(Duration::from_secs(5))).await;
        }
    }
}
