//! Removes the dead letters of the slots that a job has just seen to. The scheduler finds the ones that this misses.

use std::{collections::HashMap, time::Duration};

use futures::TryStreamExt;
use paceline_messages::SeriesName;
use paceline_store::{Result, Store};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    config::Series,
    grid::SlotRange,
    job::{Mode, SlotJob},
};

/// A series that is found to have no letters is taken to have none for this long, so a backfill seldom looks.
const TRUSTED_FOR: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Letters(Mutex<HashMap<SeriesName, (Instant, bool)>>);

/// It holds no settings, so it is never a reason to restart a lane.
impl PartialEq for Letters {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Letters {
    pub async fn remove(&self, store: &Store, series: &Series, range: SlotRange, mode: Mode) -> Result<()> {
        let known = self.0.lock().get(&series.name).copied().filter(|(at, _)| at.elapsed() < TRUSTED_FOR);
        let has_any = match known {
            Some((_, has_any)) => has_any,
            None => {
                // So that the jobs which come meanwhile do not all ask too.
                self.0.lock().entry(series.name.clone()).or_insert((Instant::now(), false)).0 =
                    Instant::now();
                let has_any = store.has_dead_slots(&series.tenant, &series.name).await?;
                self.0.lock().insert(series.name.clone(), (Instant::now(), has_any));
                has_any
            }
        };
        if has_any {
            let mut letters: Vec<_> =
                store.dead_slots(&series.tenant, &series.name, range.times()).try_collect().await?;
            let is_done =
                |job: SlotJob| job.slots(series).end() <= range.end() && job.is_done_by(mode, series);
            letters.retain(|letter| !letter.discarded && SlotJob::decode(&letter.body).is_some_and(is_done));
            store.remove_dead_letters(&letters).await?;
        }
        Ok(())
    }
}
