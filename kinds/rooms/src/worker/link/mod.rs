//! `resolve_link`: find out which meeting a visitor link means.
//!
//! The link's record says when it is due, and a job that is not due does nothing. The one job that moves
//! that time on comes back by itself. If it is lost, the scheduler finds the link overdue and sends another.

mod extension;
mod look_up;
mod progress;

use paceline_messages::Reason;
use paceline_store::StoreError;
use paceline_workers::{Context, JobError, Outcome};
use uuid::Uuid;

use self::progress::Lookup;
use super::directory::Directory;
use crate::records::{
    StoreRecords,
    links::{Link, LinkStatus},
};

pub async fn run(directory: &Directory, id: Uuid, context: &Context) -> Result<Outcome, StoreError> {
    let (settings, store) = (&directory.settings, context.store());
    // The clock of whoever made the link due may be a little ahead, so its own job is always in time.
    let now = context.now().max(context.requested_at());
    let link = store.records().link(&settings.tenant, id).await?;
    let Some(link) = link.filter(|link| link.due_at.is_some_and(|due| due <= now)) else {
        return Ok(Outcome::Done("the link needs nothing"));
    };
    if link.removed {
        return remove(directory, &link, context).await;
    }

    let lookup = look_up::run(directory, &link, context).await;
    let advance = store.records().revise_link(&settings.tenant, id, |stored| {
        // Anything else means that it was unlinked or asked for again meanwhile, or that a duplicate won.
        let stored = stored.as_mut().filter(|stored| **stored == link)?;
        Some((progress::advance(stored, &lookup, settings, context.now()), stored.clone()))
    });
    let Some((wait, link)) = advance.await? else { return Ok(Outcome::Done("the link changed meanwhile")) };

    if settings.write_extension && matches!(lookup, Lookup::Found { unsent: false, .. }) {
        // Nothing depends on the extension, so the link stands either way.
        if let Err(error) = extension::write(directory, &link, context).await {
            tracing::warn!("could not write the open extension: {error}");
        }
    }
    let detail = link.error.as_ref().map_or("", |error| &error.detail);
    Ok(match (wait, lookup, link.status) {
        (Some(wait), Lookup::Unavailable { reason, .. }, _) => {
            Outcome::Wait(JobError::new(reason, detail), wait)
        }
        (Some(wait), ..) => Outcome::wait(Reason::NotDue, detail, wait),
        (None, _, LinkStatus::Failed | LinkStatus::Expired) => {
            tracing::warn!(status = ?link.status, "gave up on the link: {detail}");
            Outcome::Done("gave up on the link")
        }
        (None, ..) => Outcome::Done("linked the visitor"),
    })
}

/// Takes an unlinked visitor off the meeting's open extension, and then forgets the link.
async fn remove(directory: &Directory, link: &Link, context: &Context) -> Result<Outcome, StoreError> {
    let is_sent = matches!(look_up::run(directory, link, context).await, Lookup::Found { unsent: false, .. });
    if is_sent && let Err(error) = extension::write(directory, link, context).await {
        tracing::warn!("could not take the visitor off the open extension: {error}");
    }
    let forget = |stored: &mut Option<Link>| drop(stored.take_if(|stored| stored.removed));
    context.store().records().revise_link(&directory.settings.tenant, link.id, forget).await?;
    Ok(Outcome::Done("unlinked the visitor"))
}
