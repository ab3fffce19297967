//! Observes calls to upstreams: each gets a span, and its duration is recorded.

use paceline_messages::{Lane, TenantId};
use paceline_telemetry::{context, step_span};
use tokio::time::Instant;
use tracing::Instrument;

/// Runs one call. Its URL is left out of the span, since that may hold a key.
pub async fn observe<T, E>(
    tenant: &TenantId,
    lane: &Lane,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let span = step_span!("call", otel.name = %format_args!("call {lane}"), otel.kind = "client");
    let started = Instant::now();
    let result = call.instrument(span.clone()).await;
    if result.is_err() {
        context::fail(&span, "the call failed");
    }
    metrics::histogram!("paceline_upstream_seconds", "tenant" => tenant.to_string(), "lane" => lane.to_string())
        .record(started.elapsed());
    result
}
