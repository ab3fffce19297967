//! Which of a series' slots have failed, and why: by their dead letters, or by what is kept once those have gone.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paceline_config::Config;
use paceline_messages::{Priority, Queue};
use paceline_store::{
    Result,
    dead_letters::DeadLetter,
    processes::{OpenCircuit, Process},
};

use crate::{
    config::{Series, TenantSlots},
    grid::{Grid, SlotRange},
    intervals::Intervals,
    job::{Mode, SlotJob},
    records::{Records, backfills::Backfill, discards::Discards},
};

const ONE_SECOND: Grid = Grid::of_seconds(1);

pub struct Failures {
    /// The part of the range that was read.
    pub read: SlotRange,
    deaths: Vec<Death>,
    /// A revision stores no slot, so its death says nothing of the holes in its range.
    dead_revisions: Vec<Death>,
    pub discards: Discards,
}

struct Death {
    /// All the slots of its job. Those that are not holes may well have been stored by it.
    slots: SlotRange,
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

    /// The slots for which the latest revision that is due at `now` has died.
    pub fn of_revisions(&self, series: &Series, now: Timestamp) -> Intervals {
        let failed = |death: &Death| {
            let (at, slots) = (death.at, death.slots.iter());
            slots.filter(move |slot| series.age_at(*slot, now).is_some_and(|age| slot.due(age) <= at))
        };
        self.dead_revisions.iter().flat_map(failed).collect()
    }

    fn dead_since(&self, time: Timestamp) -> Intervals {
        union(self.deaths.iter().filter(|death| death.at >= time).map(|death| death.slots))
    }

    /// The slots that have letters, in runs of letters with one reason. The latest come first.
    pub fn dead(&self) -> Vec<(&str, Intervals)> {
        let mut deaths = Vec::from_iter(&self.deaths);
        deaths.sort_by_key(|death| std::cmp::Reverse(death.at));
        let runs = deaths.chunk_by(|a, b| a.reason == b.reason);
        runs.map(|run| (run[0].reason.as_str(), union(run.iter().map(|death| death.slots)))).collect()
    }
}

fn union(ranges: impl Iterator<Item = SlotRange>) -> Intervals {
    Vec::from_iter(ranges.map(Intervals::from)).iter().collect()
}

fn is_revision(letter: &DeadLetter) -> bool {
    SlotJob::decode(&letter.body).is_some_and(|job| matches!(job.mode, Mode::Revise(_)))
}

/// A letter is filed under the first of its job's slots.
fn slots_of(letter: &DeadLetter, series: &Series, filed_under: Timestamp) -> SlotRange {
    let range =
        SlotJob::decode(&letter.body).filter(|job| job.is_range() && job.other_grid(series).is_none());
    let range = range.map(|job| job.slots(series).split_at(series.batch).0);
    range.unwrap_or_else(|| series.slot.slot_at(filed_under).into())
}

/// Reads `range` from its start, as far as `limit` letters reach.
pub async fn find(records: Records<'_>, series: &Series, range: SlotRange, limit: usize) -> Result<Failures> {
    let filed_under = range.reaching_back(range.len() + series.batch - 1).times();
    let mut letters =
        std::pin::pin!(records.dead_slots(&series.tenant, &series.name, filed_under).take(limit));
    let (mut deaths, mut hidden, mut count, mut last) =
        (Vec::new(), BTreeMap::<_, Vec<_>>::new(), 0, range.start());
    let mut dead_revisions = Vec::new();
    while let Some(letter) = letters.try_next().await? {
        let slot = series.slot.slot_at(letter.slot.as_ref().map_or(last, |slot| slot.1));
        (count, last) = (count + 1, slot.start());
        match (speaks_for(&letter, series), letter.discarded) {
            (true, true) => hidden.entry(letter.reason).or_default().push(slot),
            (true, false) => {
                let slots = slots_of(&letter, series, last);
                let list = if is_revision(&letter) { &mut dead_revisions } else { &mut deaths };
                list.push(Death { slots, at: letter.died_at, reason: letter.reason });
            }
            (false, _) => {}
        }
    }
    // The letters are read first, because a discard is recorded before its letter goes.
    let mut discards = records.discards(&series.tenant, &series.name).await?;
    hidden.into_iter().for_each(|(reason, slots)| discards.add(&reason, &slots.into_iter().collect()));
    let reached = series.slot.slots(range.start(), last).len().max(1);
    Ok(Failures {
        read: if count < limit { range } else { range.split_at(reached).0 },
        deaths,
        dead_revisions,
        discards,
    })
}

/// Records that the slots of these letters stay failed. Call it before the letters are removed.
pub async fn give_up(records: Records<'_>, config: &Config, letters: &[DeadLetter]) -> Result<()> {
    let mut by_series = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for letter in letters.iter().filter(|letter| !is_revision(letter)) {
        let Some((tenant, (name, time))) = letter.tenant().zip(letter.slot.as_ref()) else { continue };
        let series = config.tenants.get(tenant).and_then(|tenant| tenant.series().get(name));
        if series.is_none_or(|series| speaks_for(letter, series)) {
            let slot =
                series.map_or(ONE_SECOND.slot_at(*time).into(), |series| slots_of(letter, series, *time));
            by_series
                .entry((tenant, name))
                .or_default()
                .entry(letter.reason.as_str())
                .or_default()
                .push(slot);
        }
    }
    for ((tenant, series), slots) in by_series {
        let by_reason = slots.into_iter().map(|(reason, slots)| (reason, union(slots.into_iter()))).collect();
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
