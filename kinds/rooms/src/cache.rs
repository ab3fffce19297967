//! Keeps what boards read again and again. Every read still asks the store whether its copy is current.

use std::{collections::HashMap, sync::Arc, time::Duration};

use paceline_messages::{RoomAddress, TenantId};
use paceline_store::{Result, Store};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::records::{
    StoreRecords,
    bookings::Booking,
    links::{Link, LinksStamp},
    rooms::Room,
};

/// A process can die between changing a link and replacing the stamp, so no copy is trusted for ever.
const LINKS_TRUSTED: Duration = Duration::from_secs(30);
const CALENDAR_KEPT_UNUSED: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Cache {
    calendars: Mutex<HashMap<(TenantId, RoomAddress), Calendar>>,
    links: Mutex<HashMap<TenantId, Links>>,
}

struct Calendar {
    version: u64,
    used_at: Instant,
    bookings: Arc<[Booking]>,
}

struct Links {
    stamp: Option<LinksStamp>,
    read_at: Instant,
    links: Arc<[Link]>,
}

impl Cache {
    /// The bookings that `room` points to. A snapshot never changes, so it is read only once.
    pub async fn bookings(
        &self,
        store: &Store,
        tenant: &TenantId,
        room: &Room,
    ) -> Result<Option<Arc<[Booking]>>> {
        let Some(synced) = &room.synced else { return Ok(None) };
        let (key, version) = ((tenant.clone(), room.address.clone()), synced.snapshot.version);
        if let Some(kept) = self.calendars.lock().get_mut(&key).filter(|kept| kept.version == version) {
            kept.used_at = Instant::now();
            return Ok(Some(kept.bookings.clone()));
        }
        let bookings =
            store.records().bookings(tenant, &room.address, &synced.snapshot).await?.map(Arc::<[_]>::from);
        if let Some(bookings) = bookings.clone() {
            self.calendars.lock().insert(key, Calendar { version, used_at: Instant::now(), bookings });
        }
        Ok(bookings)
    }

    /// All of a tenant's links. Some may have passed their `keep_until` since they were read.
    pub async fn links(&self, store: &Store, tenant: &TenantId) -> Result<Arc<[Link]>> {
        // The stamp is read first, so a change during the query leaves the copy marked as old.
        let stamp = store.records().links_stamp(tenant).await?;
        let is_current = |kept: &&Links| kept.stamp == stamp && kept.read_at.elapsed() < LINKS_TRUSTED;
        if let Some(kept) = self.links.lock().get(tenant).filter(is_current) {
            return Ok(kept.links.clone());
        }
        let read_at = Instant::now();
        let links: Arc<[_]> = store.records().links(tenant).await?.into();
        self.links.lock().insert(tenant.clone(), Links { stamp, read_at, links: links.clone() });
        Ok(links)
    }

    /// Runs for ever, so that no bookings or visitors' names linger for a room or tenant that has gone.
    pub async fn evict_periodically(&self) {
        loop {
            tokio::time::sleep(LINKS_TRUSTED).await;
            self.evict(Instant::now());
        }
    }

    fn evict(&self, now: Instant) {
        self.calendars.lock().retain(|_, kept| now < kept.used_at + CALENDAR_KEPT_UNUSED);
        self.links.lock().retain(|_, kept| now < kept.read_at + LINKS_TRUSTED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_nobody_reads_any_more_is_evicted() {
        let (cache, start, tenant) = (Cache::default(), Instant::now(), "a".parse::<TenantId>().unwrap());
        let later = start + CALENDAR_KEPT_UNUSED;
        for (room, used_at) in [("gone@a.example", start), ("shown@a.example", later)] {
            let calendar = Calendar { version: 1, used_at, bookings: Arc::new([]) };
            cache.calendars.lock().insert((tenant.clone(), room.parse().unwrap()), calendar);
        }
        cache.links.lock().insert(tenant, Links { stamp: None, read_at: start, links: Arc::new([]) });

        cache.evict(later);

        let rooms: Vec<_> = cache.calendars.lock().keys().map(|(_, room)| room.to_string()).collect();
        assert_eq!(rooms, ["shown@a.example"]);
        assert!(cache.links.lock().is_empty());
    }
}
