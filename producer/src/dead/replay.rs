//! Replaying and discarding dead letters.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use paceline_broker::Message;
use paceline_config::Config;
use paceline_messages::{Headers, Queue, correlation};
use paceline_service::Fleet;
use paceline_store::dead_letters::DeadLetter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Filter;
use crate::{Error, Estimate, Kinds, Result};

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

pub async fn replay(fleet: &Fleet, kinds: &Kinds, selection: &Selection) -> Result<Handled> {
    let config = fleet.config.current();
    let (letters, next) = selection.filter.page(&fleet.store, selection.after.as_deref()).await?;
    let why = format!("asked for by request {}", fleet.env.correlation_id());
    let (mut handled, mut sends) = (Handled { next, ..Handled::default() }, Vec::new());
    let mut calls = HashMap::<_, u64>::new();
    let mut replays: Vec<_> = letters.iter().map(|letter| (letter, origin(&config, letter))).collect();
    for kind in kinds.iter() {
        kind.reroute(&fleet.store, &config, &mut replays).await?;
    }
    for (letter, destination) in replays {
        let is_whole = letter.size == letter.body.len() as u64;
        let destination = if is_whole { destination } else { Err("its body was too large to keep".into()) };
        let queue = match destination {
            Ok(queue) => queue,
            Err(why) => {
                handled.skipped.push(letter.id());
                handled.why_skipped.insert(letter.id(), why);
                continue;
            }
        };
        handled.count += 1;
        *calls.entry(queue.clone()).or_default() += 1;
        sends.push((letter, queue));
    }
    calls.iter().for_each(|(queue, calls)| handled.estimate.add(&config, queue, *calls, fleet.env.now()));
    if !selection.dry_run {
        note_request(fleet, selection, "replay", handled.count);
        resend(fleet, &sends, &why).await?;
    }
    Ok(handled)
}

pub async fn discard(fleet: &Fleet, kinds: &Kinds, selection: &Selection) -> Result<Handled> {
    let (letters, next) = selection.filter.page(&fleet.store, selection.after.as_deref()).await?;
    let why = format!("asked for by request {}", fleet.env.correlation_id());
    if !selection.dry_run {
        note_request(fleet, selection, "discard", letters.len() as u64);
        for kind in kinds.iter() {
            kind.discard(&fleet.store, &fleet.config.current(), &letters).await?;
        }
        let (to_hide, to_remove): (Vec<_>, Vec<_>) =
            letters.iter().partition(|it| it.is_old && it.slot.is_some());
        // As release 0.1.0 does, whose scheduler would otherwise fetch the slots again.
        let hidden: Vec<_> =
            to_hide.into_iter().map(|it| DeadLetter { discarded: true, ..it.clone() }).collect();
        for batch in hidden.chunks(AT_ONCE) {
            try_join_all(batch.iter().map(|letter| fleet.store.archive(letter))).await?;
        }
        fleet.store.remove_dead_letters(to_remove).await?;
        for letter in &letters {
            note(fleet, letter, "discard", &why).await;
        }
    }
    Ok(Handled { count: letters.len() as u64, next, ..Handled::default() })
}

/// The queue in which the job died, if that is still in the config.
fn origin(config: &Config, letter: &DeadLetter) -> Result<Queue, String> {
    let tenant = letter.tenant().and_then(|id| config.tenants.get(id));
    let queue = tenant.and_then(|tenant| tenant.queues().find(|queue| Some(queue) == letter.queue.as_ref()));
    queue.ok_or_else(|| "its lane has left the config".into())
}

/// Publishes each job afresh to its queue, under its own correlation ID, and only then removes the letter.
pub async fn resend(fleet: &Fleet, replays: &[(&DeadLetter, Queue)], why: &str) -> Result<()> {
    for batch in replays.chunks(AT_ONCE) {
        try_join_all(batch.iter().map(|(letter, queue)| publish(fleet, letter, queue, why))).await?;
        fleet.store.remove_dead_letters(Vec::from_iter(batch.iter().map(|replay| replay.0))).await?;
    }
    Ok(())
}

async fn publish(fleet: &Fleet, letter: &DeadLetter, queue: &Queue, why: &str) -> Result<()> {
    let mut headers = Headers::default();
    headers.correlation_id = Some(letter.correlation_id.to_string());
    headers.traceparent = letter.traceparent.clone();
    headers.published_at = letter.published_at.map(|_| fleet.store.now());
    headers.traced = true;
    // Noted first, so that the timeline cannot show the job done before it was replayed.
    note(fleet, letter, "replay", why).await;
    Ok(fleet.broker.publish(queue, &[Message { body: letter.body.clone(), headers }]).await?)
}

pub(super) async fn note(fleet: &Fleet, letter: &DeadLetter, event: &str, detail: &str) {
    let id = letter.id();
    let subject =
        letter.slot.as_ref().map_or_else(|| id.clone(), |(series, slot)| format!("{series}@{slot}"));
    let write = async {
        tracing::info!(letter = id, "{event}: {detail}");
        fleet.journal.record(event, letter.tenant(), subject, detail);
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
