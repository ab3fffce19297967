//! Observes calls to upstreams: each gets a span, and its duration is recorded.

use paceline_messages::{Lane, TenantId};
use tokio::time::Instant;

use crate::{Span, SpanKind};

/// Runs one call. Its URL is left out of the span, since that may hold a key.
pub async fn observe<T, E>(
    tenant: &TenantId,
    lane: &Lane,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let (span, started) = (Span::child(SpanKind::Client, format_args!("call {lane}")), Instant::now());
    let result = span.clone().around(call).await;
    if result.is_err() {
        span.fail("the call failed");
    }
    metrics::histogram!("paceline_upstream_seconds", "tenant" => tenant.to_string(), "lane" => lane.to_string())
        .record(started.elapsed());
    result
}
