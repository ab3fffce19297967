//! One lane in one process: an intake for each of its queues, and the record by which operators steer it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::{OptionFuture, join, join_all};
use paceline_broker::hinted;
use paceline_messages::{self as messages, Reason, TenantId};
use paceline_store::lanes::{self, LaneRecord};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::{Handler, LaneSpec, Outcome, intake, pacing::Pacer, runtime::Runtime, set_aside::SetAside};

/// How often the record is reread, in case a hint was lost, while the lane is busy or paused.
const REREAD: Duration = Duration::from_secs(3);

pub struct Lane {
    pub runtime: Arc<Runtime>,
    pub tenant: TenantId,
    pub name: messages::Lane,
    pub max_attempts: u32,
    pub pacer: Arc<Pacer>,
    /// `None` while it cannot be read, so that a replica makes no call on a lane that may be paused.
    pub record: watch::Sender<Option<LaneRecord>>,
    /// `None` if nothing else draws on the budget, so that a throttled subject has no others to hold up.
    pub set_aside: Option<SetAside>,
    /// Notified by each job whose call succeeded.
    pub succeeded: Notify,
    /// Set by each delivery.
    pub busy: AtomicBool,
    pub stop: CancellationToken,
}

/// Serves the lane until `stop`, and then until the jobs in hand are settled.
pub async fn run<H: Handler>(runtime: Arc<Runtime>, spec: Arc<LaneSpec<H>>, stop: CancellationToken) {
    let lane = Arc::new(Lane {
        pacer: runtime.pacers.get(&spec.tenant, &spec.budget),
        runtime,
        tenant: spec.tenant.clone(),
        name: spec.lane.clone(),
        max_attempts: spec.max_attempts,
        record: watch::Sender::new(None),
        set_aside: (spec.subjects > 1 || spec.budget.is_shared()).then(SetAside::default),
        succeeded: Notify::new(),
        busy: AtomicBool::new(false),
        stop,
    });
    let intakes = lane
        .name
        .queues(&lane.tenant)
        .into_iter()
        .map(|queue| intake::run(lane.clone(), spec.clone(), queue));
    let refusals = OptionFuture::from(lane.set_aside.as_ref().map(|set_aside| set_aside.follow(&lane)));
    tokio::join!(join_all(intakes), lane.stop.run_until_cancelled(join(lane.follow_record(), refusals)));
}

impl Lane {
    pub fn is_paused(&self) -> bool {
        is_paused(&self.record.borrow())
    }

    /// Waits until the lane's record has been read and it is not paused, and returns the record.
    pub async fn until_running(&self) -> LaneRecord {
        let mut record = self.record.subscribe();
        let running = record.wait_for(|record| !is_paused(record)).await;
        running.ok().and_then(|record| record.clone()).unwrap_or_default()
    }

    /// Waits until the lane must make no calls, and returns what becomes of a job that wanted to.
    pub async fn until_paused(&self) -> Outcome {
        match self.record.subscribe().wait_for(is_paused).await.as_deref() {
            Ok(Some(_)) => Outcome::hand_back(Reason::Paused, "an operator has paused the lane"),
            _ => Outcome::hand_back(Reason::StoreDown, "the store cannot say whether the lane is paused"),
        }
    }

    async fn follow_record(&self) {
        let fleet = &self.runtime.fleet;
        let (mut hints, topic) = (fleet.broker.hints(), lanes::topic(&self.tenant, &self.name));
        let mut unlisted = fleet.config.current().tenants.get(&self.tenant).cloned();
        loop {
            let turn = self.runtime.upkeep.acquire().await;
            if let Some(tenant) = &unlisted
                && fleet.store.take_inventory(tenant).await.is_ok()
            {
                unlisted = None;
            }
            let read = fleet.store.lane(&self.tenant, &self.name).await;
            drop(turn);
            // The heartbeat reports a store that is down, so it is enough here to try again.
            let Ok(record) = read else {
                self.record.send_replace(None);
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            self.record.send_replace(Some(record));
            while tokio::time::timeout(REREAD, hinted(&mut hints, &topic)).await.is_err()
                && !self.busy.swap(false, Ordering::Relaxed)
                && !self.is_paused()
            {}
        }
    }
}

fn is_paused(record: &Option<LaneRecord>) -> bool {
    record.as_ref().is_none_or(|record| record.paused_at.is_some())
}
