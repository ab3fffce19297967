//! Asks Graph about a link's item, in the mailbox that it belongs to.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::Reason;
use paceline_workers::{Context, Outcome};

use super::progress::{Finding, NOT_FOUND};
use crate::{
    graph::{DateTimeZone, Error, ErrorKind, Event, EventKind, calendar, ids},
    records::links::{Hitch, Item, Link, Meeting},
    worker::{Office, failure::Failure, mailbox::Mailbox},
};

/// How far ahead a series' next occurrence is sought: enough for a yearly one.
const HORIZON: Duration = Duration::from_hours(400 * 24);
/// An item that Outlook has yet to upload may be refused as malformed instead of missing, for this long.
const UPLOAD: Duration = Duration::from_mins(15);

pub async fn run(office: &Office, link: &Link, context: &Context) -> Finding {
    let is_new = context.now() < link.requested_at + UPLOAD.min(office.settings.link_timeout);
    find(office, link, context).await.unwrap_or_else(|failure| judge(failure, is_new))
}

async fn find(office: &Office, link: &Link, context: &Context) -> Result<Finding, Failure> {
    let mailbox = Mailbox::open(office, context, &link.item.mailbox).await?;
    let id = match &link.meeting {
        Some(meeting) => meeting.graph_event_id.clone(),
        None => translate(&mailbox, &link.item).await?,
    };
    let event = mailbox.send(&calendar::event(mailbox.name, &id)).await?;
    // An invitee's copy has the same iCalUId, and would let any invitee bring visitors.
    if link.owner.is_some() && event.is_organizer == Some(false) {
        return Ok(Finding::Hopeless(Hitch::new(
            "not_organizer",
            "only a meeting's organizer may add visitors",
        )));
    }
    let ical_uid = event.ical_uid.clone().unwrap_or_default();
    let Some(key) = ids::meeting_key(&ical_uid) else {
        return Ok(Finding::Absent(Hitch::new("no_ical_uid", "the event has no iCalUId yet")));
    };

    let time = |event: &Event, time: &Option<DateTimeZone>| -> Result<Option<Timestamp>, Error> {
        let all_day = event.is_all_day.unwrap_or(false);
        time.as_ref().map(|time| time.instant(all_day, &office.settings.time_zone)).transpose()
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
    Ok(Finding::Found {
        meeting: Meeting { graph_event_id: event.id, ical_uid, key, occurrence },
        ends,
        unsent,
    })
}

/// The ID by which to read the item. Translation needs a permission that many tenants do not grant and
/// some clouds do not have. The REST spelling needs none, and reading by it yields the immutable ID too.
async fn translate(mailbox: &Mailbox<'_>, item: &Item) -> Result<String, Failure> {
    if let Some(ews_id) = item.ews_id.as_ref().filter(|_| mailbox.office.settings.translate_ids) {
        match mailbox.send(&ids::translate(mailbox.name, ews_id)).await {
            Ok(page) => {
                if let Some(id) = page.value.into_iter().find_map(|translation| translation.target_id) {
                    return Ok(id);
                }
            }
            Err(failure @ Failure::Graph(_)) => tracing::debug!("reading the item by its REST ID: {failure}"),
            Err(failure) => return Err(failure),
        }
    }
    Ok(item.rest_id.clone())
}

fn judge(failure: Failure, is_new: bool) -> Finding {
    let kind = if let Failure::Graph(error) = &failure { Some(error.kind) } else { None };
    let detail = failure.to_string();
    let (reason, at_least) = match kind {
        Some(ErrorKind::NotFound) => return Finding::Absent(Hitch::new(NOT_FOUND, detail)),
        Some(ErrorKind::NoMailbox) => return Finding::Hopeless(Hitch::new("mailbox_not_found", detail)),
        Some(ErrorKind::Rejected) if is_new => return Finding::Absent(Hitch::new("rejected", detail)),
        Some(ErrorKind::Rejected) => return Finding::Hopeless(Hitch::new("rejected", detail)),
        // One organizer outside the app's scope is no sign of an outage, so the circuit does not hear of it.
        Some(ErrorKind::Forbidden) => return Finding::Absent(Hitch::new("forbidden", detail)),
        _ => match Outcome::from(failure) {
            Outcome::Wait(cause, wait) => (cause.reason, wait),
            _ => (Reason::UpstreamError, Duration::ZERO),
        },
    };
    Finding::Hindered { reason, detail, at_least }
}
