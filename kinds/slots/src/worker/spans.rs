//! How many slots one request of a series asks for, on this replica: its `batch`, or fewer after that was too much.

use std::{collections::HashMap, sync::Arc};

use paceline_messages::{Priority, SeriesName};
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};

use crate::{config::Series, grid::SlotRange};

/// After this many full requests in a row have got through, the next asks for twice as much.
const GROWS_AFTER: u32 = 8;
/// The backfill jobs with rows that a lane does at once. Each may hold megabytes.
const AT_ONCE: usize = 8;

pub struct Spans {
    reduced: Mutex<HashMap<SeriesName, Reduced>>,
    backfill: Semaphore,
}

struct Reduced {
    slots: u64,
    successes: u32,
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Default for Spans {
    fn default() -> Self {
        Self { reduced: Mutex::default(), backfill: Semaphore::new(AT_ONCE) }
    }
}

/// It holds no settings, so it is never a reason to restart a lane.
impl PartialEq for Spans {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Spans {
    pub async fn enter(&self, series: &Series, priority: Priority) -> Option<SemaphorePermit<'_>> {
        series.rows().filter(|_| priority == Priority::Backfill)?;
        self.backfill.acquire().await.ok()
    }

    pub fn get(&self, series: &Series) -> u64 {
        self.reduced.lock().get(&series.name).map_or(series.batch, |reduced| reduced.slots)
    }

    /// While a series is reduced, its backfill goes one range at a time. Side by side, their first pages could use up a small
    /// quota again and again.
    pub async fn alone(&self, series: &Series) -> Option<OwnedMutexGuard<()>> {
        let turn = self.reduced.lock().get(&series.name)?.turn.clone();
        Some(turn.lock_owned().await)
    }

    pub fn halve(&self, series: &Series, range: SlotRange) {
        let mut all = self.reduced.lock();
        let new = || Reduced { slots: series.batch, successes: 0, turn: Arc::default() };
        let reduced = all.entry(series.name.clone()).or_insert_with(new);
        (reduced.slots, reduced.successes) = (reduced.slots.min(range.len().div_ceil(2)), 0);
    }

    pub fn succeeded(&self, series: &Series, range: SlotRange) {
        let mut all = self.reduced.lock();
        let Some(reduced) = all.get_mut(&series.name).filter(|reduced| range.len() >= reduced.slots) else {
            return;
        };
        reduced.successes += 1;
        if reduced.successes == GROWS_AFTER {
            (reduced.slots, reduced.successes) = (reduced.slots * 2, 0);
        }
        if reduced.slots >= series.batch {
            all.remove(&series.name);
        }
    }
}
