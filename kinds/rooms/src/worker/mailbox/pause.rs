//! How long a throttled mailbox is left alone, and when the whole tenant is.

use std::time::Duration;

use jiff::Timestamp;

use crate::records::rooms::MailboxPause;

/// Graph's quotas span ten minutes. A longer `Retry-After` than this is a mistake.
const LONGEST: Duration = Duration::from_hours(1);
/// The longest pause that Graph did not ask for.
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
/// This many mailboxes, throttled this close together, mean that the limit is not a mailbox's.
const SEVERAL: usize = 3;
const TOGETHER: Duration = Duration::from_secs(10);

pub fn left(pause: &MailboxPause, now: Timestamp) -> Option<Duration> {
    (now < pause.until).then(|| pause.until.duration_since(now).unsigned_abs())
}

/// Records a 429, and returns how long to wait. Graph has been seen to ask for one second over and over,
/// so each pause that did not help doubles the next.
pub fn extend(pause: &mut Option<MailboxPause>, asked: Option<Duration>, now: Timestamp) -> Duration {
    let running = pause.as_ref().and_then(|pause| left(pause, now));
    // Calls that were in flight together are one strike.
    let strikes = pause.as_ref().map_or(0, |pause| pause.strikes) + u32::from(running.is_none());
    let backoff = (Duration::from_millis(500) * (1 << strikes.min(10))).min(LONGEST_BACKOFF);
    let wait = match asked {
        Some(asked) if strikes <= 1 => asked,
        asked => asked.unwrap_or_default().max(backoff),
    };
    let wait = wait.min(LONGEST).max(running.unwrap_or_default());
    *pause = Some(MailboxPause { began_at: now, until: now + wait, strikes });
    wait
}

/// Records an accepted call. One that slipped through during a pause proves nothing.
pub fn clear(pause: &mut Option<MailboxPause>, now: Timestamp) {
    pause.take_if(|pause| pause.until <= now);
}

/// How long to pause the whole tenant, if at all: until the first of the mailboxes may be called again.
pub fn of_tenant(pauses: &[MailboxPause], now: Timestamp) -> Option<Duration> {
    let recent = pauses.iter().filter(|pause| now < pause.began_at + TOGETHER);
    let waits: Vec<_> = recent.filter_map(|pause| left(pause, now)).collect();
    waits.iter().min().copied().filter(|_| waits.len() >= SEVERAL)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn seconds(seconds: u64) -> Option<Duration> {
        Some(Duration::from_secs(seconds))
    }

    #[test]
    fn pauses_in_a_row_grow_until_a_call_is_accepted() {
        let (mut pause, mut now) = (None, START);
        let waits = [(); 4].map(|()| {
            let wait = extend(&mut pause, seconds(1), now);
            now += wait;
            wait.as_secs()
        });
        assert_eq!(waits, [1, 2, 4, 8]);

        clear(&mut pause, now);
        assert_eq!(extend(&mut pause, Some(Duration::from_millis(400)), now).as_millis(), 400);
    }

    #[test]
    fn a_pause_is_never_shortened_and_an_absurd_one_is_capped() {
        let mut pause = None;
        assert_eq!(extend(&mut pause, Some(Duration::MAX), START), LONGEST);
        clear(&mut pause, START);
        assert_eq!(extend(&mut pause, seconds(1), START), LONGEST);
    }

    #[test]
    fn only_several_mailboxes_throttled_together_pause_the_tenant() {
        let paused = |at: u64, wait| {
            let mut pause = None;
            extend(&mut pause, seconds(wait), START + Duration::from_secs(at));
            pause.unwrap()
        };
        let now = START + Duration::from_secs(100);
        assert_eq!(of_tenant(&[paused(0, 600), paused(99, 60), paused(100, 30)], now), None);
        assert_eq!(of_tenant(&[paused(95, 600), paused(99, 60), paused(100, 30)], now), seconds(30));
    }
}
