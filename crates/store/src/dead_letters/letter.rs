//! A job that failed for good, and its key.
//!
//! A letter's ID is its sort key: `<tenant>.<series>.<slot>.<digest>` for a slot, and `<tenant>.<digest>`
//! for anything else. So one query finds a tenant's letters, a series', or those of a range of slots.

use jiff::Timestamp;
use paceline_messages::{CorrelationId, Queue, SeriesName, TenantId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    queue_name,
    state::{Key, Record},
};

/// Where release 0.1.0 kept every tenant's letters.
pub(super) const OLD_PARTITION: &str = "dead";
/// Stands for the tenant of a letter that came from no known queue. No tenant can have this name.
const NOBODY: &str = "UNKNOWN";

/// How much of a body is kept. An item holds 400 KB, and no job is over 64 KiB.
pub const BODY_KEPT: usize = paceline_broker::BODY_KEPT;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    /// The queue that it came from, which also decides whose it is.
    #[serde(flatten, serialize_with = "queue_name::serialize", deserialize_with = "queue_name::optional")]
    pub queue: Option<Queue>,
    /// The series and time that it asked for, if it is a readable slot job of that tenant.
    pub slot: Option<(SeriesName, Timestamp)>,
    pub reason: String,
    pub detail: String,
    pub correlation_id: CorrelationId,
    pub traceparent: Option<String>,
    pub attempts: u32,
    pub published_at: Option<Timestamp>,
    pub died_at: Timestamp,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
    /// The length of the body before it was cut to [`BODY_KEPT`].
    pub size: u64,
    /// When it expires. A letter of release 0.1.0 never does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_until: Option<Timestamp>,
    /// That release hid a discarded slot's letter, and kept it so that the slot would not be fetched again.
    pub discarded: bool,
    /// Whether it is in that release's partition.
    #[serde(skip)]
    pub is_old: bool,
}

impl Record for DeadLetter {
    const VERSION: u32 = 1;
}

impl DeadLetter {
    pub fn tenant(&self) -> Option<&TenantId> {
        self.queue.as_ref()?.tenant()
    }

    /// The same message always gets the same ID, so archiving it twice makes one letter.
    pub fn id(&self) -> String {
        let content = [self.correlation_id.as_str().as_bytes(), &self.body].join(&0);
        let digest = &Uuid::new_v5(&Uuid::NAMESPACE_OID, &content).simple().to_string()[..12];
        match (self.tenant(), &self.slot) {
            (Some(tenant), Some((series, slot))) => {
                format!("{}.{digest}", slot_prefix(tenant, series, *slot))
            }
            _ => format!("{}.{digest}", self.owner()),
        }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.kept_until.is_some_and(|end| end <= now)
    }

    pub(super) fn owner(&self) -> &str {
        self.tenant().map_or(NOBODY, TenantId::as_str)
    }

    pub(super) fn key(&self) -> Key {
        if self.is_old { Key::new(OLD_PARTITION, self.id()) } else { key(self.owner(), self.id()) }
    }

    pub(super) fn in_old_partition(self) -> Self {
        Self { is_old: true, ..self }
    }
}

pub(super) fn key(owner: &str, id: impl Into<String>) -> Key {
    Key::new(format!("dead#{owner}"), id)
}

pub(super) fn slot_prefix(tenant: &TenantId, series: &SeriesName, slot: Timestamp) -> String {
    format!("{tenant}.{series}.{}", slot.strftime("%Y%m%dT%H%M%SZ"))
}
