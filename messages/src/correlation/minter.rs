//! Mints IDs of the form `YYYYMMDD_UNIXTIME_NNNN`.

use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use uuid::Uuid;

use super::CorrelationId;

/// A source of IDs whose serial runs from 0001 to 9999 and then wraps.
#[derive(Debug, Default)]
pub struct Minter {
    minted: AtomicU64,
}

impl Minter {
    /// Starts at 0001.
    pub const fn new() -> Self {
        Self { minted: AtomicU64::new(0) }
    }

    /// Starts anywhere, so that short-lived programs run in the same second seldom share an ID.
    pub fn with_random_start() -> Self {
        Self::starting_after(Uuid::new_v4().as_fields().0)
    }

    /// Starts as if this many IDs had been minted.
    pub const fn starting_after(minted: u32) -> Self {
        Self { minted: AtomicU64::new(minted as u64) }
    }

    /// The next ID. Its date is the UTC date of `now`.
    pub fn mint(&self, now: Timestamp) -> CorrelationId {
        let serial = self.minted.fetch_add(1, Ordering::Relaxed) % 9999 + 1;
        CorrelationId(format!("{}_{}_{serial:04}", now.strftime("%Y%m%d"), now.as_second()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_serial_wraps_from_9999_to_0001() {
        let (minter, now) = (Minter::new(), Timestamp::from_second(1_770_632_130).unwrap());
        let ids: Vec<_> = (0..10_000).map(|_| minter.mint(now).to_string()).collect();
        assert_eq!(ids[0], "20260209_1770632130_0001");
        assert_eq!(ids[9998], "20260209_1770632130_9999");
        assert_eq!(ids[9999], ids[0]);
    }
}
