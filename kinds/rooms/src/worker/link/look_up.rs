//! Asks Graph about a link's item, in the mailbox that it belongs to.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::Reason;
use paceline_workers::{Context, Outcome};

use super::progress::{Lookup, NOT_FOUND};
use crate::{
    graph::{DateTimeZone, Error, ErrorKind, Event, EventKind, calendar, ids},
    records::links::{Item, Link, LinkError, Meeting},
    worker::{directory::Directory, error::MailboxError, mailbox::Mailbox},
};

/// How far ahead a series' next occurrence is sought: enough for a yearly one.
const HORIZON: Duration = Duration::from_hours(400 * 24);
/// An item that Outlook has yet to upload may be refused as malformed instead of missing, for this long.
const UPLOAD: Duration = Duration::from_mins(15);

pub async fn run(directory: &Directory, link: &Link, context: &Context) -> Lookup {
    let is_new = context.now() < link.requested_at + UPLOAD.min(directory.settings.link_timeout);
    find(directory, link, context).await.unwrap_or_else(|error| judge(error, is_new))
}

async fn find(directory: &Directory, link: &Link, context: &Context) -> Result<Lookup, MailboxError> {
    let mailbox = Mailbox::open(directory, context, &link.item.mailbox).await?;
    let id = match &link.meeting {
        Some(meeting) => meeting.graph_event_id.clone(),
        None => translate(&mailbox, &link.item).await?,
    };
    let event = mailbox.send(&calendar::event(mailbox.name, &id)).await?;
    // An invitee's copy has the same iCalUId, and would let any invitee bring visitors.
    if link.owner.is_some() && event.is_organizer == Some(false) {
        return Ok(Lookup::Failed(LinkError::new(
            "not_organizer",
            "only a meeting's organizer may add visitors",
        )));
    }
    let ical_uid = event.ical_uid.clone().unwrap_or_default();
    let Some(key) = ids::meeting_key(&ical_uid) else {
        return Ok(Lookup::Absent(LinkError::new("no_ical_uid", "the event has no iCalUId yet")));
    };

    let time = |event: &Event, time: &Option<DateTimeZone>| -> Result<Option<Timestamp>, Error> {
        let all_day = event.is_all_day.unwrap_or(false);
        time.as_ref().map(|time| time.instant(all_day, &directory.settings.time_zone)).transpose()
    };
    let occurrence = match event.kind {
        Some(EventKind::Occurrence) => time(&event, &event.start)?,
        Some(EventKind::Exception) => event.original_start.or(time(&event, &event.start)?),
        _ => None,
    };
    let ends = if event.kind == Some(EventKind::SeriesMaster) {
        let ahead = context.now()..context.now() + HORIZON;
        let next = mailbox.send(&calendar::instances(mailbox.name, &event.id, &ahead, 1)).await?.value;
        next.first().map(|next| time(next, &next.end)).transpose()?.flatten()
    } else {
        time(&event, &event.end)?
    };
    let unsent = event.is_draft.unwrap_or(false);
    Ok(Lookup::Found {
        meeting: Meeting { graph_event_id: event.id, ical_uid, key, occurrence },
        ends,
        unsent,
    })
}

/// The ID by which to read the item. Translation needs a permission that many tenants do not grant and
/// some clouds do not have. The REST spelling needs none, and reading by it yields the immutable ID too.
async fn translate(mailbox: &Mailbox<'_>, item: &Item) -> Result<String, MailboxError> {
    if let Some(ews_id) = item.ews_id.as_ref().filter(|_| mailbox.directory.settings.translate_ids) {
        match mailbox.send(&ids::translate(mailbox.name, ews_id)).await {
            Ok(page) => {
                if let Some(id) = page.value.into_iter().find_map(|translation| translation.target_id) {
                    return Ok(id);
                }
            }
            Err(error @ MailboxError::Graph(_)) => {
                tracing::debug!("reading the item by its REST ID: {error}")
            }
            Err(error) => return Err(error),
        }
    }
    Ok(item.rest_id.clone())
}

fn judge(error: MailboxError, is_new: bool) -> Lookup {
    let kind = if let MailboxError::Graph(error) = &error { Some(error.kind) } else { None };
    let detail = error.to_string();
    let (reason, at_least) = match kind {
        Some(ErrorKind::NotFound) => return Lookup::Absent(LinkError::new(NOT_FOUND, detail)),
        Some(ErrorKind::NoMailbox) => return Lookup::Failed(LinkError::new("mailbox_not_found", detail)),
        Some(ErrorKind::Rejected) if is_new => return Lookup::Absent(LinkError::new("rejected", detail)),
        Some(ErrorKind::Rejected) => return Lookup::Failed(LinkError::new("rejected", detail)),
        // One organizer outside the app's scope is no sign of an outage, so the circuit does not hear of it.
        Some(ErrorKind::Forbidden) => return Lookup::Absent(LinkError::new("forbidden", detail)),
        _ => match Outcome::from(error) {
            Outcome::Wait(cause, wait) => (cause.reason, wait),
            _ => (Reason::UpstreamError, Duration::ZERO),
        },
    };
    Lookup::Unavailable { reason, detail, at_least }
}
