//! Backfills: the ranges that people have asked for, and how far each has got.
//!
//! A running one is keyed by what it asks for, so asking twice makes one record. When it ends it moves to another
//! key, so the scheduler never reads past work.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paceline_broker::Message;
use paceline_env::Env;
use paceline_messages::{CorrelationId, SeriesName, TenantId};
use paceline_producer::request;
use paceline_store::{
    Result,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::{
    config::Series,
    grid::{Grid, SlotRange},
    intervals::Intervals,
    job::{self, Mode},
    records::{Records, ledgers},
};

/// How long one that has ended is kept, and how many of those are listed at a time.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const LISTED: u16 = 1000;
/// In the record, more holes than this are joined, with the slots between them. Whoever takes it up rereads those.
const MOST_INTERVALS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Backfill {
    pub id: String,
    pub series: SeriesName,
    pub metric_name: String,
    pub width: Grid,
    pub from: Timestamp,
    pub to: Timestamp,
    pub overwrite: bool,
    pub correlation_id: CorrelationId,
    pub traceparent: Option<String>,
    /// When it was last asked for. A slot whose job has died since then has failed.
    pub asked_at: Timestamp,
    /// Whether it also fetches slots that had failed before that.
    pub retries_failures: bool,
    /// The slots that have not been seen stored or failed.
    pub left: Intervals,
    /// Those of them that the API has published itself.
    pub first_window: Intervals,
    /// How many slots it had to fetch when it was asked for, at most.
    pub to_fetch: u64,
    /// How many slots its jobs have been seen to store, and how many have failed.
    pub fetched: u64,
    pub failed: u64,
    pub end: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Done,
    Cancelled,
}

impl Record for Backfill {
    const VERSION: u32 = 1;
}

impl Backfill {
    /// One that is asked for now, by the current task.
    pub fn new(env: &Env, series: &Series, range: SlotRange, overwrite: bool) -> Self {
        Self {
            id: format!("{:012x}", env.random() >> 80),
            series: series.name.clone(),
            metric_name: series.metric_name.clone(),
            width: series.slot,
            from: range.start(),
            to: range.end(),
            overwrite,
            correlation_id: env.correlation_id(),
            traceparent: env.job_headers().traceparent,
            asked_at: env.now(),
            retries_failures: true,
            left: range.into(),
            first_window: Intervals::default(),
            to_fetch: range.len(),
            fetched: 0,
            failed: 0,
            end: None,
        }
    }

    /// Its jobs for `slots`, newest first.
    pub fn messages(&self, env: &Env, series: &Series, slots: &Intervals) -> Vec<Message> {
        let mut headers = request::headers(env, self.to_fetch.div_ceil(series.batch));
        headers.correlation_id = Some(self.correlation_id.to_string());
        headers.traceparent = self.traceparent.clone();
        headers.backfill = Some(self.id.clone());
        job::messages(series, slots, Mode::of(self.overwrite), &headers)
    }

    pub fn range(&self) -> SlotRange {
        self.width.slots(self.from, self.to)
    }

    /// How many slots it still has to fetch, at most.
    pub fn remaining(&self) -> u64 {
        self.left.count(self.width).min(self.to_fetch.saturating_sub(self.fetched + self.failed))
    }

    /// How many calls those take, if each is one page.
    pub fn calls(&self, series: &Series) -> u64 {
        series.calls_for(&self.left).min(self.remaining())
    }

    /// Whether `series` is still the one that it was asked of.
    pub fn is_for(&self, series: &Series) -> bool {
        (&self.series, &self.metric_name, self.width) == (&series.name, &series.metric_name, series.slot)
    }

    /// Whether the two ask for the same thing.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.series, &self.metric_name, self.range(), self.overwrite)
            == (&other.series, &other.metric_name, other.range(), other.overwrite)
    }

    fn bounded(&self) -> Self {
        let mut copy = self.clone();
        copy.left.coalesce(MOST_INTERVALS);
        copy.first_window.coalesce(MOST_INTERVALS);
        copy
    }

    /// Its place among those that have ended, where the newest comes first.
    fn cursor(&self) -> String {
        format!("{:015}#{}", Timestamp::MAX.as_millisecond() - self.asked_at.as_millisecond(), self.id)
    }

    fn running_key(&self, tenant: &TenantId) -> Key {
        let Self { series, width, from, to, overwrite, .. } = self;
        ledgers::key(tenant, format!("running#{series}#{}#{from}#{to}#{overwrite}", width.width))
    }
}

/// The topic of the hint that a tenant has a backfill more or less.
pub fn topic(tenant: &TenantId) -> String {
    format!("backfills {tenant}")
}

impl Records<'_> {
    /// Those of one series, or of all.
    pub async fn running_backfills(
        self,
        tenant: &TenantId,
        series: Option<&SeriesName>,
    ) -> Result<Vec<Backfill>> {
        let prefix = series.map_or("running#".into(), |series| format!("running#{series}#"));
        self.query(ledgers::key(tenant, prefix)).try_collect().await
    }

    /// Up to `limit` of them, for an estimate.
    pub async fn some_running_backfills(self, tenant: &TenantId, limit: u16) -> Result<Vec<Backfill>> {
        self.query_first(ledgers::key(tenant, "running#"), limit).try_collect().await
    }

    /// A page of those that have ended, newest first, and the `after` with which to ask for the next.
    pub async fn ended_backfills(
        self,
        tenant: &TenantId,
        after: Option<&str>,
    ) -> Result<(Vec<Backfill>, Option<String>)> {
        let page: Vec<Backfill> = match after {
            None => self.query_first(ledgers::key(tenant, "ended#"), LISTED).try_collect().await?,
            Some(after) => {
                // `!` sorts before, and `~` after, every character of a cursor.
                let first = format!("ended#{after:.64}!").min("ended#~".into());
                let rest = self.query_between(ledgers::key(tenant, first), "ended#~".into());
                rest.take(LISTED.into()).try_collect().await?
            }
        };
        let next = page.last().filter(|_| page.len() == usize::from(LISTED)).map(Backfill::cursor);
        Ok((page, next))
    }

    /// Stores a request in place of `old`, or of none. `false` if that is not what is there.
    pub async fn put_backfill(
        self,
        tenant: &TenantId,
        new: &Backfill,
        old: Option<&Backfill>,
    ) -> Result<bool> {
        // Its own time passes too, because a request that is sent twice meets its own first try.
        let write = self.write(new.running_key(tenant)).value(":id", &new.id).value(":new", new.asked_at);
        let write = match old {
            Some(old) => write.when("#id = :id AND #asked_at IN (:old, :new)").value(":old", old.asked_at),
            None => write.when("attribute_not_exists(#pk) OR #id = :id AND #asked_at = :new"),
        };
        write.put(&new.bounded()).await
    }

    /// The record of its end is written first, so it is always listed.
    pub async fn end_backfill(self, tenant: &TenantId, backfill: &Backfill, end: End) -> Result<()> {
        let ended = ledgers::key(tenant, format!("ended#{}", backfill.cursor()));
        let record = Backfill { end: Some(end), first_window: Intervals::default(), ..backfill.bounded() };
        self.write(ended).expiring(self.now() + KEPT_FOR).put(&record).await?;

        let running = self.write(backfill.running_key(tenant)).when("#id = :id AND #asked_at = :asked_at");
        running.value(":id", &backfill.id).value(":asked_at", backfill.asked_at).delete().await.map(drop)
    }
}
