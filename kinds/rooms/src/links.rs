//! Stores and removes visitor links. Finding the meeting is left to a worker.

use std::time::Duration;

use jiff::Timestamp;
use paceline_broker::Message;
use paceline_messages::{CorrelationId, Job, ResolveLink, RoomAddress, TenantId, correlation};
use paceline_producer::{Error, Result};
use paceline_service::Fleet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    config::{Graph, queue},
    records::{
        StoreRecords,
        links::{self, Item, Link, LinkStatus, rest_id},
    },
    roster::Member,
};

const ITEM_ID_CHARS: usize = 1024;
const VISITOR_ID_CHARS: usize = 128;
const NAME_CHARS: usize = 256;
/// How long an unlinked visitor's ID is kept so that it can be taken off the open extension.
const TOMBSTONE: Duration = Duration::from_hours(1);

/// It needs `visitorId` and one of the item IDs.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkRequest {
    /// Not needed if the token is for one tenant.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    /// With no organizer, the item is sought in this room's calendar.
    #[schema(value_type = Option<String>)]
    pub room: Option<RoomAddress>,
    pub ews_item_id: Option<String>,
    pub rest_item_id: Option<String>,
    pub visitor_id: String,
    /// Whose calendar the item is in. A user's token supplies it, unless the user is this one's delegate.
    #[schema(value_type = Option<String>)]
    pub organizer: Option<RoomAddress>,
    pub visitor: Option<Visitor>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Visitor {
    pub name: Option<String>,
    pub company: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = LinkStatus)]
pub enum Status {
    Pending,
    Linked,
    Failed,
    Expired,
}

impl From<LinkStatus> for Status {
    fn from(status: LinkStatus) -> Self {
        match status {
            LinkStatus::Pending => Self::Pending,
            LinkStatus::Linked => Self::Linked,
            LinkStatus::Failed => Self::Failed,
            LinkStatus::Expired => Self::Expired,
        }
    }
}

/// A signed-in user, who may link only in a mailbox that is theirs to use.
pub struct Owner<'a> {
    pub id: &'a str,
    pub mailbox: &'a str,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LinkView {
    #[schema(value_type = String)]
    pub link_id: Uuid,
    pub status: Status,
    /// One word, such as `item_not_found`, for what stands or stood in the way.
    pub reason: Option<String>,
    pub detail: Option<String>,
    #[schema(value_type = String)]
    pub tenant: TenantId,
    #[schema(value_type = Option<String>)]
    pub room: Option<RoomAddress>,
    /// The mailbox that the item is sought in.
    pub organizer: String,
    pub visitor_id: String,
    pub visitor: Visitor,
    pub graph_event_id: Option<String>,
    pub ical_uid: Option<String>,
    /// The original start of the one occurrence that is meant, if it is not the whole meeting.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub occurrence: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Timestamp,
    /// The correlation ID of the request that made it.
    #[schema(value_type = String)]
    pub requested_as: CorrelationId,
    /// When it will be erased, unless its meeting is put off.
    #[schema(value_type = String, format = DateTime)]
    pub kept_until: Timestamp,
}

impl LinkView {
    pub fn new(tenant: &TenantId, link: Link) -> Self {
        let (reason, detail) = link.error.map(|error| (error.reason, error.detail)).unzip();
        let occurrence = link.meeting.as_ref().and_then(|meeting| meeting.occurrence);
        let (graph_event_id, ical_uid) =
            link.meeting.map(|meeting| (meeting.graph_event_id, meeting.ical_uid)).unzip();
        Self {
            link_id: link.id,
            status: link.status.into(),
            reason,
            detail,
            tenant: tenant.clone(),
            room: link.room,
            organizer: link.item.mailbox,
            visitor_id: link.visitor_id,
            visitor: Visitor { name: link.visitor.name, company: link.visitor.company },
            graph_event_id,
            ical_uid,
            occurrence,
            requested_at: link.requested_at,
            requested_as: link.correlation_id,
            kept_until: link.keep_until,
        }
    }
}

