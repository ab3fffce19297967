//! The slots of a range that are not stored, each with the dead letter that explains it, if there is one.

use std::collections::HashMap;

use jiff::Timestamp;
use paceline_messages::{Queue, Slot, SlotRange};
use paceline_store::{Store, StoreError, dead_letters::DeadLetter};

use crate::{config::Series, records::StoreRecords};

#[derive(Default)]
pub struct Holes {
    /// In order.
    pub slots: Vec<Slot>,
    pub letters_by_slot: HashMap<Slot, LatestLetter>,
}

/// What matters here of a slot's latest dead letter.
pub struct LatestLetter {
    pub died_at: Timestamp,
    pub discarded: bool,
}

pub async fn find(store: &Store, series: &Series, range: SlotRange) -> Result<Holes, StoreError> {
    let slots = store.records().missing_slots(&series.metric_name, range).await?;
    let Some((first, last)) = slots.first().zip(slots.last()) else { return Ok(Holes::default()) };
    let mut letters =
        store.dead_slots(&series.tenant, &series.name, series.slot.slots(first.start(), last.end())).await?;
    // A job that died on another lane says nothing about the slot: it was misrouted, or the series has moved.
    letters
        .retain(|letter| matches!(&letter.queue, Some(Queue::Work { lane, .. }) if *lane == series.lane()));
    letters.sort_by_key(|letter| letter.died_at);
    let death = |DeadLetter { slot, died_at, discarded, .. }| {
        Some((series.slot.slot_at(slot?.1), LatestLetter { died_at, discarded }))
    };
    Ok(Holes { slots, letters_by_slot: letters.into_iter().filter_map(death).collect() })
}

/// The holes that no dead letter explains.
pub async fn unexplained(store: &Store, series: &Series, range: SlotRange) -> Result<Vec<Slot>, StoreError> {
    let Holes { mut slots, letters_by_slot } = find(store, series, range).await?;
    slots.retain(|slot| !letters_by_slot.contains_key(slot));
    Ok(slots)
}
