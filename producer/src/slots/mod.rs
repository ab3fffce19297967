//! Reading a series, finding its holes, and queueing its slots.

pub mod backfill;
pub mod gaps;
pub(crate) mod health;
pub(crate) mod holes;
pub mod points;
pub(crate) mod widths;

use jiff::Timestamp;
use paceline_messages::{CollectSlot, Headers, Job, Slot, SlotRange};
use paceline_platform::{broker::Message, config::Series};

use crate::{Error, Result};

/// The most slots that one request looks at. A longer range is paged.
const PAGE: u64 = 20_000;

/// The messages that collect `slots`.
pub(crate) fn messages(
    series: &Series,
    slots: impl IntoIterator<Item = Slot>,
    overwrite: bool,
    headers: &Headers,
) -> Vec<Message> {
    let message = |slot| {
        let mut job = CollectSlot::new(series.tenant.clone(), series.name.clone(), slot);
        job.overwrite = overwrite;
        Message::new(&Job::CollectSlot(job), headers.clone())
    };
    slots.into_iter().map(message).collect()
}

fn check_order(from: Timestamp, to: Timestamp) -> Result<()> {
    if from > to {
        Err(Error::Invalid(format!("the range is backwards: from {from} is after to {to}")))
    } else {
        Ok(())
    }
}

/// The first page of a range, and where the next one starts.
fn first_page(range: SlotRange) -> (SlotRange, Option<Timestamp>) {
    let (page, rest) = range.split_at(PAGE);
    (page, (!rest.is_empty()).then(|| rest.start()))
}
