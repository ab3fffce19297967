//! What one exhaustion of a quota says about its size and its window, when no header does.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// A quota that resets within this long delays no live slot by much, and is left to the learned rate.
pub const SHORTEST_WINDOW: SignedDuration = seconds(3);
const USUAL_WINDOWS: [SignedDuration; 4] = [seconds(10), seconds(60), seconds(3600), seconds(86_400)];
/// Upstreams round a wait up to whole seconds, and their reply takes time to arrive.
pub const ROUNDING: SignedDuration = seconds(2);
/// The share of the spare calls that backfill gets.
const SHARE: f64 = 0.9;
/// A refusal after fewer calls than this may well be a stray one.
const FEW_CALLS: u64 = 20;
/// A lesson lasts for this many times its wait, which bounds the harm of a wrong one.
const LASTS_WAITS: i32 = 30;
/// Each time that it has been seen before makes it last four times as long, up to this many times.
pub const MOST_REPEATS: usize = 3;
const LONGEST_LIFE: SignedDuration = seconds(180 * 86_400);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// The first refusal.
    pub began: Timestamp,
    /// The quota is known to have been spent until this.
    pub spent_until: Timestamp,
    /// The end of the pause. Windows are counted from here.
    pub resumes: Timestamp,
    /// If it took a later refusal for the same exhaustion: when the pause had ended, and when that refusal came.
    pub bridged: Option<(Timestamp, Timestamp)>,
    /// The backfill calls that were accepted in the window. Each worker adds its own.
    pub calls: u64,
    /// The live calls that a whole window needs, beyond those that were made in this one.
    pub held_up: u64,
    /// What backfill has taken in the window that ends at `taken_until`.
    pub taken: u64,
    pub taken_until: Timestamp,
}

/// The shortest of the usual windows that can have `wait` left.
pub fn usual_window(wait: SignedDuration) -> SignedDuration {
    USUAL_WINDOWS.into_iter().find(|window| wait <= *window + ROUNDING).unwrap_or(wait)
}

impl Lesson {
    fn wait(&self) -> SignedDuration {
        self.spent_until.duration_since(self.began)
    }

    pub fn is_brief(&self) -> bool {
        self.wait() <= SHORTEST_WINDOW
    }

    pub fn window(&self) -> SignedDuration {
        usual_window(self.wait())
    }

    /// The time from which accepted calls count towards it.
    pub fn counts_from(&self) -> Timestamp {
        let start = self.spent_until - self.window();
        // Some upstreams always name a whole window, which says nothing of when this one began.
        if start + seconds(1) >= self.began { self.began - self.window() / 2 } else { start - seconds(1) }
    }

    /// The calls that backfill may make in each window.
    pub fn allowance(&self) -> u64 {
        (self.calls.saturating_sub(self.held_up) as f64 * SHARE) as u64
    }

    /// The end of the window that `now` is in.
    pub fn window_end(&self, now: Timestamp) -> Timestamp {
        let window = self.window().as_millis();
        let passed = now.duration_since(self.resumes).as_millis().div_euclid(window).max(-1);
        self.resumes + SignedDuration::from_millis(((passed + 1) * window) as i64)
    }

    /// A real quota runs out after about the same number of calls each time.
    pub fn is_like(&self, other: &Self) -> bool {
        self.window() == other.window() && self.calls.abs_diff(other.calls) <= self.calls.max(other.calls) / 4
    }

    pub fn is_credible(&self, repeats: usize) -> bool {
        let is_telling = self.calls >= FEW_CALLS || repeats > 0 || self.window() > USUAL_WINDOWS[1];
        !self.is_brief() && self.calls > 0 && is_telling
    }

    pub fn lapses(&self, repeats: usize) -> Timestamp {
        // To run out of the shortest window again costs live slots only seconds, and stray refusals look like it.
        let repeats = if self.window() > USUAL_WINDOWS[0] { repeats } else { 0 };
        let life = self.wait() * LASTS_WAITS * 4_i32.pow(repeats.min(MOST_REPEATS) as u32);
        self.resumes + life.max(self.window()).min(LONGEST_LIFE)
    }
}
