//! What a throttling episode means: how long the fleet pauses, and how fast it goes afterwards.
//!
//! Both are functions of the stored episode and the time, so every replica agrees on them and the
//! climb back costs no writes.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The share of the accepted rate at which the fleet resumes.
const CUT: f64 = 0.8;
/// The growth of the rate in each second after the pause.
const CLIMB: f64 = 1.01;
/// One episode leaves at least this share of the rate, in case few calls were made and the estimate is poor.
const DEEPEST_CUT: f64 = 0.25;
/// For that bound, the rate that is assumed of a lane with none configured.
const UNPACED: f64 = 40.0;
/// A learned rate that has climbed this high no longer limits anything.
const FORGOTTEN: f64 = 20_000.0;
/// Repeated refusals stretch a pause up to this. The upstream may ask for more.
const LONGEST_STRETCH_MS: i64 = 60_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Throttle {
    pub began_ms: i64,
    /// The end of the wait that the upstream asked for.
    pub until_ms: i64,
    /// The rate in force when it began.
    pub prior: Option<f64>,
    /// The calls a second that succeeded since the previous pause. Each worker adds its share.
    pub accepted: f64,
    /// How many pauses in a row ended with no call succeeding. It counts only while `accepted` is zero.
    pub strikes: u32,
}

impl Throttle {
    /// The episode that follows `previous`.
    pub fn new(previous: Option<&Self>, prior: Option<f64>, now: Timestamp, wait: Duration) -> Self {
        let strikes = match previous.filter(|previous| previous.rate(now).is_some()) {
            None => 0,
            Some(previous) if previous.accepted > 0.0 => 1,
            Some(previous) => previous.strikes.saturating_add(1),
        };
        Self {
            began_ms: now.as_millisecond(),
            until_ms: (now + wait).as_millisecond() + 1,
            prior,
            accepted: 0.0,
            strikes,
        }
    }

    pub fn began(&self) -> Timestamp {
        Timestamp::from_millisecond(self.began_ms).unwrap_or_default()
    }

    /// The end of the pause before any stretching.
    pub fn asked_until(&self) -> Timestamp {
        Timestamp::from_millisecond(self.until_ms).unwrap_or_default()
    }

    /// The pauses in a row after which nothing succeeded.
    pub fn failed_pauses(&self) -> u32 {
        if self.accepted > 0.0 { 0 } else { self.strikes }
    }

    /// Each pause after which nothing succeeded adds half of the requested wait, for upstreams that always say "1".
    pub fn pause_end(&self) -> Timestamp {
        let asked = self.until_ms - self.began_ms;
        let stretched =
            (asked.saturating_mul(i64::from(self.failed_pauses()) + 2) / 2).min(LONGEST_STRETCH_MS);
        Timestamp::from_millisecond(self.began_ms + asked.max(stretched)).unwrap_or(Timestamp::MAX)
    }

    /// The learned rate, or `None` once it is too high to limit anything.
    pub fn rate(&self, now: Timestamp) -> Option<f64> {
        let prior = self.prior.unwrap_or(UNPACED);
        let resumed_at = match self.failed_pauses() {
            0 => (CUT * self.accepted.min(self.prior.unwrap_or(f64::MAX))).max(DEEPEST_CUT * prior),
            // The upstream's window has not reopened, which says nothing new about its rate.
            _ => prior,
        };
        let climbing_for = now.duration_since(self.pause_end()).as_secs_f64().max(0.0);
        Some(resumed_at.max(1.0 / 86_400.0) * CLIMB.powf(climbing_for)).filter(|rate| *rate < FORGOTTEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    #[test]
    fn the_rate_is_cut_to_80_percent_of_what_was_accepted_and_climbs_1_percent_a_second() {
        let throttle = Throttle { accepted: 100.0, ..Throttle::new(None, None, at(0), SECOND) };
        assert_eq!(throttle.rate(at(1)), Some(80.0));
        assert_eq!(throttle.rate(at(11)).unwrap().round(), 88.0);
        assert_eq!(throttle.rate(at(3600)), None);
    }

    #[test]
    fn refusals_with_no_success_between_lengthen_the_pause_and_cut_only_once() {
        let mut throttle = Throttle::new(None, Some(200.0), at(0), SECOND);
        let mut pauses = Vec::new();
        for _ in 0..4 {
            let now = throttle.pause_end();
            pauses.push((now.as_millisecond() - throttle.began_ms) / 100);
            assert_eq!(throttle.rate(now), Some(50.0));
            throttle = Throttle::new(Some(&throttle), throttle.rate(now), now, SECOND);
        }
        assert_eq!(pauses, [10, 15, 20, 25]);

        throttle.accepted = 40.0;
        assert_eq!(throttle.pause_end().as_millisecond(), throttle.until_ms);
    }

    #[test]
    fn a_long_pause_is_obeyed_but_not_stretched() {
        let throttle = Throttle { strikes: 9, ..Throttle::new(None, None, at(0), 600 * SECOND) };
        assert_eq!(throttle.pause_end().as_second(), at(600).as_second());
    }
}
