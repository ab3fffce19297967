//! Queues the jobs in a file of JSON Lines or a JSON array. If one is bad, none is sent.

mod split;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{ControlFlow, Range},
    sync::Arc,
};

use paceline_messages::{
    CorrelationId, Headers, Job, Priority, Queue, SeriesName, TenantId, codec, correlation, time,
};
use paceline_platform::{broker::Message, config::Config, telemetry::context, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use self::split::line_at;
use crate::{
    Error, Estimate, Fleet, Result, catalog,
    slots::{backfill::TRACED_UP_TO, widths},
};

const MISTAKES_LISTED: usize = 10;
/// How many jobs are held as messages at a time.
const BATCH: usize = 5000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Published {
    /// The jobs queued, or in a dry run the ones that would be.
    pub queued: u64,
    pub estimate: Estimate,
}

struct Entry {
    job: Job,
    queue: Queue,
    /// The job's own `correlation_id` field. Without one it takes the request's.
    id: Option<CorrelationId>,
}

/// A file in which every job is good. Jobs take several times the memory of their text, so it keeps only where
/// each one is, and reads it again to send it.
struct JobFile {
    text: String,
    config: Arc<Config>,
    jobs: BTreeMap<Queue, Vec<Range<usize>>>,
    /// Every series that a job names.
    series: BTreeSet<(TenantId, SeriesName)>,
}

pub async fn publish(
    fleet: &Fleet,
    file: Vec<u8>,
    scope: Option<&TenantId>,
    dry_run: bool,
) -> Result<Published> {
    let (config, scope, abandoned) = (fleet.config.current(), scope.cloned(), CancellationToken::new());
    let _abandon_on_drop = abandoned.clone().drop_guard();
    let file = Arc::new(off_thread(move || JobFile::parse(file, config, scope.as_ref(), &abandoned)).await?);

    let series = file.series.iter().map(|(tenant, name)| &file.config.tenants[tenant].series[name]);
    widths::check_if_store_is_up(&fleet.store, series.collect()).await?;

    let mut headers = context::job_headers(fleet.store.now());
    headers.traced = file.jobs.values().map(Vec::len).sum::<usize>() <= TRACED_UP_TO;
    let mut estimate = Estimate::default();
    for (queue, jobs) in &file.jobs {
        estimate.add(&file.config, queue, jobs.len());
        if !dry_run {
            tracing::info!(%queue, jobs = jobs.len(), "asked to publish jobs from a file");
            let what =
                format!("publish {} jobs from a file, as {}", jobs.len(), correlation::current_or_new());
            fleet.journal.record("request", queue.tenant(), queue, what);
            for batch in jobs.chunks(BATCH) {
                let (file, batch, headers) = (file.clone(), batch.to_vec(), headers.clone());
                let messages = off_thread(move || file.messages(batch, &headers)).await?;
                fleet.broker.publish(queue, &messages).await?;
            }
        }
    }
    Ok(Published { queued: estimate.calls, estimate })
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("reading a job file does not panic")
}

impl JobFile {
    fn parse(
        bytes: Vec<u8>,
        config: Arc<Config>,
        scope: Option<&TenantId>,
        abandoned: &CancellationToken,
    ) -> Result<Self> {
        let text = text::decode(&bytes).map_err(|e| Error::Invalid(e.to_string()))?;
        drop(bytes);
        let (mut jobs, mut series) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        let (mut bad, mut listed) = (0, String::new());
        split::each_value(&text, |place| {
            match read(&text[place.clone()], &config, scope) {
                _ if abandoned.is_cancelled() => {
                    return ControlFlow::Break(Error::Invalid("the caller has gone".into()));
                }
                Ok(Entry { job, queue, .. }) => {
                    if let Job::CollectSlot(job) = job {
                        series.insert((job.tenant, job.series));
                    }
                    jobs.entry(queue).or_default().push(place);
                }
                Err(forbidden @ Error::Forbidden(_)) => return ControlFlow::Break(forbidden),
                Err(_) if bad == MISTAKES_LISTED => {
                    return ControlFlow::Break(Error::Invalid(format!(
                        "nothing was sent, since more than {bad} jobs cannot be used. The first are:{listed}"
                    )));
                }
                Err(mistake) => {
                    bad += 1;
                    listed += &format!("\n  line {}: {mistake}", line_at(&text, place.start));
                }
            }
            ControlFlow::Continue(())
        })?;
        match bad + jobs.values().map(Vec::len).sum::<usize>() {
            0 => Err(Error::Invalid("the file holds no jobs".into())),
            all if bad > 0 => Err(Error::Invalid(format!(
                "nothing was sent, since {bad} of the {all} jobs cannot be used:{listed}"
            ))),
            _ => Ok(Self { text, config, jobs, series }),
        }
    }

    fn messages(&self, jobs: Vec<Range<usize>>, headers: &Headers) -> Result<Vec<Message>> {
        let message = |place: Range<usize>| {
            let (Entry { job, id, .. }, mut headers) =
                (read(&self.text[place], &self.config, None)?, headers.clone());
            if let Some(id) = id {
                (headers.correlation_id, headers.traced) = (Some(id.to_string()), true);
            }
            Ok(Message::new(&job, headers))
        };
        jobs.into_iter().map(message).collect()
    }
}

fn read(json: &str, config: &Config, scope: Option<&TenantId>) -> Result<Entry> {
    let invalid = |error: &dyn std::error::Error| Error::Invalid(error.to_string());
    let mut value = codec::to_value(json.as_bytes()).map_err(|e| invalid(&e))?;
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

    fn read_file(text: &str) -> Result<Vec<Message>, String> {
        let config = "[tenants.a]\ntime_zone = 'Asia/Tokyo'\nupstreams.u.base_url = 'http://x'\nseries.s.upstream = 'u'";
        let config = paceline_platform::config::parse("test", config).unwrap().into();
        let file = JobFile::parse(text.into(), config, None, &CancellationToken::new())
            .map_err(|e| e.to_string())?;
        Ok(file.messages(file.jobs.values().flatten().cloned().collect(), &Headers::default()).unwrap())
    }

    #[test]
    fn reading_stops_at_the_first_few_mistakes() {
        // What follows them is not JSON, and would be the error if it were reached.
        for file in ["7\n".repeat(50) + "{oops", format!("[{}7] {{oops", "7,\n".repeat(50))] {
            let error = read_file(&file).unwrap_err();
            assert!(error.contains("more than 10 jobs") && error.contains("line 10:"), "{error}");
            assert_eq!(error.lines().count(), 11);
        }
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
