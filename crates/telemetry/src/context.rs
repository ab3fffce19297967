//! The correlation ID and trace context of the current task, taken from and passed on in headers.

use paceline_messages::{
    CorrelationId,
    correlation::{self, Traceparent},
    headers,
};
use reqwest::RequestBuilder;

use crate::Span;

tokio::task_local! {
    /// Passed on as it is while this process records no spans of its own.
    static TRACEPARENT: Traceparent;
}

/// Runs `work` under this ID, and in this trace unless it is inside a span of ours.
pub async fn enter<F: Future>(id: CorrelationId, parent: Traceparent, work: F) -> F::Output {
    Span::current().set("correlation_id", &id);
    correlation::scope(id, TRACEPARENT.scope(parent, work)).await
}

/// The current trace context.
pub fn traceparent() -> Option<Traceparent> {
    Span::current().traceparent().or_else(|| TRACEPARENT.try_with(|parent| *parent).ok())
}

/// Adds the current correlation ID and trace context to a request.
pub fn correlated(mut request: RequestBuilder) -> RequestBuilder {
    if let Some(id) = correlation::current() {
        request = request.header(headers::CORRELATION_ID, id.as_str());
    }
    if let Some(parent) = traceparent() {
        request = request.header(headers::TRACEPARENT, parent.to_string());
    }
    request
}