/// Stores the request. Repeating it updates the visitor's details and has the item looked up again.
pub async fn link(
    fleet: &Fleet,
    graph: &Graph,
    request: LinkRequest,
    owner: Option<Owner<'_>>,
) -> Result<Link> {
    let (tenant, now) = (&graph.tenant, fleet.store.now());
    let (ews_id, rest_id) = item_ids(request.ews_item_id.as_deref(), request.rest_item_id.as_deref())?;
    let visitor_id = text("visitorId", Some(&request.visitor_id), VISITOR_ID_CHARS)?
        .ok_or_else(|| Error::Invalid("visitorId must not be empty".into()))?;
    let visitor = request.visitor.as_ref().map(|visitor| {
        let name = text("visitor.name", visitor.name.as_deref(), NAME_CHARS)?;
        Result::<_>::Ok(links::Visitor {
            name,
            company: text("visitor.company", visitor.company.as_deref(), NAME_CHARS)?,
        })
    });
    let visitor = visitor.transpose()?;
    let mailbox = match (&owner, &request.organizer) {
        (Some(owner), _) => owner.mailbox.to_owned(),
        (None, Some(organizer)) => organizer.to_string(),
        (None, None) => room_mailbox(fleet, graph, request.room.as_ref()).await?,
    };

    let item = Item { mailbox, ews_id, rest_id };
    let asked = Link {
        id: Link::id_for(tenant, &item, &visitor_id),
        item,
        room: request.room,
        visitor_id,
        visitor: visitor.clone().unwrap_or_default(),
        owner: owner.map(|owner| owner.id.to_owned()),
        correlation_id: fleet.env.correlation_id(),
        requested_at: now,
        status: LinkStatus::Pending,
        error: None,
        meeting: None,
        removed: false,
        due_at: Some(now),
        keep_until: now + graph.link_timeout + graph.visitor_retention,
    };
    let upsert = fleet.store.records().revise_link(tenant, asked.id, |stored| {
        let mut link = asked.clone();
        if let Some(old) = stored.take().filter(|old| !old.removed) {
            link.visitor = visitor.clone().unwrap_or(old.visitor);
            link.room = link.room.or(old.room);
            // The visitor stays on the board while the item is looked up again.
            if old.status == LinkStatus::Linked {
                (link.status, link.meeting, link.keep_until) = (old.status, old.meeting, old.keep_until);
            }
        }
        stored.insert(link).clone()
    });
    let link = upsert.await?;
    announce(fleet, tenant, link.id, "link a visitor");
    Ok(link)
}

/// Takes the visitor off the meeting, and erases their details at once.
pub async fn unlink(fleet: &Fleet, graph: &Graph, id: Uuid) -> Result<()> {
    let now = fleet.store.now();
    let remove = fleet.store.records().revise_link(&graph.tenant, id, |stored| {
        *stored =
            stored.take().filter(|link| graph.write_extension && link.meeting.is_some()).map(|link| Link {
                removed: true,
                visitor: Default::default(),
                due_at: Some(now),
                keep_until: now + TOMBSTONE,
                ..link
            });
    });
    remove.await?;
    announce(fleet, &graph.tenant, id, "unlink a visitor");
    Ok(())
}

/// The stored link is enough for the work to get done. Its job only saves time, so the caller need
/// not wait for the broker: if the job is never sent, the scheduler finds the link overdue.
fn announce(fleet: &Fleet, tenant: &TenantId, id: Uuid, what: &str) {
    let job = Job::ResolveLink(ResolveLink::new(tenant.clone(), id));
    tracing::info!(%tenant, link = %id, "asked to {what}");
    fleet.journal.record("request", Some(tenant), &job, what);
    let mut headers = fleet.env.job_headers();
    headers.traced = true;
    let (broker, queue) = (fleet.broker.clone(), queue(tenant));
    fleet.env.spawn(correlation::scope(fleet.env.correlation_id(), async move {
        if let Err(error) = broker.publish(&queue, &[Message::new(&job, headers)]).await {
            tracing::warn!(%error, link = %id, "the link is left to the scheduler");
        }
    }));
}

async fn room_mailbox(fleet: &Fleet, graph: &Graph, room: Option<&RoomAddress>) -> Result<String> {
    let tenant = &graph.tenant;
    let room = room.ok_or_else(|| {
        Error::Invalid("give organizer or room, to say whose calendar the item is in".into())
    })?;
    let member = Member::new(graph, room, fleet.store.records().room(tenant, room).await?);
    let member = member.ok_or_else(|| Error::Invalid(format!("tenant {tenant} has no room {room}")))?;
    Ok(member.settings.mailbox().to_owned())
}

/// The item's EWS ID, if it was given, and its REST ID, which can be derived from that.
pub fn item_ids(ews: Option<&str>, rest: Option<&str>) -> Result<(Option<String>, String)> {
    let read = |name, id: Option<&str>| match text(name, id, ITEM_ID_CHARS)? {
        // It becomes one segment of a URL, where even an escaped ".." would mean the folder above.
        Some(id) if id.bytes().all(|b| b == b'.') || !id.bytes().all(|b| b.is_ascii_graphic()) => {
            Err(Error::Invalid(format!("{name} is not an Outlook item ID")))
        }
        id => Ok(id),
    };
    let (ews, rest) = (read("ewsItemId", ews)?, read("restItemId", rest)?);
    let rest = rest.or_else(|| ews.as_deref().map(rest_id));
    Ok((ews, rest.ok_or_else(|| Error::Invalid("give ewsItemId or restItemId".into()))?))
}

/// Trimmed text, or `None` if there is none.
fn text(name: &str, given: Option<&str>, most_chars: usize) -> Result<Option<String>> {
    match given.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > most_chars || text.contains(char::is_control) => {
            Err(Error::Invalid(format!("{name} must be one line of at most {most_chars} characters")))
        }
        text => Ok(text.map(str::to_owned)),
    }
}
