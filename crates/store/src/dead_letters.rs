//! The archive of jobs that failed for good.
//!
//! A letter's ID is its sort key: `<tenant>.<series>.<slot>.<digest>` for a slot, and `<tenant>.<digest>`
//! for anything else. So one query finds a tenant's letters, a series', or those of a range of slots.

use futures::{Stream, TryStreamExt};
use jiff::Timestamp;
use paceline_messages::{CorrelationId, Queue, SeriesName, SlotRange, TenantId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result, Store, queue_name,
    state::{Key, Record},
};

const PARTITION: &str = "dead";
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
    /// A discarded slot's letter stays, hidden, so that the audit does not bring the slot back.
    pub discarded: bool,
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
            (tenant, _) => format!("{}.{digest}", tenant.map_or(NOBODY, TenantId::as_str)),
        }
    }
}

fn slot_prefix(tenant: &TenantId, series: &SeriesName, slot: Timestamp) -> String {
    format!("{tenant}.{series}.{}", slot.strftime("%Y%m%dT%H%M%SZ"))
}

impl Store {
    pub async fn archive(&self, letter: &DeadLetter) -> Result<()> {
        self.write(Key::new(PARTITION, letter.id())).put(letter).await.map(drop)
    }

    pub async fn dead_letter(&self, id: &str) -> Result<Option<DeadLetter>> {
        if !(1..=1024).contains(&id.len()) {
            return Ok(None);
        }
        Ok(self.get::<DeadLetter>(Key::new(PARTITION, id)).await?.filter(|letter| !letter.discarded))
    }

    /// The letters that are not discarded, of one tenant or of all, in the order of their IDs from `after` on.
    pub fn dead_letters(
        &self,
        tenant: Option<&TenantId>,
        after: Option<&str>,
    ) -> impl Stream<Item = Result<DeadLetter>> + Send + use<> {
        let prefix = tenant.map(|tenant| format!("{tenant}.")).unwrap_or_default();
        let last = format!("{prefix}~");
        // `!` sorts before, and `~` after, every character of an ID.
        let first = format!("{}!", after.unwrap_or_default()).clamp(prefix, last.clone());
        self.query_between(Key::new(PARTITION, first), last)
            .try_filter(|letter: &DeadLetter| std::future::ready(!letter.discarded))
    }

    /// The letters for the slots of `range`, discarded ones included.
    pub async fn dead_slots(
        &self,
        tenant: &TenantId,
        series: &SeriesName,
        range: SlotRange,
    ) -> Result<Vec<DeadLetter>> {
        let [first, last] = [range.start(), range.end()].map(|time| slot_prefix(tenant, series, time));
        self.query_between(Key::new(PARTITION, first), last).try_collect().await
    }

    /// Removes a letter, unless its job has died again since `letter` was read.
    pub async fn remove_dead_letter(&self, letter: &DeadLetter) -> Result<()> {
        let write = self.write(Key::new(PARTITION, letter.id())).when("#died_at = :died_at");
        write.value(":died_at", letter.died_at).delete().await.map(drop)
    }

    pub async fn discard(&self, letter: &DeadLetter) -> Result<()> {
        match letter.slot {
            Some(_) => self.archive(&DeadLetter { discarded: true, ..letter.clone() }).await,
            None => self.remove_dead_letter(letter).await,
        }
    }

    pub async fn delete_dead_letters(&self, tenant: &TenantId) -> Result<u64> {
        self.delete_all(Key::new(PARTITION, format!("{tenant}."))).await
    }
}
