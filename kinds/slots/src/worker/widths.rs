//! Keeps a lane from storing a slot of another width than its series' values have.
//!
//! A series costs a read before its first job and two writes before its first value, and after that nothing.

use std::collections::HashMap;

use paceline_messages::{Reason, SeriesName};
use paceline_workers::{Context, Outcome};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    config::Series,
    grid::Grid,
    job::SlotJob,
    records::{StoreRecords, widths::WidthConflict},
};

pub struct Widths {
    /// When the lane took up its settings.
    since: Instant,
    known: Mutex<HashMap<SeriesName, Stored>>,
}

#[derive(Clone, Copy)]
enum Stored {
    /// As it was read. Without a pin, another replica may still decide otherwise.
    Read(Option<Grid>),
    Pinned(Grid),
}

impl Default for Widths {
    fn default() -> Self {
        Self { since: Instant::now(), known: Mutex::default() }
    }
}

/// It holds no settings, so it is never a reason to restart a lane.
impl PartialEq for Widths {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Widths {
    /// Refuses a job before it costs a call, unless the job, the config and the store agree.
    pub async fn check(&self, job: &SlotJob, series: &Series, context: &Context) -> Result<(), Outcome> {
        if let Some(width) = job.other_grid(series) {
            return Err(self.mismatch(&width, series, context));
        }
        let known = self.known.lock().get(&series.name).copied();
        let stored = match known {
            Some(stored) => stored,
            None => {
                let read = context.store().records().stored_width(&series.tenant, &series.metric_name);
                let width = Box::pin(read).await?;
                *self.known.lock().entry(series.name.clone()).or_insert(Stored::Read(width))
            }
        };
        match stored {
            Stored::Read(None) => Ok(()),
            Stored::Read(Some(width)) | Stored::Pinned(width) => agree(series, width),
        }
    }

    /// Call it after [`check`](Self::check), just before a write, so that a series with no value stays free to change.
    pub async fn pin(&self, series: &Series, context: &Context) -> Result<(), Outcome> {
        let known = self.known.lock().get(&series.name).copied();
        if let Some(Stored::Pinned(width)) = known {
            return agree(series, width);
        }
        // Noted before the first value, so that a purge finds every one.
        Box::pin(context.store().note_metric(&series.tenant, &series.metric_name)).await?;
        let width = Box::pin(context.store().records().pin_width(&series.metric_name, series.slot)).await?;
        self.known.lock().insert(series.name.clone(), Stored::Pinned(width));
        agree(series, width)
    }

    /// A job that is newer than our settings may come from a config that we have yet to load, so it waits. One that
    /// is older was queued before the edit, and waiting would only send it round the delay queues.
    fn mismatch(&self, width: &str, series: &Series, context: &Context) -> Outcome {
        let detail = format!(
            "the job is for a {width} slot, but the series has {}; set slot back and replay it, or discard it",
            series.slot
        );
        match context.published_at() {
            Some(published) if published > context.now() - self.since.elapsed() => {
                context.unknown(Reason::WidthMismatch, detail)
            }
            _ => Outcome::dead(Reason::WidthMismatch, detail),
        }
    }
}

fn agree(series: &Series, stored: Grid) -> Result<(), Outcome> {
    WidthConflict::between(series, stored)
        .map_or(Ok(()), |conflict| Err(Outcome::dead(Reason::WidthMismatch, conflict)))
}
