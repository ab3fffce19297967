//! How far the scheduler has got with each of a tenant's series.
//!
//! It is one item for the tenant, so a tick costs one write however many series there are, and a
//! series keeps its place when it moves to another upstream. That bounds a tenant to about 2,000 series.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paceline_messages::{SlotWidth, TenantId};
use paceline_store::{
    Result,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::records::Records;

/// A series that leaves the config keeps its entry, and catches up from there if it comes back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// By metric name.
    pub series: BTreeMap<String, Progress>,
    /// The lease token of the scheduler that wrote it.
    pub fence: u64,
}

impl Record for Schedule {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub width: SlotWidth,
    /// Where the series begins.
    pub start: Timestamp,
    /// The watermark: every slot before it has been published and confirmed, or is in the catch-up range.
    pub next: Timestamp,
    /// Slots that were passed over, and have yet to be published as backfill.
    #[serde(rename = "owed", default, skip_serializing_if = "Option::is_none")]
    pub catch_up_range: Option<(Timestamp, Timestamp)>,
    /// The audit has found every slot before this stored, dead or abandoned.
    pub audited: Timestamp,
}

fn key(tenant: &TenantId) -> Key {
    Key::of_tenant(tenant, "schedule")
}

impl Records<'_> {
    pub async fn schedule(self, tenant: &TenantId) -> Result<Schedule> {
        Ok(self.get(key(tenant)).await?.unwrap_or_default())
    }

    /// `false` if a later scheduler has written it.
    pub async fn save_schedule(self, tenant: &TenantId, schedule: &Schedule) -> Result<bool> {
        let write = self.write(key(tenant)).when("attribute_not_exists(#fence) OR #fence <= :fence");
        write.value(":fence", schedule.fence).put(schedule).await
    }
}
