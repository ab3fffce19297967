//! What release 0.1.0 kept about a tenant's series: one item with the progress of all, and the ranges asked for.
//!
//! They are read to make a series' first ledger and never written, so that release can still use them.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{SeriesName, TenantId};
use paceline_store::{
    Result,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::{grid::Grid, records::Records};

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
    pub width: Grid,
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

/// A range that someone asked for, in the last week.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requested {
    pub from: Timestamp,
    pub to: Timestamp,
    pub requested_at: Timestamp,
}

impl Record for Requested {
    const VERSION: u32 = 1;
}

impl Records<'_> {
    pub async fn schedule(self, tenant: &TenantId) -> Result<Schedule> {
        Ok(self.get(Key::of_tenant(tenant, "schedule")).await?.unwrap_or_default())
    }

    pub async fn requested(self, tenant: &TenantId, series: &SeriesName) -> Result<Vec<Requested>> {
        self.query(Key::of_tenant(tenant, format!("backfill#{series}#"))).try_collect().await
    }
}
