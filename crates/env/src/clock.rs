//! Corrects this machine's clock by the `Date` header of the store's replies.
//!
//! Budgets and leases compare instants that different machines wrote. One worker whose clock ran a
//! minute fast would otherwise push every other worker's next permit a minute away. A clock that is set
//! while we run is noticed at once, against the monotonic clock, and is not believed until the store agrees.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A clock within this many milliseconds of the store's is left alone: `Date` is too coarse to improve it.
const TRUSTED_WITHIN: i64 = 1000;
const UNINTERRUPTED: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub struct Clock {
    started: Instant,
    correction: Mutex<Correction>,
}

/// In milliseconds.
#[derive(Debug)]
struct Correction {
    /// What to add to the machine's time.
    offset: i64,
    /// When the process started, by the machine's clock as it was last seen. It moves if that is set.
    origin: i64,
}

impl Clock {
    pub fn new(machine: Timestamp) -> Self {
        let correction = Correction { offset: 0, origin: machine.as_millisecond() };
        Self { started: Instant::now(), correction: Mutex::new(correction) }
    }

    /// Corrects what `read` finds on the machine's clock.
    pub fn now(&self, read: impl FnOnce() -> Timestamp) -> Timestamp {
        let mut correction = self.correction.lock();
        let (before, machine, after) = (self.started.elapsed(), read(), self.started.elapsed());
        // A process that was stopped between these readings would take that for a jump.
        let origin =
            (after - before < UNINTERRUPTED).then(|| machine.as_millisecond() - after.as_millis() as i64);
        let (jump, offset) = (origin.and_then(|origin| correction.follow(origin)), correction.offset);
        drop(correction);
        if let Some(jump_ms) = jump {
            tracing::warn!(jump_ms, "this machine's clock has jumped; correcting for it");
        }
        machine + SignedDuration::from_millis(offset)
    }

    /// Takes in the `date` of a reply. `sent` and `received` are by this clock.
    pub fn correct(&self, sent: Timestamp, date: Timestamp, received: Timestamp) {
        let [sent, date, received] = [sent, date, received].map(Timestamp::as_millisecond);
        let mut correction = self.correction.lock();
        let before = correction.offset;
        let after = corrected(before, sent - before, date, received - before);
        correction.offset = after;
        drop(correction);
        if (after - before).abs() > TRUSTED_WITHIN {
            tracing::warn!(
                offset_ms = after,
                "this machine's clock differs from the store's; correcting for it"
            );
        }
    }
}

impl Correction {
    /// Cancels a jump, and returns it. Drift and small steps, which keep a clock right, pass.
    ///
    /// Waking from sleep looks like a jump ahead, and leaves us behind until the store next answers. That is the
    /// lesser harm: a process that runs ahead cuts pauses short, and stores slots that are still open.
    fn follow(&mut self, origin: i64) -> Option<i64> {
        let jump = origin - std::mem::replace(&mut self.origin, origin);
        if jump.abs() <= TRUSTED_WITHIN {
            return None;
        }
        self.offset = Some(self.offset - jump).filter(|offset| offset.abs() > TRUSTED_WITHIN).unwrap_or(0);
        Some(jump)
    }
}

/// The store stamped `date`, rounded down to a second, some time between `sent` and `received`. That
/// bounds the true offset, and successive readings narrow it down.
fn corrected(offset: i64, sent: i64, date: i64, received: i64) -> i64 {
    let (least, most) = (date - received, (date + 1000 - sent).max(date - received));
    let is_close = |offset| (least - TRUSTED_WITHIN..=most + TRUSTED_WITHIN).contains(&offset);
    match offset {
        0 if is_close(0) => 0,
        _ if is_close(offset) => offset.clamp(least, most),
        _ if is_close(0) => 0,
        _ => least.midpoint(most),
    }
}

#[cfg(test)]
mod tests {
    use super::{Correction, corrected};

    fn after_readings(mut offset: i64, truth: i64) -> i64 {
        for sent in (0..40).map(|n| 1_000_000 + n * 5037) {
            offset = corrected(offset, sent, (sent + 2 + truth) / 1000 * 1000, sent + 4);
        }
        offset
    }

    #[test]
    fn a_good_clock_is_left_alone_and_a_bad_one_converges() {
        assert_eq!(after_readings(0, 300), 0);
        assert!((after_readings(0, -30_250) + 30_250).abs() < 50);
        assert_eq!(after_readings(-30_250, 0), 0);
    }

    #[test]
    fn a_jump_is_cancelled_at_once_and_drift_is_not() {
        let mut correction = Correction { offset: 0, origin: 0 };
        let offsets = [400, 900, 1400, -28_600, 31_400].map(|origin| {
            correction.follow(origin);
            correction.offset
        });
        assert_eq!(offsets, [0, 0, 0, 30_000, -30_000]);
    }

    #[test]
    fn a_clock_that_is_put_right_keeps_none_of_the_estimates_error() {
        let mut correction = Correction { offset: -30_046, origin: 0 };
        correction.follow(-30_000);
        assert_eq!(correction.offset, 0);
    }

    #[test]
    fn a_slow_reply_is_not_taken_for_a_bad_clock() {
        assert_eq!(corrected(0, 1_000_000, 1_000_000, 1_060_000), 0);
    }
}
