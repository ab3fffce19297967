//! Sending dead letters round again, or giving up on them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use paceline_messages::{Headers, Job, Priority, Queue, codec, correlation};
use paceline_platform::{
    broker::Message,
    config::{Config, Series},
};
use paceline_store::dead_letters::DeadLetter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Filter, Letter};
use crate::{Error, Estimate, Fleet, Result};

const AT_ONCE: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = DeadSelection)]
pub struct Selection {
    pub filter: Filter,
    /// Must be set if the filter is empty.
    pub all: bool,
    /// The `next` of the previous page.
    pub after: Option<String>,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Handled {
    /// The letters replayed or discarded, or in a dry run the ones that would be.
    pub count: u64,
    /// Letters that cannot be replayed, and so stay: their lane has left the config, their body was cut short, or
    /// their slot has another width than the series.
    pub skipped: Vec<String>,
    /// The cause for each of those, by ID.
    #[serde(default)]
    pub why_skipped: BTreeMap<String, String>,
    pub estimate: Estimate,
    /// If there may be more, the `after` with which to go on.
    pub next: Option<String>,
}

impl Selection {
    /// Guards against a forgotten filter. Check it before narrowing the filter to the caller's tenant.
    pub fn check(&self) -> Result<()> {
        if self.filter.is_empty() && !self.all {
            return Err(Error::Invalid("give IDs or a filter, or ask for all".into()));
        }
        Ok(())
    }
}

pub async fn replay(fleet: &Fleet, selection: &Selection) -> Result<Handled> {
    let config = fleet.config.current();
    let (letters, next) = selection.filter.page(&fleet.store, selection.after.as_deref()).await?;
    let why = format!("asked for by request {}", correlation::current_or_new());
    let (mut handled, mut sends) = (Handled { next, ..Handled::default() }, Vec::new());
    let mut conflicts = BTreeMap::new();
    for letter in &letters {
        let mut destination = destination(&config, letter);
        if let Some(series) = series_of(&config, letter) {
            if !conflicts.contains_key(&series.metric_name) {
                conflicts.insert(&series.metric_name, fleet.store.width_conflict(series).await?);
            }
            if let Some(conflict) = &conflicts[&series.metric_name] {
                destination = Err(conflict.to_string());
            }
        }
        let queue = match destination {
            Ok(queue) => queue,
            Err(why) => {
                handled.skipped.push(letter.id());
                handled.why_skipped.insert(letter.id(), why);
                continue;
            }
        };
        handled.count += 1;
        handled.estimate.add(&config, &queue, 1);
        sends.push(resend(fleet, letter, queue, &why));
    }
    if !selection.dry_run {
        note_request(fleet, selection, "replay", handled.count);
        stream::iter(sends).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    }
    Ok(handled)
}

pub async fn discard(fleet: &Fleet, selection: &Selection) -> Result<Handled> {
    let (letters, next) = selection.filter.page(&fleet.store, selection.after.as_deref()).await?;
    let why = format!("asked for by request {}", correlation::current_or_new());
    if !selection.dry_run {
        note_request(fleet, selection, "discard", letters.len() as u64);
        let discard = async |letter| {
            fleet.store.discard(letter).await?;
            note(fleet, letter, "discard", &why).await;
            Result::<_>::Ok(())
        };
        let discards: Vec<_> = letters.iter().map(discard).collect();
        stream::iter(discards).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    }
    Ok(Handled { count: letters.len() as u64, next, ..Handled::default() })
}

/// A slot goes to its series' backfill queue, wherever that is now. Anything else goes back where it died.
fn destination(config: &Config, letter: &DeadLetter) -> Result<Queue, String> {
    if letter.size != letter.body.len() as u64 {
        return Err("its body was too large to keep".into());
    }
    let Some(series) = series_of(config, letter) else {
        let tenant = letter.tenant().and_then(|id| config.tenants.get(id));
        let queue =
            tenant.and_then(|tenant| tenant.queues().find(|queue| Some(queue) == letter.queue.as_ref()));
        return queue.ok_or_else(|| "its lane has left the config".into());
    };
    let width = match codec::decode(&letter.body) {
        Ok(Job::CollectSlot(job)) => job.width,
        _ => None,
    };
    match width.filter(|width| *width != series.slot) {
        None => Ok(series.queue(Priority::Backfill)),
        Some(width) => Err(format!(
            "it is for a {width} slot, but the series has {}; set slot back, or discard it",
            series.slot
        )),
    }
}

fn series_of<'a>(config: &'a Config, letter: &DeadLetter) -> Option<&'a Series> {
    config.tenants.get(letter.tenant()?)?.series.get(&letter.slot.as_ref()?.0)
}

/// Publishes the job afresh, under its own correlation ID, and only then removes the letter.
pub(crate) async fn resend(fleet: &Fleet, letter: &DeadLetter, queue: Queue, why: &str) -> Result<()> {
    let mut headers = Headers::default();
    headers.correlation_id = Some(letter.correlation_id.to_string());
    headers.traceparent = letter.traceparent.clone();
    headers.published_at = letter.published_at.map(|_| fleet.store.now());
    headers.traced = true;
    // Noted first, so that the timeline cannot show the job done before it was replayed.
    note(fleet, letter, "replay", why).await;
    fleet.broker.publish(&queue, &[Message { body: letter.body.clone(), headers }]).await?;
    Ok(fleet.store.remove_dead_letter(letter).await?)
}

pub(super) async fn note(fleet: &Fleet, letter: &DeadLetter, event: &str, detail: &str) {
    let Letter { id, tenant, .. } = Letter::from(letter);
    let subject =
        letter.slot.as_ref().map_or_else(|| id.clone(), |(series, slot)| format!("{series}@{slot}"));
    let write = async {
        tracing::info!(letter = id, "{event}: {detail}");
        fleet.journal.record(event, tenant.as_ref(), subject, detail);
    };
    correlation::scope(letter.correlation_id.clone(), write).await;
}

fn note_request(fleet: &Fleet, selection: &Selection, verb: &str, count: u64) {
    fleet.journal.record(
        "request",
        selection.filter.tenant.as_ref(),
        "dead letters",
        format_args!("{verb} {count}"),
    );
}
