//! One lane's record: the operator's pause and cancellation, the trial of its credentials, and the audit's markers.

use jiff::Timestamp;
use paceline_messages::{Lane, Priority, TenantId};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Store,
    state::{Conditional, Key, Record},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaneRecord {
    /// Set while an operator has the lane paused.
    pub paused_at: Option<Timestamp>,
    /// Backfill that was published before this is dropped.
    pub cancelled_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    live_marker_ms: i64,
    backfill_marker_ms: i64,
}

/// The latest call that was made only to try the lane's credentials.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// A short digest, which tells that the credentials have changed and not what they are.
    pub credentials: String,
    pub at: Timestamp,
    pub passed: bool,
    /// How many trials of these credentials have failed, and why the last did.
    pub failures: u32,
    pub failure: Option<String>,
}

impl Record for LaneRecord {
    const VERSION: u32 = 1;
}

impl LaneRecord {
    /// Whether the audit marker sent at `sent_at`, or a later one, has come through the queue.
    pub fn has_seen_marker(&self, priority: Priority, sent_at: Timestamp) -> bool {
        sent_at.as_millisecond()
            <= match priority {
                Priority::Live => self.live_marker_ms,
                _ => self.backfill_marker_ms,
            }
    }
}

/// The topic of the hint that a lane's record has changed.
pub fn topic(tenant: &TenantId, lane: &Lane) -> String {
    format!("lane {tenant}.{lane}")
}

fn key(tenant: &TenantId, lane: &Lane) -> Key {
    Key::of_tenant(tenant, format!("lane#{lane}"))
}

impl Store {
    pub async fn lane(&self, tenant: &TenantId, lane: &Lane) -> Result<LaneRecord> {
        Ok(self.get(key(tenant, lane)).await?.unwrap_or_default())
    }

    pub async fn set_paused(&self, tenant: &TenantId, lane: &Lane, paused: bool) -> Result<()> {
        let write = self.write(key(tenant, lane));
        let (write, expression) = match paused {
            true => (write.value(":now", self.now()), "SET #paused_at = if_not_exists(#paused_at, :now)"),
            false => (write, "REMOVE #paused_at"),
        };
        write.update::<LaneRecord>(expression).await.map(drop)
    }

    pub async fn cancel_backfill(&self, tenant: &TenantId, lane: &Lane) -> Result<()> {
        self.write(key(tenant, lane))
            .value(":now", self.now())
            .update::<LaneRecord>("SET #cancelled_at = :now")
            .await
            .map(drop)
    }

    /// Replaces the trial if it is still `old`. Returns whether it was, and the record as it now is.
    pub async fn replace_trial(
        &self,
        tenant: &TenantId,
        lane: &Lane,
        old: Option<&Trial>,
        new: Option<&Trial>,
    ) -> Result<(bool, LaneRecord)> {
        let write = match old {
            Some(old) => self.write(key(tenant, lane)).when("#trial.#at = :at").value(":at", old.at),
            None => self.write(key(tenant, lane)).when("attribute_not_exists(#trial)"),
        };
        let written = match new {
            Some(new) => write.value(":trial", new).update("SET #trial = :trial").await?,
            None => write.update("REMOVE #trial").await?,
        };
        Ok((matches!(written, Conditional::Applied(_)), written.current().unwrap_or_default()))
    }

    pub async fn note_marker(
        &self,
        tenant: &TenantId,
        lane: &Lane,
        priority: Priority,
        sent_at: Timestamp,
    ) -> Result<()> {
        let field = match priority {
            Priority::Live => "#live_marker_ms",
            _ => "#backfill_marker_ms",
        };
        let write =
            self.write(key(tenant, lane)).when(format!("attribute_not_exists({field}) OR {field} < :sent"));
        // Capped, so that a marker dated in the future is not taken for the markers of later rounds.
        let write = write
            .value(":sent", sent_at.min(self.now() + jiff::SignedDuration::from_secs(5)).as_millisecond());
        write.update::<LaneRecord>(&format!("SET {field} = :sent")).await.map(drop)
    }
}
