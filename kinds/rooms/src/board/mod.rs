//! Reads a tenant's rooms with their bookings and visitors.

mod join;
mod views;

use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use paceline_messages::RoomAddress;
use paceline_producer::{Error, Result};
use paceline_store::Store;

use self::{
    join::LinksByMeeting,
    views::{Calendar, Viewer},
};
use crate::{
    cache::Cache,
    config::Graph,
    records::{StoreRecords, links::Link},
    roster::{Member, roster},
};

pub use self::views::{RoomView, Visit};

/// How many rooms' bookings are read at once when none are cached.
const READS_AT_ONCE: usize = 16;

pub struct Board<'a> {
    pub store: &'a Store,
    pub cache: &'a Cache,
    pub graph: &'a Graph,
    pub now: Timestamp,
}

impl Board<'_> {
    /// Every room, by address. With a `range`, each has the bookings that overlap it.
    pub async fn rooms(&self, range: Option<&Range<Timestamp>>) -> Result<Vec<RoomView>> {
        let (calendars, links) = tokio::try_join!(self.calendars(), self.links())?;
        let viewer = self.viewer(&links);
        Ok(calendars.iter().map(|calendar| viewer.room(calendar, range)).collect())
    }

    pub async fn room(&self, address: &RoomAddress, range: &Range<Timestamp>) -> Result<RoomView> {
        let tenant = &self.graph.tenant;
        let member = Member::new(self.graph, address, self.store.records().room(tenant, address).await?);
        let member =
            member.ok_or_else(|| Error::NotFound(format!("tenant {tenant} has no room {address}")))?;
        let (calendar, links) = tokio::try_join!(self.calendar(member), self.links())?;
        Ok(self.viewer(&links).room(&calendar, Some(range)))
    }

    /// The visitors of the bookings that overlap `range`, by start.
    pub async fn visits(&self, range: &Range<Timestamp>, with_names: bool) -> Result<Vec<Visit>> {
        let (calendars, links) = tokio::try_join!(self.calendars(), self.links())?;
        let viewer = self.viewer(&links);
        let mut visits: Vec<_> =
            calendars.iter().flat_map(|calendar| viewer.visits(calendar, range, with_names)).collect();
        visits.sort_by_key(|visit| visit.start);
        Ok(visits)
    }

    fn viewer<'a>(&'a self, links: &'a [Link]) -> Viewer<'a> {
        let links = LinksByMeeting::new(links.iter().filter(|link| link.is_live(self.now)));
        Viewer { graph: self.graph, links, now: self.now }
    }

    async fn links(&self) -> Result<std::sync::Arc<[Link]>> {
        Ok(self.cache.links(self.store, &self.graph.tenant).await?)
    }

    async fn calendars(&self) -> Result<Vec<Calendar>> {
        let (members, _) = roster(self.graph, self.store.records().rooms(&self.graph.tenant).await?);
        stream::iter(members).map(|member| self.calendar(member)).buffered(READS_AT_ONCE).try_collect().await
    }

    async fn calendar(&self, member: Member) -> Result<Calendar> {
        let bookings = self.cache.bookings(self.store, &self.graph.tenant, &member.record).await?;
        Ok(Calendar { member, bookings })
    }
}
