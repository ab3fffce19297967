//! Counts what one queue's jobs are doing, for the heartbeat. The broker tells only how many are ready.

use std::time::Duration;

use paceline_messages::Queue;
use paceline_store::processes::QueueLoad;
use tokio::time::Instant;

/// Jobs that are held this long with none done are reported, and a delayed one for this long after it is due.
const SLACK: Duration = Duration::from_secs(5);

pub struct Tally {
    held: usize,
    /// When a job last ended, or the first of those that are held came.
    progress_at: Instant,
    /// When the last job that was sent to a delay queue will have come back.
    delayed_until: Instant,
    /// Upstream calls since the last report.
    pub calls: u32,
    since: Instant,
    budget: String,
}

impl Tally {
    pub fn new(budget: String) -> Self {
        let now = Instant::now();
        Self { held: 0, progress_at: now, delayed_until: now, calls: 0, since: now, budget }
    }

    pub fn set_held(&mut self, held: usize) {
        if held < self.held || self.held == 0 {
            self.progress_at = Instant::now();
        }
        self.held = held;
    }

    pub fn expect_back(&mut self, delay: Duration) {
        self.delayed_until = self.delayed_until.max(Instant::now() + delay + SLACK);
    }

    /// Whether the queue has jobs that its depth does not show, and that the scheduler should not take for lost.
    pub fn has_unfinished(&self) -> bool {
        Instant::now() < self.delayed_until || self.held > 0 && self.progress_at.elapsed() >= SLACK
    }

    /// `None` if the queue has been idle.
    pub fn report(&mut self, queue: &Queue) -> Option<QueueLoad> {
        let calls = std::mem::take(&mut self.calls);
        let seconds = std::mem::replace(&mut self.since, Instant::now()).elapsed().as_secs_f64().max(1.0);
        let (held, rate) = (self.held as u64, (f64::from(calls) / seconds).round());
        (held > 0 || rate > 0.0).then(|| QueueLoad {
            queue: queue.clone(),
            held,
            budget: self.budget.clone(),
            rate,
        })
    }
}
