//! The one source of time, randomness, HTTP, the broker and tasks.
//!
//! A process takes all of them from its [`Env`], and `clippy.toml` forbids the ways around it. So the simulation
//! can run the production code on a [`Host`] of its own, where a seed fixes the whole run. Lengths of time are
//! measured with tokio's `Instant`, which follows the runtime's clock.
//!
//! This crate is internal. Its API may change in any release.

mod clock;
mod host;
mod http;
mod machine;

use std::{
    fmt,
    future::poll_fn,
    sync::Arc,
    task::Poll,
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use paceline_broker::SharedBroker;
use paceline_config::{self as config, ConfigError};

use paceline_messages::{
    CorrelationId, Headers,
    correlation::{self, Traceparent},
};
use paceline_telemetry::context;
use tokio::task::{JoinHandle, JoinSet};
use uuid::Uuid;

use self::{clock::Clock, machine::Machine};
pub use self::{
    host::{Host, Process, Transport},
    http::Http,
};

/// It is cheap to clone.
#[derive(Clone)]
pub struct Env(Arc<Inner>);

struct Inner {
    host: Arc<dyn Host>,
    clock: Clock,
}

impl Env {
    /// The machine that this process runs on.
    pub fn real() -> Self {
        Self::on(Arc::new(Machine))
    }

    pub fn on(host: Arc<dyn Host>) -> Self {
        Self(Arc::new(Inner { clock: Clock::new(host.now()), host }))
    }

    /// The fleet's time: the host's, corrected if it is far from the store's.
    pub fn now(&self) -> Timestamp {
        self.0.clock.now(|| self.0.host.now())
    }

    /// [`now`](Self::now), for the libraries that want this type.
    pub fn system_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.now().as_duration().unsigned_abs()
    }

    /// The host's time as it is, for what stands in for another party and so has no store to correct it.
    pub fn uncorrected_now(&self) -> Timestamp {
        self.0.host.now()
    }

    /// Takes in the `Date` of the store's reply to a request that was sent at `sent`.
    pub fn correct_clock(&self, sent: Timestamp, date: Timestamp) {
        self.0.clock.correct(sent, date, self.now());
    }

    /// An interval of the heartbeats, of the scheduler's lease or of a poll. On a real machine it is `usual`.
    pub fn stretched(&self, usual: Duration) -> Duration {
        usual * self.0.host.stretch()
    }

    pub fn random(&self) -> u128 {
        self.0.host.random()
    }

    /// At random from 0 up to 1, for jitter.
    pub fn fraction(&self) -> f64 {
        f64::from(self.random() as u32) / 2f64.powi(32)
    }

    /// A version 4 UUID. On a real machine it is fit to be a secret.
    pub fn uuid(&self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random().to_le_bytes()).into_uuid()
    }

    /// Starts connecting to the broker. `name` shows in its management page.
    pub fn broker(&self, config: &config::Broker, name: &str) -> Result<SharedBroker, ConfigError> {
        self.0.host.broker(config, name)
    }

    #[expect(clippy::disallowed_methods, reason = "the task is bound to the process")]
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(&self, task: F) -> JoinHandle<F::Output> {
        tokio::spawn(self.bind(task))
    }

    #[expect(clippy::disallowed_methods, reason = "the task is bound to the process")]
    pub fn spawn_in<F: Future<Output: Send> + Send + 'static>(&self, set: &mut JoinSet<F::Output>, task: F) {
        set.spawn(self.bind(task));
    }

    /// Whether work may leave the runtime's thread, or this process. In the simulation it may not.
    pub fn has_threads(&self) -> bool {
        self.0.host.has_threads()
    }

    /// Runs work that would hold up other tasks, on another thread if the host has any.
    #[expect(clippy::disallowed_methods, reason = "the host allows it")]
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        if !self.has_threads() {
            return work();
        }
        tokio::task::spawn_blocking(work).await.expect("the work panicked")
    }

    /// Makes `task` part of this process, so that it stops while a simulated one is frozen and goes when it crashes.
    pub fn bind<F: Future>(&self, task: F) -> impl Future<Output = F::Output> + use<F> {
        let (host, mut task) = (self.0.host.clone(), Some(Box::pin(task)));
        poll_fn(move |context| {
            match host.poll_process(context) {
                Process::Running => {}
                Process::Frozen => return Poll::Pending,
                Process::Crashed => task = None,
            }
            task.as_mut().map_or(Poll::Pending, |task| task.as_mut().poll(context))
        })
    }

    /// The ID of the current work, or a new one outside any.
    pub fn correlation_id(&self) -> CorrelationId {
        correlation::current().unwrap_or_else(|| self.uuid().into())
    }

    /// Runs work under the correlation ID and the trace that it came with, or else under new ones.
    pub fn enter<F: Future>(
        &self,
        id: Option<&str>,
        traceparent: Option<&str>,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let (id, refused) = match id.map(str::parse) {
            Some(Ok(id)) => (id, None),
            offered => (self.uuid().into(), offered.and_then(Result::err)),
        };
        let parent = traceparent.and_then(Traceparent::parse).unwrap_or_else(|| self.uuid().into());
        context::enter(id, parent, async move {
            if let Some(why) = refused {
                tracing::warn!("replaced the correlation ID: {why}");
            }
            work.await
        })
    }

    /// Runs work that begins here, in a new trace.
    pub fn begin<F: Future>(&self, id: CorrelationId, work: F) -> impl Future<Output = F::Output> + use<F> {
        context::enter(id, self.uuid().into(), work)
    }

    /// The headers of a job that the current task publishes now.
    pub fn job_headers(&self) -> Headers {
        let mut headers = Headers::default();
        headers.correlation_id = Some(self.correlation_id().to_string());
        headers.traceparent = context::traceparent().map(|parent| parent.to_string());
        headers.published_at = Some(self.now());
        headers
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Env").finish_non_exhaustive()
    }
}
