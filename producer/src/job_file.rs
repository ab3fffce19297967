//! Queues the jobs in a file of JSON Lines or a JSON array. If one is bad, none is sent.

use std::collections::BTreeMap;

use paceline_messages::{CorrelationId, Job, Priority, Queue, TenantId, codec, correlation, time};
use paceline_platform::{broker::Message, config::Config, telemetry::context, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

use crate::{
    Error, Estimate, Fleet, Result, catalog,
    slots::{backfill::TRACED_UP_TO, widths},
};

const MISTAKES_LISTED: usize = 10;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Published {
    /// The jobs queued, or in a dry run the ones that would be.
    pub queued: u64,
    pub estimate: Estimate,
}

#[derive(Debug, PartialEq)]
struct Entry {
    job: Job,
    queue: Queue,
    /// The job's own `correlation_id` field. Without one it takes the request's.
    id: Option<CorrelationId>,
}

pub async fn publish(
    fleet: &Fleet,
    file: &[u8],
    scope: Option<&TenantId>,
    dry_run: bool,
) -> Result<Published> {
    let config = fleet.config.current();
    let entries = parse(file, &config, scope)?;
    let series = widths::series_of(&config, entries.iter().map(|entry| &entry.job));
    widths::check_if_store_is_up(&fleet.store, series).await?;
    let mut headers = context::job_headers(fleet.store.now());
    headers.traced = entries.len() <= TRACED_UP_TO;
    let mut batches: BTreeMap<Queue, Vec<Message>> = BTreeMap::new();
    for Entry { job, queue, id } in entries {
        let mut headers = headers.clone();
        if let Some(id) = id {
            (headers.correlation_id, headers.traced) = (Some(id.to_string()), true);
        }
        batches.entry(queue).or_default().push(Message::new(&job, headers));
    }
    let mut estimate = Estimate::default();
    for (queue, messages) in &batches {
        estimate.add(&config, queue, messages.len());
        if !dry_run {
            tracing::info!(%queue, jobs = messages.len(), "asked to publish jobs from a file");
            let what =
                format!("publish {} jobs from a file, as {}", messages.len(), correlation::current_or_new());
            fleet.journal.record("request", queue.tenant(), queue, what);
            fleet.broker.publish(queue, messages).await?;
        }
    }
    Ok(Published { queued: estimate.calls, estimate })
}

fn parse(file: &[u8], config: &Config, scope: Option<&TenantId>) -> Result<Vec<Entry>> {
    let text = text::decode(file).map_err(|e| Error::Invalid(e.to_string()))?;
    let (mut entries, mut mistakes) = (Vec::new(), Vec::new());
    for raw in split(&text)? {
        match read(raw, config, scope) {
            Ok(entry) => entries.push(entry),
            Err(forbidden @ Error::Forbidden(_)) => return Err(forbidden),
            Err(mistake) => mistakes.push((raw.get().as_ptr().addr() - text.as_ptr().addr(), mistake)),
        }
    }
    if mistakes.is_empty() {
        return if entries.is_empty() {
            Err(Error::Invalid("the file holds no jobs".into()))
        } else {
            Ok(entries)
        };
    }
    let locate =
        |(offset, mistake): &(usize, Error)| format!("\n  line {}: {mistake}", line_at(&text, *offset));
    let listed: String = mistakes.iter().take(MISTAKES_LISTED).map(locate).collect();
    let (bad, all) = (mistakes.len(), mistakes.len() + entries.len());
    Err(Error::Invalid(format!("nothing was sent, since {bad} of the {all} jobs cannot be used:{listed}")))
}

/// The top-level values, with arrays opened. Line breaks do not matter, so pretty-printed jobs work too.
fn split(text: &str) -> Result<Vec<&RawValue>> {
    let mut jobs = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        // The parser notices an unclosed job only on a later line, so the error also says where the job began.
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        let invalid = |error| {
            let line = line_at(text, start);
            Error::Invalid(format!(
                "nothing was sent, since what starts on line {line} is not valid JSON: {error}"
            ))
        };
        match values.next().transpose().map_err(invalid)? {
            None => return Ok(jobs),
            Some(array) if array.get().starts_with('[') => {
                jobs.extend(serde_json::from_str::<Vec<&RawValue>>(array.get()).map_err(invalid)?)
            }
            Some(job) => jobs.push(job),
        }
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

fn read(raw: &RawValue, config: &Config, scope: Option<&TenantId>) -> Result<Entry> {
    let invalid = |error: &dyn std::error::Error| Error::Invalid(error.to_string());
    let mut value = codec::to_value(raw.get().as_bytes()).map_err(|e| invalid(&e))?;
    let named = value.get("tenant").and_then(Value::as_str);
    if let Some(only) = scope.filter(|only| named.is_some_and(|named| named != only.as_str())) {
        return Err(Error::Forbidden(format!("this token may publish only for tenant {only}")));
    }
    // On the wire a time needs its offset. Here, as on the command line, it may be in the tenant's zone.
    if let Some(tenant) = named.and_then(|name| config.tenants.get(name))
        && let Some(Value::String(slot)) = value.get_mut("slot")
    {
        *slot = time::parse_absolute(slot, Some(&tenant.time_zone)).map_err(|e| invalid(&e))?.to_string();
    }
    let mut job = codec::from_value(&value).map_err(|e| invalid(&e))?;
    let id = value
        .get("correlation_id")
        .and_then(Value::as_str)
        .map(str::parse)
        .transpose()
        .map_err(|e| invalid(&e))?;
    Ok(Entry { queue: route(&mut job, config)?, job, id })
}

/// Checks a job against the config, completes it, and picks its queue.
fn route(job: &mut Job, config: &Config) -> Result<Queue> {
    let tenant = catalog::tenant(config, job.tenant())?;
    match job {
        Job::CollectSlot(job) => {
            let series = catalog::series(&tenant, &job.series)?;
            if let Some(width) = job.width.replace(series.slot).filter(|width| *width != series.slot) {
                return Err(Error::Invalid(format!(
                    "the job is for a {width} slot, but the series has {}",
                    series.slot
                )));
            }
            job.slot = series.slot.slot_at(job.slot).start();
            Ok(series.queue(Priority::Backfill))
        }
        Job::SyncRoom(job) => match &tenant.graph {
            // Whether a room has been discovered is the worker's to find out.
            Some(graph) if graph.rooms.get(&job.room, true).is_some() => {
                Ok(paceline_messages::Lane::Rooms.queue(&tenant.id, Priority::Live))
            }
            Some(_) => Err(Error::Invalid(format!("tenant {} has no room {}", tenant.id, job.room))),
            None => Err(Error::Invalid(format!("tenant {} has no rooms", tenant.id))),
        },
        _ => Err(Error::Invalid("only collect_slot and sync_room jobs can be published".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_file(text: &str) -> Result<Vec<Entry>, String> {
        let config = "[tenants.a]\ntime_zone = 'Asia/Tokyo'\nupstreams.u.base_url = 'http://x'\nseries.s.upstream = 'u'";
        parse(text.as_bytes(), &paceline_platform::config::parse("test", config).unwrap(), None)
            .map_err(|e| e.to_string())
    }

    fn job(slot: &str) -> String {
        format!(r#"{{"type": "collect_slot", "tenant": "a", "series": "s", "slot": {slot}}}"#)
    }

    #[test]
    fn every_way_of_saving_the_same_jobs_gives_the_same_jobs() {
        let (first, second) = (job(r#""2025-12-03T10:23:00Z""#), job(r#""2025-12-03T10:23:05Z""#));
        let expected = read_file(&format!("{first}\n{second}\n")).unwrap();
        assert_eq!(expected.len(), 2);
        for variant in [
            format!("\u{feff}\r\n{first}\r\n\r\n  {second}"),
            format!("[\n{},\n{second}\n]", first.replace(", ", ",\n  ")),
            job(r#""2025/12/03 19:23""#) + &job("1764757387"),
        ] {
            assert_eq!(read_file(&variant).unwrap(), expected, "{variant}");
        }
    }

    #[test]
    fn each_bad_line_is_named() {
        let good = job("1764757380");
        let error =
            read_file(&format!("{good}\n\n{}\n{}", job(r#""03/12/2025""#), good.replace("\"s\"", "\"t\"")))
                .unwrap_err();
        assert!(error.contains("line 3: cannot read the time \"03/12/2025\""), "{error}");
        assert!(error.contains("line 4: tenant a has no series t; it has s"), "{error}");
        assert!(read_file(&format!("{good}\n{{oops")).unwrap_err().contains("line 2"));
    }
}
