//! Visitor links: who is coming to which meeting.
//!
//! A link belongs to a meeting and not to a room, and no calendar change ever deletes one. It is erased
//! when somebody removes it, or when its retention time is over.

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{CorrelationId, RoomAddress, TenantId};
use paceline_store::{
    Result,
    revise::Revisable,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::records::Records;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub id: Uuid,
    pub item: Item,
    /// The room that the request named. The meeting may have others by now.
    pub room: Option<RoomAddress>,
    pub visitor_id: String,
    pub visitor: Visitor,
    /// The directory's ID for the user who made it, unless a static token did.
    pub owner: Option<String>,
    pub correlation_id: CorrelationId,
    pub requested_at: Timestamp,

    pub status: LinkStatus,
    /// Why the last lookup did not end with a sent meeting.
    #[serde(rename = "hitch")]
    pub error: Option<LinkError>,
    pub meeting: Option<Meeting>,
    /// Unlinked, and kept only until the meeting's open extension no longer lists it.
    #[serde(default)]
    pub removed: bool,
    /// When a worker should next look at it.
    pub due_at: Option<Timestamp>,
    pub keep_until: Timestamp,
}

impl Record for Link {
    const VERSION: u32 = 1;
}

impl Revisable for Link {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.keep_until)
    }
}

/// A calendar item as Outlook named it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Whose calendar it is in. An item's IDs mean nothing in any other.
    pub mailbox: String,
    pub ews_id: Option<String>,
    pub rest_id: String,
}

/// The REST spelling of an EWS ID. Mind that this is the reverse of base64url.
pub fn rest_id(ews_id: &str) -> String {
    ews_id.replace('/', "-").replace('+', "_")
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Visitor {
    pub name: Option<String>,
    pub company: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Pending,
    Linked,
    Failed,
    Expired,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkError {
    /// One word for programs, such as `item_not_found`.
    pub reason: String,
    pub detail: String,
}

impl LinkError {
    pub fn new(reason: &str, detail: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), detail: detail.into() }
    }
}

/// What Graph said about the item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Meeting {
    pub graph_event_id: String,
    pub ical_uid: String,
    /// The normalised iCalUId, which the room's copy shares.
    pub key: String,
    /// The original start of the one occurrence that is meant. `None` means them all.
    pub occurrence: Option<Timestamp>,
}

impl Link {
    /// Whether it still counts, for a copy that was read some time ago.
    pub fn is_live(&self, now: Timestamp) -> bool {
        !self.removed && now < self.keep_until
    }

    /// The same request always gets the same ID, so repeating it adds nothing.
    pub fn id_for(tenant: &TenantId, item: &Item, visitor_id: &str) -> Uuid {
        let name = format!("{tenant}\n{}\n{}\n{visitor_id}", item.mailbox, item.rest_id);
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes())
    }
}

/// Replaced whenever any of a tenant's links changes, so that readers know when a copy is out of date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinksStamp {
    stamp: String,
}

impl Record for LinksStamp {
    const VERSION: u32 = 1;
}

fn key(tenant: &TenantId, id: Uuid) -> Key {
    super::key(tenant, format!("link#{id}"))
}

impl Records<'_> {
    pub async fn link(self, tenant: &TenantId, id: Uuid) -> Result<Option<Link>> {
        self.get(key(tenant, id)).await
    }

    pub async fn links(self, tenant: &TenantId) -> Result<Vec<Link>> {
        self.query(super::key(tenant, "link#")).try_collect().await
    }

    pub async fn links_stamp(self, tenant: &TenantId) -> Result<Option<LinksStamp>> {
        self.get(super::key(tenant, "stamp#links")).await
    }

    /// Creates, changes or deletes a link.
    pub async fn revise_link<T>(
        self,
        tenant: &TenantId,
        id: Uuid,
        mut change: impl FnMut(&mut Option<Link>) -> T,
    ) -> Result<T> {
        let (answer, changed) = self
            .revise(key(tenant, id), |link: &mut Option<Link>| {
                let before = link.clone();
                (change(link), *link != before)
            })
            .await?;
        if changed {
            let stamp = LinksStamp { stamp: self.env.uuid().simple().to_string() };
            self.write(super::key(tenant, "stamp#links")).put(&stamp).await?;
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_ews_id_becomes_a_rest_id_by_the_reverse_of_base64url() {
        assert_eq!(super::rest_id("AA/b+c=="), "AA-b_c==");
    }
}
