//! How the last search for a tenant's rooms went. What it found is on the rooms' own records.

use jiff::Timestamp;
use paceline_messages::TenantId;
use paceline_store::{Result, state::Record};
use serde::{Deserialize, Serialize};

use super::RoomError;
use crate::records::{Records, key};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Discovery {
    /// Requests from before this time need no search of their own.
    pub requested_at: Timestamp,
    pub began_at: Timestamp,
    pub problem: Option<RoomError>,
}

impl Record for Discovery {
    const VERSION: u32 = 1;
}

impl Records<'_> {
    pub async fn discovery(self, tenant: &TenantId) -> Result<Option<Discovery>> {
        self.get(key(tenant, "discovery")).await
    }

    pub async fn save_discovery(self, tenant: &TenantId, discovery: &Discovery) -> Result<()> {
        self.write(key(tenant, "discovery")).put(discovery).await.map(drop)
    }
}
