//! One lane in one process: what its queues share, and the record by which operators steer it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use paceline_broker::hinted;
use paceline_messages::{self as messages, Reason, TenantId};
use paceline_service::Fleet;
use paceline_store::{
    Store,
    lanes::{self, LaneRecord},
};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::{Outcome, pacing::Pacer};

/// How often the record is reread, in case a hint was lost, while the lane is busy or paused.
const REREAD: Duration = Duration::from_secs(3);

pub struct Lane {
    pub fleet: Fleet,
    /// The store, for requests that only keep a copy of a record fresh.
    pub upkeep: Store,
    /// The prefetch that the process's lanes share.
    pub prefetch: Arc<Semaphore>,
    pub tenant: TenantId,
    pub name: messages::Lane,
    pub max_attempts: u32,
    pub pacer: Arc<Pacer>,
    /// `None` while it cannot be read, so that a replica makes no call on a lane that may be paused.
    pub record: watch::Sender<Option<LaneRecord>>,

    /// Notified by each job whose call succeeded.
    pub succeeded: Notify,
    /// Set by each delivery.
    pub busy: AtomicBool,
    pub stop: CancellationToken,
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

    pub async fn follow_record(&self) {
        let fleet = &self.fleet;
        let (mut hints, topic) = (fleet.broker.hints(), lanes::topic(&self.tenant, &self.name));
        let mut unlisted = fleet.config.current().tenants.get(&self.tenant).cloned();
        loop {
            if let Some(tenant) = &unlisted
                && self.upkeep.take_inventory(tenant).await.is_ok()
            {
                unlisted = None;
            }

            // The heartbeat reports a store that is down, so it is enough here to try again.
            let Ok(record) = self.upkeep.lane(&self.tenant, &self.name).await else {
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
