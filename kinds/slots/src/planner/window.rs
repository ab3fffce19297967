//! Jobs that were published together, and when to conclude that they are lost. Time is passed in.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::Priority;

use crate::intervals::Intervals;

/// A job that has left its queue is given this long to be done, and this many turns at the lane's rate, before it
/// stops counting against the lane's limit and before it can be taken for lost.
const IN_HAND: Duration = Duration::from_secs(4);
const TURNS_IN_HAND: u32 = 3;
const MOST_DOUBLINGS: u32 = 6;

/// Why slots are wanted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// They have just fallen due.
    Live,
    /// They should have been collected live.
    Repair,
    /// They are stored, and due to be read again.
    Revision,
    /// They lie between the series' `start` and the time when it was taken up.
    History,
    /// The backfill with this ID asks for them.
    Backfill(String),
}

/// One of a lane's queues, as it has just been measured.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueueState {
    pub ready: u64,
    /// How many jobs in all this scheduler has put in as windows.
    pub published: u64,
    /// Whether nothing takes jobs from it: it is paused, or has no worker.
    pub is_stopped: bool,
    /// How long the lane's rate makes a job wait for each that is ahead of it.
    pub turn: Duration,
}

#[derive(Debug)]
pub struct Window {
    pub purpose: Purpose,
    pub queue: Priority,
    /// The slots that have been seen neither stored nor failed.
    pub slots: Intervals,
    pub sent_at: Timestamp,
    /// When it was published, or one of its slots was last seen stored or failed.
    pub progress_at: Timestamp,
    pub checked_at: Timestamp,
    /// The queue's `published` before its first job, and after its last.
    positions: (u64, u64),
    /// When it was last seen unable to make progress.
    held_at: Timestamp,
    /// Set once it has left the queue.
    in_hand_until: Option<Timestamp>,
}

impl Window {
    pub fn new(
        purpose: Purpose,
        queue: Priority,
        slots: Intervals,
        positions: (u64, u64),
        at: Timestamp,
    ) -> Self {
        Self {
            purpose,
            queue,
            slots,
            sent_at: at,
            progress_at: at,
            checked_at: at,
            positions,
            held_at: at,
            in_hand_until: None,
        }
    }

    /// A queue is first in, first out. So once it holds no more than was published after the window, the window is out.
    pub fn observe(&mut self, queue: QueueState, is_failing: bool, now: Timestamp) {
        if queue.is_stopped || is_failing {
            // Jobs that cannot be done go to the back of the queue.
            (self.positions.1, self.held_at, self.in_hand_until) = (queue.published, now, None);
        } else if self.in_hand_until.is_none() && queue.ready <= queue.published - self.positions.1 {
            self.in_hand_until = Some(now + IN_HAND + queue.turn * TURNS_IN_HAND);
        } else if self.in_hand_until.is_none() {
            self.held_at = now;
        }
    }

    /// Whether the store is worth asking about it. The longer it has shown no progress, the less often.
    ///
    /// One that seems to be waiting its turn is read too, since the queue may hold later jobs that others published.
    pub fn is_check_due(&self, queue: QueueState, now: Timestamp) -> bool {
        let has_begun = self.in_hand_until.is_some() || queue.ready < queue.published - self.positions.0;
        let (least, most) = if has_begun { (0, 10) } else { (5, 60) };
        let pause = (now.duration_since(self.progress_at).unsigned_abs() / 4)
            .clamp(Duration::from_secs(least), Duration::from_secs(most));
        self.purpose != Purpose::Live && now >= self.checked_at + pause
    }

    /// Whether its jobs are waiting their turn or being done, as opposed to slow, retrying or lost.
    pub fn is_under_way(&self, now: Timestamp) -> bool {
        self.in_hand_until.is_none_or(|until| now < until)
    }

    pub fn is_lost(&self, patience: Duration, now: Timestamp) -> bool {
        !self.is_under_way(now) && now >= self.progress_at.max(self.held_at) + patience
    }
}

/// How long a window may show no progress, after `repeats` in a row were published again in vain.
pub fn patience(at_first: Duration, repeats: u32) -> Duration {
    at_first * (1 << repeats.min(MOST_DOUBLINGS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    const PATIENCE: Duration = Duration::from_secs(15);

    fn window() -> Window {
        Window::new(Purpose::Repair, Priority::Backfill, Intervals::between(at(-50), at(0)), (0, 10), at(0))
    }

    fn queue(ready: u64, published: u64) -> QueueState {
        QueueState { ready, published, ..QueueState::default() }
    }

    #[test]
    fn a_window_is_found_lost_in_a_queue_that_is_never_empty() {
        let mut window = window();
        window.observe(queue(41, 50), false, at(100));
        assert!(!window.is_lost(PATIENCE, at(200)));
        window.observe(queue(40, 50), false, at(101));
        assert!(!window.is_lost(PATIENCE, at(114)) && window.is_lost(PATIENCE, at(115)));
    }

    #[test]
    fn no_window_is_lost_while_its_jobs_cannot_be_done() {
        for (is_stopped, is_failing) in [(true, false), (false, true)] {
            let mut window = window();
            window.observe(queue(0, 10), false, at(1));
            window.observe(QueueState { is_stopped, ..queue(0, 50) }, is_failing, at(1000));
            window.observe(queue(5, 50), false, at(1001));
            assert!(!window.is_lost(PATIENCE, at(2000)));
        }
    }
}
