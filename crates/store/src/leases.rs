//! Leases: at most one holder at a time, each with a higher fencing token than the one before.
//!
//! A holder can freeze and wake after its lease has run out. So whatever it writes must be conditional
//! on its token being the highest that the written record has seen.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result, Store,
    state::{Key, Record},
};

#[derive(Debug, Clone)]
pub struct Lease {
    key: Key,
    holder: Uuid,
    /// Rises with each new holder.
    pub token: u64,
    pub until: Timestamp,
}

/// It has no TTL, because the token must never start again from zero.
#[derive(Serialize, Deserialize)]
pub struct LeaseRecord {
    holder: String,
    token: u64,
    until_ms: i64,
}

impl Record for LeaseRecord {
    const VERSION: u32 = 1;
}

/// The service that competes for the scheduler's lease.
pub const SCHEDULER: &str = "paceline-scheduler";

/// The lease of the active scheduler.
pub fn scheduler() -> Key {
    Key::new("fleet", "lease#scheduler")
}

impl Store {
    /// Takes the lease for `term`, unless someone holds it.
    pub async fn acquire_lease(&self, key: Key, term: Duration) -> Result<Option<Lease>> {
        let (holder, now) = (self.env.uuid(), self.now());
        let write = self
            .write(key.clone())
            .when("attribute_not_exists(#holder) OR #until_ms < :now")
            .value(":now", now.as_millisecond())
            .value(":holder", holder.to_string())
            .value(":until", (now + term).as_millisecond())
            .value(":one", 1);
        let record = write
            .update::<LeaseRecord>("SET #holder = :holder, #until_ms = :until ADD #token :one")
            .await?
            .current();
        // The holder decides, not the condition: a retried request can fail against its own first try.
        let ours = record.filter(|record| record.holder == holder.to_string());
        Ok(ours.map(|record| Lease { key, holder, token: record.token, until: now + term }))
    }

    /// Extends the lease to `term` from now. `false` if someone else has taken it.
    pub async fn renew_lease(&self, lease: &mut Lease, term: Duration) -> Result<bool> {
        let until = self.now() + term;
        let renewed = self.end_lease_at(lease, until).await?;
        if renewed {
            lease.until = until;
        }
        Ok(renewed)
    }

    pub async fn release_lease(&self, lease: Lease) -> Result<()> {
        self.end_lease_at(&lease, Timestamp::UNIX_EPOCH).await.map(drop)
    }

    pub async fn is_leased(&self, key: Key) -> Result<bool> {
        Ok(self
            .get::<LeaseRecord>(key)
            .await?
            .is_some_and(|record| record.until_ms >= self.now().as_millisecond()))
    }

    async fn end_lease_at(&self, lease: &Lease, until: Timestamp) -> Result<bool> {
        let write = self
            .write(lease.key.clone())
            .when("#holder = :holder")
            .value(":holder", lease.holder.to_string());
        let written = write
            .value(":until", until.as_millisecond())
            .update::<LeaseRecord>("SET #until_ms = :until")
            .await?;
        Ok(written.applied().is_some())
    }
}
