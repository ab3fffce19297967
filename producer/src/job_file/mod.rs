//! Queues the jobs in a file of JSON Lines or a JSON array. If one is bad, none is sent.

mod split;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{ControlFlow, Range},
    sync::Arc,
};

use paceline_broker::Message;
use paceline_config::Config;
use paceline_messages::{CorrelationId, Headers, Queue, TenantId, codec};
use paceline_service::Fleet;
use paceline_text as text;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::split::line_at;
use crate::{Error, Estimate, Kinds, Result, Routed, request};

pub use crate::request::Published;

const MISTAKES_LISTED: usize = 10;
/// How many jobs are held as messages at a time.
const BATCH: usize = 5000;

struct Entry {
    routed: Routed,
    /// The job's own `correlation_id` field. Without one it takes the request's.
    id: Option<CorrelationId>,
}

/// A file in which every job is good. Jobs take several times the memory of their text, so it keeps only where
/// each one is, and reads it again to send it.
pub struct JobFile {
    text: String,
    config: Arc<Config>,
    kinds: Kinds,
    jobs: BTreeMap<Queue, Vec<Range<usize>>>,
    /// Every subject that a job names.
    subjects: BTreeSet<(TenantId, String)>,
}

pub async fn publish(
    fleet: &Fleet,
    kinds: &Kinds,
    file: Vec<u8>,
    scope: Option<&TenantId>,
    dry_run: bool,
) -> Result<Published> {
    let (config, scope, abandoned) = (fleet.config.current(), scope.cloned(), CancellationToken::new());
    let _abandon_on_drop = abandoned.clone().drop_guard();
    let kinds = kinds.clone();
    let parse = move || JobFile::parse(file, config, kinds, scope.as_ref(), &abandoned);
    let file = Arc::new(fleet.env.compute(parse).await?);
    for kind in file.kinds.iter() {
        kind.check_subjects(&fleet.store, &file.config, &file.subjects).await?;
    }

    let headers = request::headers(fleet, file.jobs.values().map(Vec::len).sum());
    let mut estimate = Estimate::default();
    for (queue, jobs) in &file.jobs {
        estimate.add(&file.config, queue, jobs.len());
        if !dry_run {
            tracing::info!(%queue, jobs = jobs.len(), "asked to publish jobs from a file");
            let what = format!("publish {} jobs from a file, as {}", jobs.len(), fleet.env.correlation_id());
            fleet.journal.record("request", queue.tenant(), queue, what);
            for batch in jobs.chunks(BATCH) {
                let (file, batch, headers) = (file.clone(), batch.to_vec(), headers.clone());
                let messages = fleet.env.compute(move || file.messages(batch, &headers)).await?;
                fleet.broker.publish(queue, &messages).await?;
            }
        }
    }
    Ok(Published { queued: estimate.calls, estimate })
}

impl JobFile {
    pub fn parse(
        bytes: Vec<u8>,
        config: Arc<Config>,
        kinds: Kinds,
        scope: Option<&TenantId>,
        abandoned: &CancellationToken,
    ) -> Result<Self> {
        let text = text::decode(&bytes).map_err(|e| Error::Invalid(e.to_string()))?;
        drop(bytes);
        let (mut jobs, mut subjects) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        let (mut bad, mut listed) = (0, String::new());
        split::each_value(&text, |place| {
            match read(&text[place.clone()], &config, &kinds, scope) {
                _ if abandoned.is_cancelled() => {
                    return ControlFlow::Break(Error::Invalid("the caller has gone".into()));
                }
                Ok(Entry { routed: Routed { queue, subject, .. }, .. }) => {
                    subjects.extend(queue.tenant().cloned().zip(subject));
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
            _ => Ok(Self { text, config, kinds, jobs, subjects }),
        }
    }

    /// Every job, in the order in which they are sent.
    pub fn all_messages(&self, headers: &Headers) -> Result<Vec<Message>> {
        self.messages(self.jobs.values().flatten().cloned().collect(), headers)
    }

    fn messages(&self, jobs: Vec<Range<usize>>, headers: &Headers) -> Result<Vec<Message>> {
        let message = |place: Range<usize>| {
            let (Entry { routed, id }, mut headers) =
                (read(&self.text[place], &self.config, &self.kinds, None)?, headers.clone());
            if let Some(id) = id {
                (headers.correlation_id, headers.traced) = (Some(id.to_string()), true);
            }
            Ok(Message { body: routed.body, headers })
        };
        jobs.into_iter().map(message).collect()
    }
}

fn read(json: &str, config: &Config, kinds: &Kinds, scope: Option<&TenantId>) -> Result<Entry> {
    let mut value = codec::to_value(json.as_bytes()).map_err(Error::invalid)?;
    let named = value.get("tenant").and_then(Value::as_str);
    if let Some(only) = scope.filter(|only| named.is_some_and(|named| named != only.as_str())) {
        return Err(Error::Forbidden(format!("this token may publish only for tenant {only}")));
    }
    let Some(routed) = kinds.iter().find_map(|kind| kind.route(&mut value, config)).transpose()? else {
        codec::from_value(&value).map_err(Error::invalid)?;
        return Err(Error::Invalid(format!(
            "only the fleet itself publishes jobs of type {}",
            value["type"]
        )));
    };
    let id = value
        .get("correlation_id")
        .and_then(Value::as_str)
        .map(str::parse)
        .transpose()
        .map_err(Error::invalid)?;
    Ok(Entry { routed, id })
}
