//! A series' ledger: which of its slots are wanted unasked, and which of those may not be stored.
//!
//! Only the active scheduler writes it. It names no job: a slot stays a hole until its item has been seen, so a
//! job that is lost, or a scheduler that is replaced, takes nothing with it.

use std::time::Duration;

use futures::Stream;
use jiff::Timestamp;
use paceline_messages::TenantId;
use paceline_store::{
    Result,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::{
    config::Series,
    grid::Grid,
    intervals::Intervals,
    records::{Records, schedules::Progress},
};

/// More holes than this are joined, with the stored slots between them. That costs reads, and no calls.
pub const MOST_INTERVALS: usize = 128;

/// A series that leaves the config keeps its ledger, and catches up from there if it comes back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub metric_name: String,
    pub width: Grid,
    /// Where the series begins.
    pub start: Timestamp,
    /// Slots before this are history, from before a scheduler took the series up. To give up on one is no loss.
    pub live_from: Timestamp,
    /// The checkpoint. A slot before it has been seen stored, or is in `holes`. Later ones are still being reread.
    pub checked_until: Timestamp,
    pub holes: Intervals,
    /// Holes before this have been abandoned.
    pub wanted_from: Timestamp,
    /// Every revision that fell due before this has been made, or has failed. `None` if the series has no `revise`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revised_until: Option<Timestamp>,
    /// The ages of `revise` for which that holds, in seconds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revise: Vec<u64>,
    /// The lease token of the scheduler that wrote it.
    pub fence: u64,
}

impl Record for Ledger {
    const VERSION: u32 = 1;
}

impl Ledger {
    pub fn new(series: &Series, now: Timestamp) -> Self {
        let live_from = series.slot.slot_at(now).start();
        let start = series.first_slot().unwrap_or(live_from);
        Self {
            metric_name: series.metric_name.clone(),
            width: series.slot,
            start,
            live_from,
            checked_until: start,
            holes: Intervals::default(),
            wanted_from: now - series.catch_up,
            revised_until: series.revise.first().map(|_| now - series.catch_up),
            revise: series.revise.iter().map(Duration::as_secs).collect(),
            fence: 0,
        }
    }

    /// Release 0.1.0 did not record which slots it had passed by as dead or abandoned, so all of them may be holes.
    pub fn migrated(series: &Series, progress: &Progress, now: Timestamp) -> Self {
        Self {
            width: progress.width,
            start: progress.start,
            live_from: progress.audited,
            checked_until: progress.audited,
            holes: Intervals::between(progress.start, progress.audited),
            ..Self::new(series, now)
        }
    }

    /// Whether the series has begun, at the width that it now has.
    pub fn is_running(&self, series: &Series, now: Timestamp) -> bool {
        self.width == series.slot && self.start <= now
    }

    /// Follows an edit of `start`, `catch_up` or `revise`. A series that has not begun, or that was admitted at another width
    /// because it has no values, starts afresh.
    pub fn reconciled(&self, series: &Series, now: Timestamp) -> Self {
        let (start, new) = (series.first_slot().unwrap_or(self.start), Self::new(series, now));
        if !self.is_running(series, now)
            && (self.width, Some(self.start)) != (series.slot, series.first_slot())
        {
            return Self { fence: self.fence, ..new };
        }
        Self {
            start,
            live_from: if start < self.start { self.live_from.max(self.start) } else { self.live_from },
            checked_until: self.checked_until.max(start),
            holes: (&self.holes | &Intervals::between(start, self.start)).since(start),
            wanted_from: self.wanted_from.min(now - series.catch_up),
            revised_until: match self.revised_until.zip(new.revised_until) {
                Some((until, _)) if self.revise == new.revise => Some(until),
                Some((until, earlier)) => Some(until.min(earlier)),
                None => new.revised_until,
            },
            revise: new.revise,
            ..self.clone()
        }
    }

    /// The slots that the scheduler fetches unasked if it finds them absent.
    pub fn wanted(&self) -> Intervals {
        (&self.holes | &Intervals::between(self.checked_until, Timestamp::MAX)).since(self.wanted_from)
    }
}

/// The partition that holds a tenant's ledgers, backfills and discarded slots.
pub fn key(tenant: &TenantId, sk: impl Into<String>) -> Key {
    Key::new(format!("ledger#{tenant}"), sk)
}

impl Records<'_> {
    pub async fn ledger(self, tenant: &TenantId, metric: &str) -> Result<Option<Ledger>> {
        self.get(key(tenant, format!("series#{metric}"))).await
    }

    pub fn ledgers(self, tenant: &TenantId) -> impl Stream<Item = Result<Ledger>> + Send + use<> {
        self.query(key(tenant, "series#"))
    }

    /// The series' ledger, or what it will be once a scheduler of this release has taken over the old schedule.
    pub async fn ledger_of(self, series: &Series) -> Result<Option<Ledger>> {
        if let Some(ledger) = self.ledger(&series.tenant, &series.metric_name).await? {
            return Ok(Some(ledger));
        }
        let schedule = self.schedule(&series.tenant).await?;
        Ok(schedule.series.get(&series.metric_name).map(|old| Ledger::migrated(series, old, self.now())))
    }

    /// `false` if a later scheduler has written it, or if `is_new` and it exists.
    pub async fn save_ledger(self, tenant: &TenantId, ledger: &Ledger, is_new: bool) -> Result<bool> {
        let condition = match is_new {
            // Our own fence passes, because a request that is sent twice meets its own first try.
            true => "attribute_not_exists(#pk) OR #fence = :fence AND #v = :v",
            false => "attribute_not_exists(#pk) OR #fence <= :fence AND #v <= :v",
        };
        let write = || {
            let write = self.write(key(tenant, format!("series#{}", ledger.metric_name))).when(condition);
            write.value(":fence", ledger.fence).value(":v", Ledger::VERSION).put(ledger)
        };
        self.with_backoff(write).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, series};

    #[test]
    fn an_earlier_start_adds_history_and_another_width_starts_afresh() {
        let stored = Ledger::new(&series(""), at(0));
        let earlier = stored.reconciled(&series(&format!("start = {}", at(-62))), at(9));
        assert_eq!((earlier.holes, earlier.live_from), (Intervals::between(at(-60), at(0)), at(0)));
        let wider = stored.reconciled(&series("slot = '10s'"), at(19));
        assert_eq!((wider.width.as_secs(), wider.start, wider.checked_until), (10, at(10), at(10)));
    }

    #[test]
    fn raising_catch_up_wants_abandoned_holes_again() {
        let (old, holes) = (series("catch_up = '1m'"), Intervals::between(at(100), at(200)));
        let stored =
            Ledger { holes, checked_until: at(900), wanted_from: at(840), ..Ledger::new(&old, at(0)) };
        assert!(stored.reconciled(&old, at(900)).wanted().before(at(900)).is_empty());
        assert_eq!(
            stored.reconciled(&series("catch_up = '1h'"), at(900)).wanted().before(at(900)),
            stored.holes
        );
    }
}
