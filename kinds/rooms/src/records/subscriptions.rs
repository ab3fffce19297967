//! Each room's subscription to Graph's change notifications.

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{RoomAddress, TenantId};
use paceline_store::{
    Result,
    revise::Revisable,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::rooms::RoomError;
use crate::records::Records;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub room: RoomAddress,
    /// What Graph sends back with each notification: `<tenant>.<room's hash>.<secret>`. It both leads
    /// to this record and proves who is calling, in the 128 characters that Graph allows.
    pub client_state: String,
    /// What Graph has granted.
    pub grant: Option<Grant>,
    /// When it is next to be created or renewed.
    pub due_at: Timestamp,
    pub problem: Option<RoomError>,
    /// Where notifications were to go at the last try. `None` if the try was to end them.
    tried_url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub notification_url: String,
    pub expires_at: Timestamp,
}

impl Record for Subscription {
    const VERSION: u32 = 1;
}

impl Revisable for Subscription {}

impl Subscription {
    /// One that is yet to be asked for.
    pub fn new(tenant: &TenantId, room: RoomAddress, due_at: Timestamp, secret: Uuid) -> Self {
        let client_state = format!("{tenant}.{:.30}.{}", hash(&room), secret.simple());
        Self { room, client_state, grant: None, due_at, problem: None, tried_url: None }
    }

    /// Whether it needs a worker, given where notifications should now go, if anywhere.
    pub fn is_due(&self, url: Option<&str>, now: Timestamp) -> bool {
        self.due_at <= now || self.tried_url.as_deref() != url
    }

    /// Notes that a worker is handling it, so that no other does before `until`.
    pub fn put_off(&mut self, url: Option<&str>, until: Timestamp) {
        (self.tried_url, self.due_at) = (url.map(str::to_owned), until);
    }
}

fn hash(room: &RoomAddress) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, room.as_str().as_bytes()).simple().to_string()
}

fn key(tenant: &TenantId, hash: &str) -> Key {
    super::key(tenant, format!("subscription#{hash:.30}"))
}

/// The tenant that a `clientState` claims to be of.
pub fn tenant_of(client_state: &str) -> Option<TenantId> {
    client_state.split_once('.')?.0.parse().ok()
}

impl Records<'_> {
    pub async fn subscriptions(self, tenant: &TenantId) -> Result<Vec<Subscription>> {
        self.query(key(tenant, "")).try_collect().await
    }

    /// The subscription that a `clientState` claims to be of. Its secret is the caller's to check.
    pub async fn subscription_named_by(
        self,
        tenant: &TenantId,
        client_state: &str,
    ) -> Result<Option<Subscription>> {
        self.get(key(tenant, client_state.split('.').nth(1).unwrap_or_default())).await
    }

    /// Creates, changes or deletes a room's subscription.
    pub async fn revise_subscription<T>(
        self,
        tenant: &TenantId,
        room: &RoomAddress,
        change: impl FnMut(&mut Option<Subscription>) -> T,
    ) -> Result<T> {
        self.revise(key(tenant, &hash(room)), change).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_state_fits_graphs_limit_whatever_the_names() {
        let tenant: TenantId = "t".repeat(64).parse().unwrap();
        let room = format!("{}@acme.example", "r".repeat(200)).parse().unwrap();
        let state = Subscription::new(&tenant, room, Timestamp::UNIX_EPOCH, Uuid::max()).client_state;
        assert_eq!((state.len(), tenant_of(&state)), (128, Some(tenant)));
    }
}
