//! The workers that are compared: how each is started, and what its messages look like.

use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use jiff::Timestamp;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use paceline_messages::correlation::Traceparent;
use serde_json::json;

use super::stubs::Stubs;
use crate::harness::*;

pub const TENANT: &str = "acme";
const CORRELATION_ID: &str = "20251203_1764757380_0001";
const CELERY_PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/celery/bin/celery");
const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/peers");

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    /// One slot worker, as shipped, with metrics on
    Paceline,
    /// The same, writing to the embedded store instead of the stub
    PacelineEmbedded,
    /// The same with the stub, where a job is a range of 168 slots that is read by `rows`. It is counted in slots
    PacelineRanges,
    /// lapin, reqwest and the AWS client in a loop, on one thread
    Bare,
    /// The same, on a thread for each core
    BareThreads,
    /// apalis with its AMQP backend
    Apalis,
    /// A Celery worker with the `solo` pool for each core
    CelerySolo,
    /// One Celery worker, with a forked process for each core
    CeleryPrefork,
    /// A Celery worker with the `gevent` pool for each core
    CeleryGevent,
}

/// One tenant's queue, filled for one contender, and the stubs for it to work against.
pub struct Course {
    pub stubs: Stubs,
    pub rig: Rig,
    contender: Contender,
}

impl Contender {
    pub const CELERY: [Self; 3] = [Self::CelerySolo, Self::CeleryPrefork, Self::CeleryGevent];

    pub fn name(self) -> String {
        self.to_possible_value().unwrap().get_name().to_owned()
    }

    /// The slow get fewer jobs, so that every run takes a few seconds.
    pub fn share_of(self, jobs: usize) -> usize {
        match self {
            Self::CelerySolo | Self::CeleryPrefork | Self::CeleryGevent => jobs / 6,
            Self::PacelineEmbedded => jobs / 3,
            Self::PacelineRanges => (jobs * 3).next_multiple_of(self.batch()),
            _ => jobs,
        }
    }

    /// The slots in one message, and in one call.
    pub fn batch(self) -> usize {
        if self == Self::PacelineRanges { 168 } else { 1 }
    }

    /// A persistent message, as the contender's own publisher would write it.
    fn message(self, slot: Timestamp) -> (Vec<u8>, BasicProperties) {
        let json = "application/json".into();
        let (mut job, properties) =
            (slot_job(TENANT, slot), BasicProperties::default().with_delivery_mode(2));
        if self == Self::PacelineRanges {
            let to = slot + SLOT_WIDTH * self.batch() as i32;
            job =
                json!({"type": "collect_range", "tenant": TENANT, "series": SERIES, "from": slot, "to": to});
        }
        match self {
            Self::Paceline
            | Self::PacelineEmbedded
            | Self::PacelineRanges
            | Self::Bare
            | Self::BareThreads => {
                let headers = table([
                    ("x-correlation-id", CORRELATION_ID.into()),
                    ("traceparent", Traceparent::random().to_string()),
                    ("x-published-at", Timestamp::now().to_string()),
                ]);
                let properties = properties.with_headers(headers).with_correlation_id(CORRELATION_ID.into());
                (rmp_serde::to_vec_named(&job).unwrap(), properties)
            }
            Self::Apalis => {
                let body = json!({"job": job, "correlation_id": CORRELATION_ID});
                (body.to_string().into(), properties.with_content_type(json))
            }
            Self::CelerySolo | Self::CeleryPrefork | Self::CeleryGevent => {
                let headers =
                    table([("task", "collect_slot".into()), ("id", uuid::Uuid::new_v4().to_string())]);
                let body = json!([[TENANT, SERIES, slot, CORRELATION_ID], {}, null]);
                let properties = properties.with_content_type(json).with_content_encoding("utf-8".into());
                (body.to_string().into(), properties.with_headers(headers))
            }
        }
    }
}

