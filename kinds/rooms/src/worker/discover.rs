//! `discover_rooms`: list the directory's rooms, and mark on each room's record whether it is among them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use paceline_messages::RoomAddress;
use paceline_store::StoreError;
use paceline_workers::{Context, Outcome};

use super::{directory::Directory, error::MailboxError, mailbox::Mailbox, paging::PageGuard};
use crate::{
    graph::{Request, places},
    records::{StoreRecords, rooms::Discovery},
};

const WRITES_AT_ONCE: usize = 8;

pub async fn run(directory: &Directory, context: &Context) -> Result<Outcome, StoreError> {
    let (store, tenant) = (context.store(), &directory.settings.tenant);
    if !directory.settings.rooms.are_discovered() {
        return Ok(Outcome::Done("the tenant's rooms are listed in the config"));
    }
    // A failed search counts too, if it was a later job's: that job is still trying.
    let last = store.records().discovery(tenant).await?;
    if last.is_some_and(|last| last.requested_at > context.requested_at()) {
        return Ok(Outcome::Done("merged into a later search"));
    }

    let (requested_at, began_at) = (context.requested_at(), context.now());
    let found = match list(directory, context).await {
        Ok(found) => found,
        Err(error) => {
            if let Some(problem) = error.room_error() {
                store
                    .records()
                    .save_discovery(tenant, &Discovery { requested_at, began_at, problem: Some(problem) })
                    .await?;
            }
            return Ok(error.into());
        }
    };
    let known = store
        .records()
        .rooms(tenant)
        .await?
        .into_iter()
        .filter_map(|room| Some((room.address, room.listed_as?)));
    let known: BTreeMap<_, _> = known.collect();
    let changed = found.keys().chain(known.keys()).filter(|room| found.get(*room) != known.get(*room));
    let changed: Vec<_> = changed.cloned().collect();
    let mark = |room: RoomAddress| {
        let name = found.get(&room).cloned();
        async move {
            match store
                .records()
                .revise_room(tenant, &room, |record| record.listed_as.clone_from(&name))
                .await
            {
                // The listing has reported it, and it must not keep the other rooms from being found.
                Err(StoreError::Format(_)) => Ok(()),
                result => result,
            }
        }
    };
    stream::iter(changed).map(mark).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    // This comes last, since it is what tells the scheduler to look at the rooms again.
    store
        .records()
        .save_discovery(tenant, &Discovery { requested_at: began_at, began_at, problem: None })
        .await?;
    tracing::info!(rooms = found.len(), "listed the directory's rooms");
    Ok(Outcome::Done("discovered the rooms"))
}

/// Each room's address and name.
async fn list(
    directory: &Directory,
    context: &Context,
) -> Result<BTreeMap<RoomAddress, String>, MailboxError> {
    let service = Mailbox::open(directory, context, "the room directory").await?;
    let (mut places, mut guard) = (Vec::new(), PageGuard::new(directory.settings.max_pages));
    let mut request = places::rooms(0);
    loop {
        let page = service.send(&request).await?;
        if page.value.is_empty() && page.next_link.is_none() {
            break;
        }
        guard.admit(&page.value)?;
        places.extend(page.value);
        request = page.next_link.map_or_else(|| places::rooms(places.len()), |link| Request::follow(&link));
    }
    let rooms = places.into_iter().filter_map(|place| {
        let address: RoomAddress = place.email_address?.parse().ok()?;
        let name = place.display_name.unwrap_or_else(|| address.to_string());
        Some((address, name))
    });
    Ok(rooms.collect())
}
