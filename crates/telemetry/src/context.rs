//! The correlation ID and trace context of the current task, taken from and passed on in headers.
//!
//! Spans are `tracing`'s. The log leaves out their OpenTelemetry fields, such as `otel.kind`.
//! A span that only a trace needs is at the debug level, and so is not made while traces are off.

use std::fmt::Display;

use opentelemetry::{
    Context, KeyValue,
    context::FutureExt,
    trace::{SpanContext, Status, TraceContextExt, TraceFlags, TraceState},
};
use paceline_messages::{
    CorrelationId,
    correlation::{self, Traceparent},
    headers,
};
use reqwest::RequestBuilder;
use tracing::Span;

pub use tracing_opentelemetry::OpenTelemetrySpanExt as SpanExt;

/// A span for one step of a trace. Outside a trace it records nothing, which keeps housekeeping out of them.
#[macro_export]
macro_rules! step_span {
    ($($fields:tt)*) => {
        if $crate::context::is_traced() { tracing::debug_span!($($fields)*) } else { tracing::Span::none() }
    };
}

/// Whether the running code is inside a span that this process has given an ID.
pub fn is_traced() -> bool {
    Context::map_current(|context| context.has_active_span() && !context.span().span_context().is_remote())
}

/// Makes a new span the child of the one that the `traceparent` header names, if that is valid.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    if let Some(parent) = traceparent.and_then(Traceparent::parse) {
        // It fails only if traces are off.
        let _ = span.set_parent(remote(parent));
    }
}

/// Marks a span as failed. `why` must hold no secret.
pub fn fail(span: &Span, why: impl Display) {
    span.set_status(Status::error(why.to_string()));
}

/// Runs `work` under this ID. Unless it is inside a span of ours, `parent` is passed on as it is.
pub async fn enter<F: Future>(id: CorrelationId, parent: Traceparent, work: F) -> F::Output {
    let context = if is_traced() { Context::current() } else { remote(parent) };
    if context.span().is_recording() {
        context.span().set_attribute(KeyValue::new("correlation_id", id.to_string()));
    }
    correlation::scope(id, work.with_context(context)).await
}

/// The current trace context.
pub fn traceparent() -> Option<Traceparent> {
    Context::map_current(|context| {
        let span = context.span();
        let ids = span.span_context();
        let (trace, id) =
            (u128::from_be_bytes(ids.trace_id().to_bytes()), u64::from_be_bytes(ids.span_id().to_bytes()));
        Traceparent::from_parts(trace, id, ids.trace_flags().to_u8())
    })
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

fn remote(parent: Traceparent) -> Context {
    let (trace, span, flags) = parent.parts();
    let ids = SpanContext::new(trace.into(), span.into(), TraceFlags::new(flags), true, TraceState::NONE);
    Context::new().with_remote_span_context(ids)
}
