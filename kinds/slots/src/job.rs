//! The two types of job, `collect_slot` and `collect_range`, as what they ask of a series.

use jiff::Timestamp;
use paceline_broker::Message;
use paceline_messages::{CollectRange, CollectSlot, Headers, Job, SeriesName, SlotWidth, TenantId, codec};

use crate::{config::Series, grid::SlotRange, intervals::Intervals};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// Store the slots that are not stored.
    Fill,
    Overwrite,
    /// Read again the stored slots whose revision had fallen due at this time.
    Revise(Timestamp),
}

impl Mode {
    pub fn of(overwrite: bool) -> Self {
        if overwrite { Self::Overwrite } else { Self::Fill }
    }
}

/// A job of either type.
#[derive(Debug, Clone)]
pub struct SlotJob {
    pub tenant: TenantId,
    pub series: SeriesName,
    pub mode: Mode,
    pub from: Timestamp,
    /// `None` for the one slot that holds `from`.
    to: Option<Timestamp>,
    width: Option<SlotWidth>,
    zone: Option<String>,
}

impl SlotJob {
    pub fn of(job: Job) -> Option<Self> {
        match job {
            Job::CollectSlot(CollectSlot { tenant, series, slot, width, overwrite, .. }) => Some(Self {
                tenant,
                series,
                mode: Mode::of(overwrite),
                from: slot,
                to: None,
                width,
                zone: None,
            }),
            Job::CollectRange(CollectRange {
                tenant,
                series,
                from,
                to,
                width,
                zone,
                overwrite,
                revise_at,
                ..
            }) => {
                let mode = revise_at.filter(|_| !overwrite).map_or(Mode::of(overwrite), Mode::Revise);
                Some(Self { tenant, series, mode, from, to: Some(to), width, zone })
            }
            _ => None,
        }
    }

    pub fn decode(body: &[u8]) -> Option<Self> {
        Self::of(codec::decode(body).ok()?)
    }

    pub fn is_range(&self) -> bool {
        self.to.is_some()
    }

    pub fn slots(&self, series: &Series) -> SlotRange {
        self.to.map_or_else(|| series.slot.slot_at(self.from).into(), |to| series.slot.slots(self.from, to))
    }

    /// Whether it has nothing left to do once a job of another `mode` has succeeded for all its slots.
    pub fn is_done_by(&self, mode: Mode, series: &Series) -> bool {
        let covers = match (mode, self.mode) {
            (Mode::Overwrite, _) | (Mode::Fill, Mode::Fill) => true,
            (Mode::Revise(done), Mode::Revise(asked)) => done >= asked,
            _ => false,
        };
        covers && self.other_grid(series).is_none()
    }

    /// The grid that the publisher assumed, in words, if it is not the series'. A `collect_slot` states no zone.
    pub fn other_grid(&self, series: &Series) -> Option<String> {
        let width = self.width?;
        let is_same =
            width == series.slot.width && (!self.is_range() || self.zone.as_deref() == series.slot.zone());
        (!is_same).then(|| self.zone.as_ref().map_or(width.to_string(), |zone| format!("{width} ({zone})")))
    }
}

/// The job for `range`. That of a plain series is one slot, and a job that every release can do.
pub fn new(series: &Series, range: SlotRange, mode: Mode) -> Job {
    let (tenant, name, overwrite) = (series.tenant.clone(), series.name.clone(), mode == Mode::Overwrite);
    if series.is_plain() && range.len() == 1 {
        let mut job = CollectSlot::new(tenant, name, series.slot.width.slot_at(range.start()));
        job.overwrite = overwrite;
        return Job::CollectSlot(job);
    }
    let mut job = CollectRange::new(tenant, name, range.start(), range.end());
    (job.width, job.zone, job.overwrite) =
        (Some(series.slot.width), series.slot.zone().map(Into::into), overwrite);
    job.revise_at = if let Mode::Revise(time) = mode { Some(time) } else { None };
    Job::CollectRange(job)
}

/// The fewest jobs that cover `slots`, newest first.
pub fn all(series: &Series, slots: &Intervals, mode: Mode) -> Vec<Job> {
    slots.batches(series.slot, series.batch).map(|range| new(series, range, mode)).collect()
}

pub fn messages(series: &Series, slots: &Intervals, mode: Mode, headers: &Headers) -> Vec<Message> {
    all(series, slots, mode).iter().map(|job| Message::new(job, headers.clone())).collect()
}
