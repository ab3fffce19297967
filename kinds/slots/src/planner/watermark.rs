//! How a series' watermark moves. These are functions of values and a time that is passed in.

use std::time::Duration;

use jiff::Timestamp;
use paceline_messages::SlotRange;

use crate::{
    config::{LIVE_SPAN, Series},
    records::schedules::Progress,
};

/// The stored progress, adjusted to what the config now says. A series that has not begun, or that was admitted at
/// another width because it has no values, starts afresh.
pub fn reconcile(series: &Series, stored: Option<&Progress>, now: Timestamp) -> Progress {
    let on_grid = |time| series.slot.slots(time, time).start();
    let Some(stored) = stored.filter(|stored| stored.start <= now && stored.width == series.slot) else {
        let start = series.start.map_or_else(|| series.slot.slot_at(now).start(), on_grid);
        return Progress { width: series.slot, start, next: start, catch_up_range: None, audited: start };
    };
    let start = series.start.map_or(stored.start, on_grid);
    Progress {
        width: series.slot,
        start,
        next: stored.next.max(start),
        catch_up_range: stored
            .catch_up_range
            .map(|(from, to)| (from.max(start), to))
            .filter(|(from, to)| from < to),
        // An earlier start adds history that the audit has yet to see.
        audited: if start < stored.start { start } else { stored.audited.max(start) },
    }
}

/// The slots to publish as live now. They are the newest of those due; [`advance`] adds the rest to the catch-up range.
///
/// A series that is failing gets just its newest slot, and less and less often. That is enough to probe
/// with, and keeps a long outage from filling the delay queues.
pub fn live(
    series: &Series,
    progress: &Progress,
    failing_since: Option<Timestamp>,
    now: Timestamp,
) -> Option<SlotRange> {
    let due = series.slot.slots(progress.next, series.due_until(now));
    let count = match failing_since {
        None => LIVE_SPAN.as_secs() / u64::from(series.slot.as_secs()),
        Some(since) => {
            let trickle =
                (now.duration_since(since).unsigned_abs() / 4).clamp(LIVE_SPAN, Duration::from_mins(5));
            (due.end() >= due.start() + trickle).then_some(1)?
        }
    };
    Some(due.split_at(due.len().saturating_sub(count.max(1))).1).filter(|live| !live.is_empty())
}

/// Moves the watermark past `published`, which the broker has confirmed.
pub fn advance(progress: &mut Progress, published: SlotRange) {
    if progress.next < published.start() {
        progress.catch_up_range =
            Some((progress.catch_up_range.map_or(progress.next, |(from, _)| from), published.start()));
    }
    progress.next = published.end();
}

/// The oldest slots of the catch-up range, `limit` at most, leaving out those older than `catch_up`.
pub fn next_catch_up(series: &Series, progress: &Progress, limit: u64, now: Timestamp) -> Option<SlotRange> {
    let (from, to) = progress.catch_up_range?;
    Some(series.slot.slots(from.max(now - series.catch_up).min(to), to).split_at(limit).0)
}

/// Moves the start of the catch-up range to the end of `published`.
pub fn advance_catch_up(progress: &mut Progress, published: SlotRange) {
    progress.catch_up_range =
        progress.catch_up_range.map(|(_, to)| (published.end(), to)).filter(|(from, to)| from < to);
}

#[cfg(test)]
mod tests {
    use crate::config::TenantSlots;
    use std::collections::BTreeSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn series(settings: &str) -> Series {
        let text = format!(
            "[tenants.a]\nupstreams.u.base_url = 'http://x'\n[tenants.a.series.s]\nupstream = 'u'\n{settings}"
        );
        crate::parse_config("test", &text).unwrap().tenants["a"].series()["s"].clone()
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn however_ticks_are_missed_every_due_slot_is_published_and_none_early(
            width in 1..20u32,
            ticks in prop::collection::vec((prop_oneof![0..7i64, 0..400i64], any::<bool>(), 0..30u64), 1..40),
        ) {
            let series = series(&format!("slot = '{width}s'"));
            let (mut progress, mut second) = (reconcile(&series, None, at(0)), 0);
            let mut published = BTreeSet::new();
            for (late, failing, room) in ticks.into_iter().chain([(0, false, u64::MAX)]) {
                second += late;
                if let Some(range) = live(&series, &progress, failing.then(|| at(0)), at(second)) {
                    prop_assert!(range.iter().all(|slot| slot.due(series.settle) <= at(second) && published.insert(slot.start())));
                    advance(&mut progress, range);
                }
                if let Some(range) = next_catch_up(&series, &progress, room, at(second)) {
                    published.extend(range.iter().map(|slot| slot.start()));
                    advance_catch_up(&mut progress, range);
                }
            }
            let due = series.slot.slots(progress.start, series.due_until(at(second)));
            prop_assert!(due.iter().map(|slot| slot.start()).eq(published));
            prop_assert_eq!(progress.catch_up_range, None);
        }
    }

    #[test]
    fn after_downtime_the_newest_slots_are_live_and_the_oldest_are_given_up() {
        let series = series("catch_up = '1h'");
        let mut progress = reconcile(&series, None, at(0));
        let range = live(&series, &progress, None, at(7200)).unwrap();
        assert_eq!((range.start(), range.end()), (at(7180), at(7195)));
        advance(&mut progress, range);
        let range = next_catch_up(&series, &progress, u64::MAX, at(7200)).unwrap();
        assert_eq!((range.start(), range.end()), (at(3600), at(7180)));
    }

    #[test]
    fn an_earlier_start_is_audited_and_another_width_starts_afresh() {
        let stored = reconcile(&series(""), None, at(0));
        let earlier = reconcile(&series(&format!("start = {}", at(-62))), Some(&stored), at(9));
        assert_eq!((earlier.audited, earlier.next), (at(-60), at(0)));
        let wider = reconcile(&series("slot = '10s'"), Some(&stored), at(19));
        assert_eq!((wider.width.as_secs(), wider.start, wider.next), (10, at(10), at(10)));
    }
}
