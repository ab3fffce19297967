//! The ranges that people have asked for, by which `gaps` tells a hole that is queued from one that is not.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{SeriesName, TenantId};
use paceline_store::{
    Result,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::records::Records;

const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Backfill {
    pub from: Timestamp,
    pub to: Timestamp,
    pub requested_at: Timestamp,
}

impl Record for Backfill {
    const VERSION: u32 = 1;
}

impl Records<'_> {
    pub async fn note_backfill(
        self,
        tenant: &TenantId,
        series: &SeriesName,
        backfill: &Backfill,
    ) -> Result<()> {
        let key = Key::of_tenant(tenant, format!("backfill#{series}#{}#{}", backfill.from, backfill.to));
        self.write(key).expiring(backfill.requested_at + KEPT_FOR).put(backfill).await.map(drop)
    }

    pub async fn backfills(self, tenant: &TenantId, series: &SeriesName) -> Result<Vec<Backfill>> {
        self.query(Key::of_tenant(tenant, format!("backfill#{series}#"))).try_collect().await
    }

    pub async fn forget_backfills(self, tenant: &TenantId, series: &SeriesName) -> Result<()> {
        self.delete_all(Key::of_tenant(tenant, format!("backfill#{series}#"))).await.map(drop)
    }
}
