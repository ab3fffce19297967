//! When a failed job is tried again. Workers follow this schedule, and the audit allows for it.

use std::time::Duration;

use backoff::{ExponentialBackoffBuilder, backoff::Backoff};
use paceline_broker::delay_for;

const JITTER: f64 = 0.3;
/// The last attempt waits at least this long, by when the circuit can tell an outage from a bad job.
const BEFORE_LAST_ATTEMPT: Duration = Duration::from_secs(10);

/// About 1, 2, 4… seconds after the first, second, third… failure, levelling off at a minute. `chance`, from 0
/// to 1, is the jitter.
pub fn backoff(failures: u32, chance: f64) -> Duration {
    nth(failures).mul_f64(1.0 - JITTER + 2.0 * JITTER * chance)
}

/// How long a job waits after its `failures`-th failed attempt, or `None` if that was its last.
pub fn delay(failures: u32, max_attempts: u32, chance: f64) -> Option<Duration> {
    let delay = backoff(failures, chance);
    match max_attempts.saturating_sub(failures) {
        0 => None,
        1 => Some(delay.max(BEFORE_LAST_ATTEMPT)),
        _ => Some(delay),
    }
}

/// The longest that a job can go on failing before it is dead, not counting time spent in its queue.
pub fn horizon(max_attempts: u32, timeout: Duration) -> Duration {
    let longest = |failures| delay(failures, max_attempts, 1.0);
    (1..=max_attempts.min(100))
        .map(|failures| timeout + longest(failures).map(delay_for).unwrap_or_default())
        .sum()
}

fn nth(failures: u32) -> Duration {
    let mut delays = ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(900))
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_interval(Duration::from_secs(45))
        .with_max_elapsed_time(None)
        .build();
    (0..failures.clamp(1, 10)).filter_map(|_| delays.next_backoff()).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_gets_exactly_its_attempts_and_all_within_the_horizon() {
        for max_attempts in 1..30 {
            let delays: Vec<_> = (1..).map_while(|failures| delay(failures, max_attempts, 1.0)).collect();
            assert_eq!(delays.len() as u32, max_attempts - 1);
            assert!(
                delays.into_iter().map(delay_for).sum::<Duration>() <= horizon(max_attempts, Duration::ZERO)
            );
        }
        assert_eq!(delay(u32::MAX, 8, 0.5), None);
    }

    #[test]
    fn delays_double_and_level_off() {
        assert!(backoff(1, 1.0) < backoff(3, 0.0) && backoff(3, 1.0) < backoff(5, 0.0));
        assert!(backoff(u32::MAX, 1.0) <= Duration::from_secs(60));
    }
}
