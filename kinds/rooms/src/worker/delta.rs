//! One delta round against Graph: its pages, and the follow-up reads that they call for.

use std::ops::Range;

use jiff::Timestamp;

use super::{
    error::MailboxError,
    mailbox::Mailbox,
    round::{Reading, Round},
};
use crate::{
    graph::{Error, ErrorKind, Event, EventKind, Page, Request, calendar},
    records::bookings::Booking,
};

/// An answer can raise another question: a partial update turns out to be a master, whose instances
/// turn out to be stubs. Nothing sound goes deeper than this.
const MOST_FOLLOW_UPS: usize = 5;

pub struct Changes {
    pub items: Vec<Event>,
    /// Where the next round starts.
    pub delta_link: String,
}

pub async fn read(mailbox: &Mailbox<'_>, first: &Request<Page<Event>>) -> Result<Changes, MailboxError> {
    let last = mailbox.rest(mailbox.send(first).await?).await?;
    let delta_link = last.delta_link.ok_or_else(|| Error::unreadable("the last page has no delta link"))?;
    mailbox.directory.client.check_link(&delta_link)?;
    Ok(Changes { items: last.value, delta_link })
}

/// The bookings that result from applying `items` to `stored`.
pub async fn merge(
    mailbox: &Mailbox<'_>,
    stored: &[Booking],
    items: Vec<Event>,
    window: &Range<Timestamp>,
    reading: &Reading,
) -> Result<Vec<Booking>, MailboxError> {
    let mut round = Round::new(stored.iter().cloned());
    items.into_iter().for_each(|item| round.apply(item));
    for _ in 0..MOST_FOLLOW_UPS {
        let listed = list_series(mailbox, &mut round, window).await?;
        let fetched = fetch_events(mailbox, &mut round).await?;
        if listed + fetched == 0 {
            return Ok(round.finish(reading)?);
        }
    }
    Err(Error::unreadable("its events go on referring to others").into())
}

async fn list_series(
    mailbox: &Mailbox<'_>,
    round: &mut Round,
    window: &Range<Timestamp>,
) -> Result<usize, MailboxError> {
    let (masters, per_page) = (round.series_to_list(), mailbox.directory.settings.page_size);
    let requests =
        Vec::from_iter(masters.iter().map(|id| calendar::instances(mailbox.name, id, window, per_page)));
    for (master, result) in masters.iter().zip(mailbox.send_all(&requests).await?) {
        match result {
            // It has been deleted, or has stopped recurring, since the round began. The next will say so.
            Err(Error { kind: ErrorKind::NotFound, .. }) => {}
            Err(refusal @ Error { kind: ErrorKind::Rejected, .. }) => {
                if recurs(mailbox, master).await? {
                    return Err(Error::unreadable(format_args!("a series was not listed: {refusal}")).into());
                }
            }
            page => round.listed(master, mailbox.rest(page?).await?.value),
        }
    }
    Ok(masters.len())
}

async fn recurs(mailbox: &Mailbox<'_>, id: &str) -> Result<bool, MailboxError> {
    match mailbox.send(&calendar::event(mailbox.name, id)).await {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(false),
        event => Ok(event?.kind == Some(EventKind::SeriesMaster)),
    }
}

async fn fetch_events(mailbox: &Mailbox<'_>, round: &mut Round) -> Result<usize, MailboxError> {
    let ids = round.events_to_fetch();
    let requests = Vec::from_iter(ids.iter().map(|id| calendar::event(mailbox.name, id)));
    for (id, result) in ids.iter().zip(mailbox.send_all(&requests).await?) {
        match result {
            Err(Error { kind: ErrorKind::NotFound, .. }) => round.fetched(id, None),
            event => round.fetched(id, Some(event?)),
        }
    }
    Ok(ids.len())
}
