//! Fills a series' holes while its live slots succeed and its backfill fails.
//!
//! That is how it looks when someone has asked for history that the upstream refuses. Only those jobs
//! would probe the open circuit, and it would never close. So the audit offers it the newest hole, and
//! more of them whenever the last offer has been stored.

use std::time::Duration;

use paceline_messages::Slot;
use tokio::time::Instant;

const BATCH: usize = 1000;
/// An offer that is still absent is not repeated for this long, so that failing jobs do not pile up.
const REPEAT_AFTER: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Probe {
    /// The slot of the last offer that was queued last, and when.
    offered: Option<(Slot, Instant)>,
}

impl Probe {
    /// Which of the `holes`, given oldest first, to publish now.
    pub fn offer(&mut self, holes: &[Slot], now: Instant) -> Vec<Slot> {
        let count = match self.offered {
            Some((slot, _)) if !holes.contains(&slot) => BATCH,
            Some((_, at)) if now < at + REPEAT_AFTER => 0,
            _ => 1,
        };
        let offer: Vec<_> = holes.iter().rev().take(count).copied().collect();
        self.offered = offer.last().map(|slot| (*slot, now)).or(self.offered);
        offer
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use paceline_messages::SlotWidth;

    use super::*;

    #[test]
    fn more_is_offered_only_once_the_last_offer_is_stored() {
        let range = SlotWidth::from_secs(5).unwrap().slots(Timestamp::UNIX_EPOCH, Timestamp::constant(50, 0));
        let (holes, mut probe, now) = (Vec::from_iter(range.iter()), Probe::default(), Instant::now());

        assert_eq!(probe.offer(&holes, now), [holes[9]]);
        assert_eq!(probe.offer(&holes, now), []);
        assert_eq!(probe.offer(&holes, now + REPEAT_AFTER), [holes[9]]);
        assert_eq!(probe.offer(&holes[..9], now + REPEAT_AFTER).len(), 9);
    }
}
