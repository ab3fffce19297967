//! A time as a person types it: whatever is accepted reads back the same, and lies in a slot with a sortable key.
#![no_main]

use std::sync::LazyLock;

use jiff::{Timestamp, tz::TimeZone};
use paceline_messages::{SlotWidth, time};

/// No clock changes, changes at two in the morning, and changes at midnight.
static ZONES: LazyLock<[TimeZone; 3]> =
    LazyLock::new(|| ["UTC", "Europe/London", "America/Santiago"].map(|name| TimeZone::get(name).unwrap()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    for zone in ZONES.iter() {
        let Ok(time) = time::parse(text, zone, Timestamp::constant(1_800_000_000, 0)) else { continue };
        assert_eq!(time::parse_absolute(&time.to_string(), None), Ok(time));

        let slot = SlotWidth::from_secs(5).unwrap().slot_at(time);
        assert!((slot.start()..slot.end()).contains(&time));
        assert_eq!(slot.to_string().len(), "2025-12-03T10:23:00Z".len());
    }
});
