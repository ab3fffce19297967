//! Measures how fast the upstream was accepting this replica's calls when it began to throttle.
//! The shares of all replicas, added up in the store, give the fleet's figure.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

const RECENT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default)]
pub struct Meter {
    /// When the calls of this episode succeeded. The latest stays however old it is.
    successes: VecDeque<Timestamp>,
    /// The seconds over which the last episode was measured.
    span: f64,
    /// Calls a second that have yet to be added in the store.
    pub unreported: f64,
}

impl Meter {
    pub fn succeeded(&mut self, now: Timestamp) {
        self.successes.push_back(now);
        self.forget_old(now);
    }

    /// A call of the last episode has succeeded after that episode ended. Refusals come back faster
    /// than results, so there are always some.
    pub fn succeeded_late(&mut self) {
        self.unreported += 1.0 / self.span.max(1.0);
    }

    pub fn is_empty(&self) -> bool {
        self.successes.is_empty()
    }

    pub fn end_episode(&mut self, now: Timestamp) {
        self.forget_old(now);
        // At least a second: a hundred calls accepted in a blink show a quota of a hundred, not a rate of thousands.
        self.span =
            self.successes.front().map_or(0.0, |first| now.duration_since(*first).as_secs_f64()).max(1.0);
        self.unreported = self.successes.drain(..).count() as f64 / self.span;
    }

    fn forget_old(&mut self, now: Timestamp) {
        while self.successes.len() > 1 && self.successes[0] < now - RECENT {
            self.successes.pop_front();
        }
    }
}
