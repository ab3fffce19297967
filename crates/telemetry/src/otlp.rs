//! Sends traces to an OpenTelemetry collector, as OTLP over HTTP, if the standard variables name one.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{Sampler, SdkTracerProvider},
};
use paceline_http as http;
use tokio::runtime::Handle;

use crate::logs::{self, LogFormat};

/// How long the last spans get at exit. With the grace period it stays under Kubernetes' 30 s.
const FLUSH: Duration = Duration::from_secs(2);
const REPLY_LIMIT: usize = 1 << 20;

/// A process's exporter of traces, if it has one.
pub struct Traces {
    provider: Option<SdkTracerProvider>,
    runtime: Arc<OnceLock<Handle>>,
}

impl Traces {
    /// Starts the log at the info level, and traces if they are configured.
    ///
    /// Bad settings are logged, and stop nothing: they are often injected into every pod of a cluster.
    pub fn init_with_logs(service: &str, format: LogFormat) -> Self {
        Self::init_with_logs_at(service, format, "info")
    }

    /// `level` holds unless `RUST_LOG` is set. Directives for single modules may follow it, after commas.
    pub fn init_with_logs_at(service: &str, format: LogFormat, level: &str) -> Self {
        let runtime = Arc::default();
        let provider = provider(service, &runtime);
        logs::install(format, level, provider.iter().flatten().next().map(|it| it.tracer("paceline")));
        let provider = provider.inspect_err(|error| tracing::error!("traces are off: {error:#}"));
        Self { provider: provider.ok().flatten(), runtime }
    }

    /// Runs a process's work, and then sends the last spans.
    pub async fn around<F: Future>(self, work: F) -> F::Output {
        self.runtime.get_or_init(Handle::current);
        let output = work.await;
        if let Some(provider) = self.provider {
            let flush = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH));
            // The collector has already logged why it cannot be reached.
            let _ = tokio::time::timeout(FLUSH, flush).await;
        }
        output
    }
}

fn provider(service: &str, runtime: &Arc<OnceLock<Handle>>) -> anyhow::Result<Option<SdkTracerProvider>> {
    let is = |name, value| variable(name).is_some_and(|text| text.eq_ignore_ascii_case(value));
    let Some(endpoint) = setting("ENDPOINT") else { return Ok(None) };
    if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(None);
    }
    if !url::Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        bail!("OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL");
    }
    if let Some(protocol) = setting("PROTOCOL").filter(|protocol| protocol != "http/protobuf") {
        bail!("OTEL_EXPORTER_OTLP_PROTOCOL is {protocol}; use http/protobuf, which is usually on port 4318");
    }
    let timeout = setting("TIMEOUT").map_or(Ok(10_000), |text| text.parse());
    let collector = Collector {
        client: http::client()?,
        timeout: Duration::from_millis(timeout.context("OTEL_EXPORTER_OTLP_TIMEOUT must be milliseconds")?),
        runtime: runtime.clone(),
        is_failing: AtomicBool::new(false),
    };
    let exporter = SpanExporter::builder().with_http().with_http_client(collector).build()?;

    let resource = Resource::builder()
        .with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.to_owned()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let mut provider =
        SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build());
    // The usual default follows the parent, and so would drop all work that comes from a process with
    // no traces of its own, such as the CLI.
    if variable("OTEL_TRACES_SAMPLER").is_none() {
        provider = provider.with_sampler(Sampler::AlwaysOn);
    }
    Ok(Some(provider.build()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// An exporter setting, given either for traces or for all signals.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Our own HTTP client, lent to the exporter. That runs on a plain thread, so each request is handed
/// to the runtime.
#[derive(Debug)]
struct Collector {
    client: reqwest::Client,
    timeout: Duration,
    runtime: Arc<OnceLock<Handle>>,
    is_failing: AtomicBool,
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(self.timeout);
        let runtime = self.runtime.get().ok_or("the runtime has not started")?;
        let result = runtime.spawn(exchange(self.client.clone(), request)).await?;

        let failure = match &result {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(format!("it answered {}", reply.status())),
            Err(cause) => Some(cause.clone()),
        };
        match (self.is_failing.swap(failure.is_some(), Ordering::Relaxed), failure) {
            (false, Some(cause)) => tracing::warn!("cannot send traces to the collector: {cause}"),
            (true, None) => tracing::info!("the trace collector is back"),
            _ => {}
        }
        Ok(result?)
    }
}

async fn exchange(client: reqwest::Client, request: reqwest::Request) -> Result<Response<Bytes>, String> {
    let response = client.execute(request).await.map_err(|error| http::CallError::from(error).to_string())?;
    let mut reply = Response::new(Bytes::new());
    *reply.status_mut() = response.status();
    *reply.headers_mut() = response.headers().clone();
    *reply.body_mut() =
        http::read_capped(response, REPLY_LIMIT).await.map_err(|error| error.to_string())?.into();
    Ok(reply)
}
