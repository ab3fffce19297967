//! People who delete stored slots, and readers who ask what is to become of a series' holes.

use fastrand::Rng;
use jiff::Timestamp;

use super::{Slot, Trial};
use crate::world::{OPERATOR, Point, Reply};

/// A reader asks about this many slots on each side of the one that it looks at.
const AROUND: u32 = 30;

impl Trial<'_> {
    /// In each turn, looks at the holes near a slot that has just been deleted, a live one and a backfilled one.
    pub(super) async fn make_and_look_for_holes(self, mut random: Rng) {
        let metrics: Vec<_> = self.plan.tenants.iter().flat_map(super::Tenant::metrics).collect();
        while self.next_turn().await {
            let metric = random.choice(&metrics).expect("some tenant has series");
            // Backfills go back in time, so the oldest slot is of the latest.
            let backfilled = self.notes.borrow().backfilled.keys().find(|slot| slot.0 == *metric).cloned();
            let live = (metric.clone(), self.world.now());
            for slot in [self.delete(&mut random), Some(live), backfilled].into_iter().flatten() {
                self.note_pending(slot).await;
            }
        }
    }

    /// Deletes one of the slots that were stored last, or one of any age.
    fn delete(self, random: &mut Rng) -> Option<Slot> {
        let (history, mut notes) = (self.world.history(), self.notes.borrow_mut());
        let among = if random.bool() { 10 } else { usize::MAX };
        let writes: Vec<_> =
            history.writes.iter().rev().filter(|write| write.is_point()).take(among).collect();
        let (metric, start, _) = Point::of(&random.choice(writes)?.item);
        let slot = (metric.to_owned(), start);
        if notes.deleted.contains_key(&slot) {
            return None;
        }
        self.world.database.delete_point(metric, start);
        notes.deleted.insert(slot.clone(), self.world.now());
        Some(slot)
    }

    async fn note_pending(self, (metric, near): Slot) {
        let ((tenant, series), width) = (metric.split_once('#').expect("it has a tenant"), self.plan.slot);
        let (from, to, asked) = (near - width * AROUND, near + width * AROUND, self.world.now());
        let path = format!("/v1/tenants/{tenant}/series/{series}/gaps?from={from:.0}&to={to:.0}");
        let body = match self.world.get_as(OPERATOR, &path).await {
            Some(Reply { status: 200, body }) => body,
            None | Some(Reply { status: 429 | 503, .. }) => return,
            Some(refusal) => panic!("{path} gave {refusal:?}"),
        };
        for gap in
            body["gaps"].as_array().expect("it lists gaps").iter().filter(|gap| gap["state"] == "pending")
        {
            let from: Timestamp = serde_json::from_value(gap["from"].clone()).expect("a gap has a start");
            let starts =
                (0..gap["slots"].as_u64().expect("it counts its slots")).map(|n| from + width * n as u32);
            self.notes.borrow_mut().pending.extend(starts.map(|start| ((metric.clone(), start), asked)));
        }
    }
}
