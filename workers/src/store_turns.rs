//! How many store requests one queue's jobs may have in flight.
//!
//! Another tenant's write waits behind no more than these, however deep this queue is. When the store answers
//! much more slowly than it can, requests are queueing there, so each takes several turns and fewer go at once.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

const TURNS: u32 = 16;
/// Two requests may always be in flight.
const DEAREST: u32 = TURNS / 2;
/// Beyond twice the fastest answer, this much delay is put down to chance.
const JITTER: Duration = Duration::from_millis(6);

pub struct StoreTurns {
    free: Semaphore,
    pace: Mutex<Pace>,
}

pub struct Turn<'a> {
    _permit: Option<SemaphorePermit<'a>>,
    pace: &'a Mutex<Pace>,
    began: Instant,
}

impl Default for StoreTurns {
    fn default() -> Self {
        Self { free: Semaphore::new(TURNS as usize), pace: Mutex::default() }
    }
}

impl StoreTurns {
    pub async fn take(&self) -> Turn<'_> {
        let cost = self.pace.lock().cost();
        Turn { _permit: self.free.acquire_many(cost).await.ok(), pace: &self.pace, began: Instant::now() }
    }
}

impl Turn<'_> {
    /// Only answers are timed. A refused connection is quick, and says nothing of the store's speed.
    pub fn answered(self) {
        self.pace.lock().note(self.began.elapsed());
    }
}

#[derive(Default)]
struct Pace {
    fastest: Option<Duration>,
    recent: Duration,
}

impl Pace {
    fn note(&mut self, took: Duration) {
        self.fastest = Some(self.fastest.map_or(took, |fastest| fastest.min(took)));
        self.recent = (self.recent * 7 + took) / 8;
    }

    /// The turns that the next request takes.
    fn cost(&self) -> u32 {
        let usual = self.fastest.unwrap_or_default() * 2 + JITTER;
        (self.recent.div_duration_f64(usual).ceil() as u32).clamp(1, DEAREST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost_after(pace: &mut Pace, millis: u64) -> u32 {
        (0..100).for_each(|_| pace.note(Duration::from_millis(millis)));
        pace.cost()
    }

    #[test]
    fn a_queue_gives_way_while_the_store_is_congested() {
        let mut pace = Pace::default();
        assert_eq!([2, 9, 35, 5000, 2].map(|millis| cost_after(&mut pace, millis)), [1, 1, 4, DEAREST, 1]);
    }

    #[test]
    fn a_store_that_is_only_far_away_gets_every_turn() {
        let mut pace = Pace::default();
        assert_eq!([80, 120].map(|millis| cost_after(&mut pace, millis)), [1, 1]);
    }
}
