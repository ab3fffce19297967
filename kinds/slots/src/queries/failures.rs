//! Which of a series' slots have failed, and why: by their dead letters, or by what is kept once those have gone.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paceline_config::Config;
use paceline_messages::{Priority, Queue, Slot, SlotRange, SlotWidth};
use paceline_store::{
    Result,
    dead_letters::DeadLetter,
    processes::{OpenCircuit, Process},
};

use crate::{
    config::{Series, TenantSlots},
    intervals::Intervals,
    records::{Records, backfills::Backfill, discards::Discards},
};

const ONE_SECOND: SlotWidth = SlotWidth::from_secs(1).unwrap();

pub struct Failures {
    /// The part of the range that was read.
    pub read: SlotRange,
    deaths: Vec<Death>,
    pub discards: Discards,
}

struct Death {
    slot: Slot,
    at: Timestamp,
    reason: String,
}

impl Failures {
    pub fn all(&self) -> Intervals {
        &self.dead_since(Timestamp::MIN) | &self.discards.slots.values().collect()
    }

    /// Someone who asks for a slot wants it tried again, so only a later failure counts.
    pub fn of_backfill(&self, backfill: &Backfill) -> Intervals {
        if backfill.retries_failures { self.dead_since(backfill.asked_at) } else { self.all() }
    }

    fn dead_since(&self, time: Timestamp) -> Intervals {
        self.deaths.iter().filter(|death| death.at >= time).map(|death| death.slot).collect()
    }

    /// The slots that have letters, by the reason of the latest.
    pub fn dead(&self) -> BTreeMap<&str, Intervals> {
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        let of_each_slot = self.deaths.chunk_by(|a, b| a.slot == b.slot);
        for death in of_each_slot.filter_map(|deaths| deaths.iter().max_by_key(|death| death.at)) {
            slots.entry(death.reason.as_str()).or_default().push(death.slot);
        }
        slots.into_iter().map(|(reason, slots)| (reason, slots.into_iter().collect())).collect()
    }
}

/// Reads `range` from its start, as far as `limit` letters reach.
pub async fn find(records: Records<'_>, series: &Series, range: SlotRange, limit: usize) -> Result<Failures> {
    let mut letters = std::pin::pin!(records.dead_slots(&series.tenant, &series.name, range).take(limit));
    let (mut deaths, mut hidden, mut count, mut last) =
        (Vec::new(), BTreeMap::<_, Vec<_>>::new(), 0, range.start());
    while let Some(letter) = letters.try_next().await? {
        let slot = series.slot.slot_at(letter.slot.as_ref().map_or(last, |slot| slot.1));
        (count, last) = (count + 1, slot.start());
        match (speaks_for(&letter, series), letter.discarded) {
            (true, true) => hidden.entry(letter.reason).or_default().push(slot),
            (true, false) => deaths.push(Death { slot, at: letter.died_at, reason: letter.reason }),
            (false, _) => {}
        }
    }
    // The letters are read first, because a discard is recorded before its letter goes.
    let mut discards = records.discards(&series.tenant, &series.name).await?;
    hidden.into_iter().for_each(|(reason, slots)| discards.add(&reason, &slots.into_iter().collect()));
    let reached = series.slot.slots(range.start(), last).len().max(1);
    Ok(Failures { read: if count < limit { range } else { range.split_at(reached).0 }, deaths, discards })
}

/// Records that the slots of these letters stay failed. Call it before the letters are removed.
pub async fn give_up(records: Records<'_>, config: &Config, letters: &[DeadLetter]) -> Result<()> {
    let mut by_series = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for letter in letters {
        let Some((tenant, (name, time))) = letter.tenant().zip(letter.slot.as_ref()) else { continue };
        let series = config.tenants.get(tenant).and_then(|tenant| tenant.series().get(name));
        if series.is_none_or(|series| speaks_for(letter, series)) {
            let slot = series.map_or(ONE_SECOND, |series| series.slot).slot_at(*time);
            by_series
                .entry((tenant, name))
                .or_default()
                .entry(letter.reason.as_str())
                .or_default()
                .push(slot);
        }
    }
    for ((tenant, series), slots) in by_series {
        let by_reason =
            slots.into_iter().map(|(reason, slots)| (reason, slots.into_iter().collect())).collect();
        records.add_discards(tenant, series, &by_reason).await?;
    }
    Ok(())
}

/// The circuits that keep the series' jobs from the upstream, on either of its queues.
pub fn open_circuits<'a>(
    processes: &'a [Process],
    series: &'a Series,
) -> impl Iterator<Item = &'a OpenCircuit> {
    let queues = [Priority::Live, Priority::Backfill].map(|priority| series.queue(priority));
    processes.iter().flat_map(|process| &process.report.circuits).filter(move |circuit| {
        queues.contains(&circuit.queue)
            && circuit.subject.as_ref().is_none_or(|name| name == series.name.as_str())
    })
}

/// A job that died on another lane says nothing about its slot: it was misrouted, or the series has moved.
fn speaks_for(letter: &DeadLetter, series: &Series) -> bool {
    matches!(&letter.queue, Some(Queue::Work { lane, .. }) if *lane == series.lane())
}
