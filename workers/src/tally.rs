//! Counts what one queue's jobs are doing, for the heartbeat. The broker tells only how many are ready.

use paceline_messages::Queue;
use paceline_store::processes::QueueLoad;
use tokio::time::Instant;

pub struct Tally {
    pub held: usize,
    /// Upstream calls since the last report.
    pub calls: u32,
    since: Instant,
    budget: String,
}

impl Tally {
    pub fn new(budget: String) -> Self {
        Self { held: 0, calls: 0, since: Instant::now(), budget }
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
