//! How many jobs a lane may have outstanding besides its live ones: about five seconds' worth.

use std::time::Duration;

use jiff::Timestamp;

const SECONDS: f64 = 5.0;
/// What a lane with no rate starts from. It grows fivefold each time that all of it is done within a second.
const LEAST_UNPACED: f64 = 100.0;
/// The share of the measured speed that is still believed after a second with less.
const DECAY: f64 = 0.9;
const LONGEST_TURN: f64 = 86_400.0;

/// The limit that follows from a rate, and from the jobs a second that have been seen done.
pub fn limit(rate: Option<f64>, speed: f64, max_depth: u64) -> u64 {
    let measured = (speed * SECONDS).max(LEAST_UNPACED);
    (rate.map_or(measured, |rate| measured.min(rate * SECONDS)) as u64).clamp(1, max_depth)
}

/// How long one job's turn takes at what live slots leave of a rate. They are taken to leave a tenth at least.
pub fn turn(rate: Option<f64>, live_demand: f64) -> Duration {
    let seconds = rate.map_or(0.0, |rate| 1.0 / (rate - live_demand).max(rate / 10.0));
    Duration::from_secs_f64(seconds.min(LONGEST_TURN))
}

/// Measures the jobs a second that a lane gets done.
#[derive(Debug, Default)]
pub struct Speed {
    pub per_second: f64,
    at: Timestamp,
}

impl Speed {
    pub fn record(&mut self, done: u64, now: Timestamp) {
        let seconds = now.duration_since(std::mem::replace(&mut self.at, now)).as_secs_f64().max(1.0);
        self.per_second = (done as f64 / seconds).max(self.per_second * DECAY.powf(seconds));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_five_seconds_of_work_and_at_least_one_job() {
        assert_eq!(limit(Some(10.0), 500.0, 5000), 50);
        assert_eq!(limit(Some(500.0 / 86_400.0), 0.0, 5000), 1);
        assert_eq!([0.0, 300.0, 9000.0].map(|speed| limit(None, speed, 5000)), [100, 1500, 5000]);
    }
}
