//! What the upstream has for a range. Any page may hold rows of any slot, so there is no answer before the last.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use jiff::Timestamp;
use paceline_env::Env;
use paceline_messages::Reason;
use paceline_text::excerpt;
use paceline_upstream::{Redact, Reply, UpstreamError};

use super::{
    page::{self, Next, Page},
    rows::{self, Dropped, Table},
    value::{self, Found},
};
use crate::{
    config::{Missing, Reading, SOLE_VALUE, Series},
    grid::{Slot, SlotRange},
    records::{Content, Decimal},
};

const MOST_PAGES: usize = 200;
/// Rows of more bytes than this are read on another thread.
const LONG: usize = 64 * 1024;

/// The replies so far to the calls for one range.
pub struct Pages<'a> {
    pub series: &'a Series,
    pub range: SlotRange,
    pub count: usize,
    next: Option<Next>,
    table: Option<Table>,
    /// A digest of each page's rows.
    seen: HashSet<u64>,
    doubt: Option<String>,
    /// For a series with `value`.
    found: Option<Found>,
}

/// One reply, as its series reads it.
pub(super) enum Read {
    Value(Found),
    Rows(Page),
}

pub struct Answer {
    /// The slots for which the upstream has something.
    pub slots: BTreeMap<Timestamp, Content>,
    /// What any other slot is stored as, or why it cannot be.
    pub blank: Result<Content, String>,
    /// For `paceline check`: how a `value` was found.
    pub found: Option<Found>,
    pub dropped: Dropped,
}

impl Read {
    pub fn has_data(&self) -> bool {
        match self {
            Self::Value(found) => !found.was_absent,
            Self::Rows(page) => !page.rows.is_empty(),
        }
    }
}

impl<'a> Pages<'a> {
    pub fn new(series: &'a Series, range: SlotRange) -> Self {
        Self {
            series,
            range,
            count: 0,
            next: None,
            table: None,
            seen: HashSet::new(),
            doubt: None,
            found: None,
        }
    }

    pub fn has_more(&self) -> bool {
        self.count == 0 || self.next.is_some()
    }

    pub fn next(&self) -> Option<&Next> {
        self.next.as_ref()
    }

    /// Takes a reply that no call of ours has brought.
    pub async fn add_saved(&mut self, env: &Env, reply: &Reply) -> Result<(), UpstreamError> {
        let read = self.read(env, reply, &|_| false, &str::to_owned).await?;
        self.add(env, read, &str::to_owned).await
    }

    pub(super) async fn read(
        &self,
        env: &Env,
        reply: &Reply,
        was_asked: &(dyn Fn(&str) -> bool + Sync),
        redact: Redact<'_>,
    ) -> Result<Read, UpstreamError> {
        let Series { reading, missing, tenant, .. } = self.series;
        match reading {
            Reading::Value(pointer) => {
                value::Reader { pointer, missing: *missing, was_asked, redact }.read(reply).map(Read::Value)
            }
            Reading::Rows(rows) => {
                let reader =
                    page::Reader { env, tenant: tenant.as_str(), rows, sent: self.next(), was_asked, redact };
                Box::pin(reader.read(reply)).await.map(Read::Rows)
            }
        }
    }

    pub(super) async fn add(
        &mut self,
        env: &Env,
        read: Read,
        redact: Redact<'_>,
    ) -> Result<(), UpstreamError> {
        self.count += 1;
        let Page { rows, next, doubt } = match read {
            Read::Rows(page) => page,
            Read::Value(found) => {
                self.found = Some(found);
                return Ok(());
            }
        };
        let mut digest = DefaultHasher::new();
        rows.hash(&mut digest);
        // Some upstreams answer for ever with the same rows, each time under a fresh token.
        let is_repeat = !self.seen.insert(digest.finish()) && !rows.is_empty();
        if next.is_some() && (is_repeat || next == self.next) {
            let why =
                format!("the pages go round in a circle; check `next`: page {} repeats another", self.count);
            return Err(UpstreamError::Transient(Reason::UnreadableReply, why));
        } else if next.is_some() && self.count == MOST_PAGES {
            return Err(UpstreamError::Transient(
                Reason::TooLarge,
                format!("there are over {MOST_PAGES} pages"),
            ));
        }
        (self.next, self.doubt) = (next, self.doubt.take().or(doubt));

        let new = || Table::new(self.series.slot, self.series.zone().clone(), self.range.times());
        let (mut table, is_long) = (self.table.take().unwrap_or_else(new), rows.len() > LONG);
        let add = move || table.add(&rows).map(|()| table);
        let added = if is_long { Box::pin(env.compute(add)).await } else { add() };
        self.table = Some(added.map_err(|error| failure(error, redact))?);
        Ok(())
    }

    pub fn finish(self) -> Result<Answer, UpstreamError> {
        let (rows, dropped) =
            (self.series.rows(), self.table.as_ref().map(|table| table.dropped).unwrap_or_default());
        let total =
            rows.and_then(|rows| rows.total_given(self.table.as_ref().is_some_and(|it| it.has_sole_value)));
        let slots = match (self.table, &self.found) {
            (Some(table), _) => table.finish(total).map_err(|error| failure(error, &str::to_owned))?,
            (None, Some(Found { value, was_absent: false, .. })) => {
                [(self.range.start(), value.clone().into())].into()
            }
            _ => BTreeMap::new(),
        };
        let total =
            total.filter(|total| *total != SOLE_VALUE || slots.values().all(|slot| slot.value.is_some()));
        let blank = match (self.series.missing, self.doubt) {
            (_, Some(doubt)) => Err(doubt),
            (Missing::Fail, _) => {
                Err("the reply has no rows for some slots, and `missing` is \"fail\"".into())
            }
            (Missing::Zero, _) if rows.is_none() => Ok(Decimal::zero().into()),
            (Missing::Zero, _) => {
                Ok(Content { value: total.map(|_| Decimal::zero()), rows: Some(Vec::new()) })
            }
            (Missing::Empty, _) => Ok(Content { value: None, rows: Some(Vec::new()) }),
        };
        Ok(Answer { slots, blank, found: self.found, dropped })
    }
}

impl Answer {
    /// What to store for `slot`, or why there is nothing.
    pub fn take(&mut self, slot: Slot) -> Result<Content, String> {
        self.slots.remove(&slot.start()).map_or_else(|| self.blank.clone(), Ok)
    }
}

fn failure(error: rows::Error, redact: Redact<'_>) -> UpstreamError {
    match error {
        rows::Error::Unreadable(why) => {
            UpstreamError::Transient(Reason::UnreadableReply, excerpt(&redact(&why), 550))
        }
        rows::Error::TooLarge(why) => UpstreamError::Transient(Reason::TooLarge, why),
    }
}
