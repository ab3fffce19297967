//! What a `rows` program yields: it is read or refused, and whatever is read lies on the grid and can be stored.
#![no_main]

use jiff::{Timestamp, tz::TimeZone};
use paceline_slots::{grid::Grid, records::Content, source::rows::Table};

libfuzzer_sys::fuzz_target!(|lines: &str| {
    let zone = TimeZone::get("America/Santiago").unwrap();
    let range = Timestamp::constant(1_700_000_000, 0)..Timestamp::constant(1_800_000_000, 0);
    for grid in [Grid::of_seconds(60), Grid::new(Grid::of_seconds(86_400).width, &zone)] {
        let range = grid.slots(range.start, range.end).times();
        let mut table = Table::new(grid, zone.clone(), range.clone());
        for (slot, content) in table.add(lines).and_then(|()| table.finish(Some("value"))).unwrap_or_default()
        {
            assert!(range.contains(&slot) && grid.slot_at(slot).start() == slot);
            assert!(content.rows.iter().flatten().all(|row| !row.values.is_empty()));
            let json = serde_json::to_string(&content).unwrap();
            assert_eq!(serde_json::from_str::<Content>(&json).unwrap(), content);
        }
    }
});