impl Course {
    /// The jobs are for the `jobs` slots before `slot(0)`.
    pub async fn lay(contender: Contender, jobs: usize, latency: Duration) -> Self {
        let rig = Rig::with_tenants(&[TENANT]).await;
        let stubs = Stubs::start(&rig, latency);
        rig.set(&format!("tenants.{TENANT}.upstreams.ai.base_url"), stubs.upstream_url());
        if contender != Contender::PacelineEmbedded {
            rig.set("store.endpoint", stubs.store_url());
        }
        if contender == Contender::PacelineRanges {
            rig.configure(&format!(
                "[tenants.{TENANT}.series.{SERIES}]
                 path = '/counts?from={{from}}&to={{to}}'
                 batch = {}
                 rows = '.[] | {{to: .end, value: .count}}'",
                contender.batch()
            ));
        }
        let messages = (-(jobs as i32)..0).step_by(contender.batch()).map(|n| contender.message(slot(n)));
        rig.amqp().await.publish_all(&slot_queue(TENANT), messages).await;
        Self { stubs, rig, contender }
    }

    /// Starts the contender. A peer holds `prefetch` jobs in each process; Paceline decides for itself.
    pub fn start(&self, prefetch: usize) -> Vec<Process> {
        let cores = std::thread::available_parallelism().unwrap().get();
        let peer = |program: &Path| {
            (self.rig.external(program))
                .env("AMQP_URL", &self.rig.broker_url)
                .env("QUEUE", format!("{}.{}", self.rig.prefix, slot_queue(TENANT)))
                .env("PREFETCH", prefetch.to_string())
                .env("UPSTREAM_URL", self.stubs.upstream_url())
                .env("STORE_URL", self.stubs.store_url())
                .env("TABLE", METRICS_TABLE)
        };
        let rust = |name| peer(&Path::new(env!("CARGO_BIN_EXE_paceline")).with_file_name(name));
        let celery = |pool: &str, workers: usize, concurrency: usize| {
            let line = format!(
                "--app celery_worker worker --pool {pool} --concurrency {concurrency} --prefetch-multiplier {} \
                 --without-gossip --without-mingle --without-heartbeat",
                prefetch.div_ceil(concurrency)
            );
            let launch = || {
                peer(Path::new(CELERY_PROGRAM))
                    .env("PYTHONPATH", PEERS)
                    .env("AWS_DEFAULT_REGION", "us-east-1")
            };
            (0..workers).map(|_| launch().env("PYTHONDONTWRITEBYTECODE", "1").line(&line).spawn()).collect()
        };
        match self.contender {
            Contender::Paceline | Contender::PacelineEmbedded | Contender::PacelineRanges => {
                vec![self.rig.launch(Program::SlotWorker).spawn()]
            }
            Contender::Bare => vec![rust("peer-bare").env("THREADS", "1").spawn()],
            Contender::BareThreads => vec![rust("peer-bare").env("THREADS", cores.to_string()).spawn()],
            Contender::Apalis => vec![rust("peer-apalis").spawn()],
            Contender::CelerySolo => celery("solo", cores, 1),
            Contender::CeleryPrefork => celery("prefork", 1, cores),
            Contender::CeleryGevent => celery("gevent", cores, prefetch),
        }
    }

    /// The jobs done so far. Asking the embedded store would slow it, so there the upstream's calls stand in.
    pub fn progress(&self) -> usize {
        let seen = self.stubs.seen();
        if self.contender == Contender::PacelineEmbedded { seen.calls } else { seen.stored }
    }

    /// Waits until `jobs` are done, for as long as the workers get on.
    pub async fn reach(&self, jobs: usize) {
        let (mut done, mut moved) = (0, tokio::time::Instant::now());
        while done < jobs {
            tokio::time::sleep(Duration::from_millis(5)).await;
            if std::mem::replace(&mut done, self.progress()) < done {
                moved = tokio::time::Instant::now();
            }
            assert!(moved.elapsed() < PATIENCE, "{} stalled after {done} jobs", self.contender.name());
        }
    }

    /// Asserts that at least `jobs` points are stored, each with its true count and its correlation ID.
    pub async fn verify(&self, jobs: usize) {
        let points = match self.contender {
            Contender::PacelineEmbedded => self.rig.stored(TENANT, jobs).await,
            _ => self.stubs.points(&metric_name(TENANT)),
        };
        assert!(points.len() >= jobs, "{} of {jobs} points are stored", points.len());
        assert_true_counts(&points);
        assert!(points.iter().all(|point| point.correlation_id.as_deref() == Some(CORRELATION_ID)));
    }
}

fn table<const N: usize>(headers: [(&str, String); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in headers {
        table.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    table
}
