//! `resolve_link`: find out which meeting a visitor link means.
//!
//! The link's record says when it is due, and a job that is not due does nothing. The one job that moves
//! that time on comes back by itself. If it is lost, the scheduler finds the link overdue and sends another.

mod extension;
mod look_up;
mod progress;

use paceline_messages::Reason;
use paceline_store::StoreError;
use paceline_workers::{Cause, Context, Outcome};
use uuid::Uuid;

use self::progress::Finding;
use super::Office;
use crate::records::{
    StoreRecords,
    links::{Link, LinkStatus},
};

pub async fn run(office: &Office, id: Uuid, context: &Context) -> Result<Outcome, StoreError> {
    let (settings, store) = (&office.settings, context.store());
    // The clock of whoever made the link due may be a little ahead, so its own job is always in time.
    let now = context.now().max(context.requested_at());
    let link = context.in_turn(store.records().link(&settings.tenant, id)).await?;
    let Some(link) = link.filter(|link| link.due_at.is_some_and(|due| due <= now)) else {
        return Ok(Outcome::Done("the link needs nothing"));
    };
    if link.removed {
        return remove(office, &link, context).await;
    }

    let finding = look_up::run(office, &link, context).await;
    let advance = store.records().revise_link(&settings.tenant, id, |stored| {
        // Anything else means that it was unlinked or asked for again meanwhile, or that a twin job won.
        let stored = stored.as_mut().filter(|stored| **stored == link)?;
        Some((progress::advance(stored, &finding, settings, context.now()), stored.clone()))
    });
    let Some((wait, link)) = advance.await? else { return Ok(Outcome::Done("the link changed meanwhile")) };

    if settings.write_extension && matches!(finding, Finding::Found { unsent: false, .. }) {
        // Nothing depends on the extension, so the link stands either way.
        if let Err(failure) = extension::write(office, &link, context).await {
            tracing::warn!("could not write the open extension: {failure}");
        }
    }
    let detail = link.hitch.as_ref().map_or("", |hitch| &hitch.detail);
    Ok(match (wait, finding, link.status) {
        (Some(wait), Finding::Hindered { reason, .. }, _) => Outcome::Wait(Cause::new(reason, detail), wait),
        (Some(wait), ..) => Outcome::wait(Reason::NotDue, detail, wait),
        (None, _, LinkStatus::Failed | LinkStatus::Expired) => {
            tracing::warn!(status = ?link.status, "gave up on the link: {detail}");
            Outcome::Done("gave up on the link")
        }
        (None, ..) => Outcome::Done("linked the visitor"),
    })
}

/// Takes an unlinked visitor off the meeting's open extension, and then forgets the link.
async fn remove(office: &Office, link: &Link, context: &Context) -> Result<Outcome, StoreError> {
    let is_sent = matches!(look_up::run(office, link, context).await, Finding::Found { unsent: false, .. });
    if is_sent && let Err(failure) = extension::write(office, link, context).await {
        tracing::warn!("could not take the visitor off the open extension: {failure}");
    }
    let forget = |stored: &mut Option<Link>| drop(stored.take_if(|stored| stored.removed));
    context.store().records().revise_link(&office.settings.tenant, link.id, forget).await?;
    Ok(Outcome::Done("unlinked the visitor"))
}
