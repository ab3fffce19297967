//! What the active scheduler gives the planners of all kinds.

mod problems;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use paceline_broker::Message;
use paceline_config::Tenant;
use paceline_messages::{Lane, Queue, TenantId, correlation::Minter};
use paceline_service::Fleet;
use paceline_store::{
    leases::Lease,
    processes::{OpenCircuit, QueueLoad},
};
use paceline_telemetry::{Span, SpanKind};
use paceline_workers::pacing::budgets;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{Error, Result};

pub use self::problems::Problems;

/// How many lanes may be catching up or auditing at once. A strained fleet leaves holes in all of them, and
/// repairing those all together would keep live slots late, and so make more.
const REPAIR_TURNS: usize = 4;

/// One period as the active scheduler.
pub struct Term {
    pub fleet: Fleet,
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
    repairs: Semaphore,
    minter: Minter,
}

impl Term {
    pub(crate) fn new(fleet: Fleet, lease: &Lease, problems: Problems) -> Self {
        Self {
            fleet,
            fence: lease.token,
            lease_ends: Mutex::new(lease.until),
            problems,
            circuits: Mutex::default(),
            loads: Mutex::default(),
            tenant_locks: Mutex::default(),
            repairs: Semaphore::new(REPAIR_TURNS),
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
        Span::entry(SpanKind::Internal, name, None)
            .with("correlation_id", &id)
            .around(self.fleet.env.begin(id, work))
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

    /// Whether an operator has paused the lane, or its upstream has for longer than `brief`.
    pub async fn is_paused(&self, tenant: &Tenant, lane: &Lane, brief: Duration) -> Result<bool> {
        let (store, key) = (&self.fleet.store, budgets::key(&tenant.id, &tenant.lanes[lane]));
        let (record, budget) = tokio::try_join!(store.lane(&tenant.id, lane), budgets::read(store, key))?;
        Ok(record.paused_at.is_some() || budget.paused_until(store.now() + brief).is_some())
    }

    /// Runs one step of a catch-up or an audit, in its turn. A step must not sleep.
    pub fn in_background<T>(&self, step: impl Future<Output = T>) -> impl Future<Output = T> {
        // A step's future is large. Unboxed, every lane would reserve memory for it, and for a copy in each layer.
        let step = Box::pin(step);
        async move {
            let _turn = self.repairs.acquire().await;
            step.await
        }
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
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}
