//! Spans of OpenTelemetry traces. While traces are off a span is empty, and formats and allocates nothing.

use std::{collections::HashMap, fmt::Display, sync::OnceLock};

use futures::future::Either;
use opentelemetry::{
    Context, KeyValue, TraceId,
    context::FutureExt,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, SpanRef, Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracer};
use paceline_messages::{correlation::Traceparent, headers};
use serde_json::Value;

pub use opentelemetry::trace::SpanKind;

pub(super) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// A step of some work. It ends when this, and the future that it is put around, are dropped.
#[derive(Debug, Clone)]
pub struct Span(Option<Context>);

impl Span {
    /// A span that records nothing.
    pub const NONE: Self = Self(None);

    /// The first span of some work in this process. With no valid `traceparent` it starts a trace.
    pub fn entry(kind: SpanKind, name: impl Display, traceparent: Option<&str>) -> Self {
        let Some(tracer) = TRACER.get() else { return Self::NONE };
        let carried: HashMap<String, String> =
            traceparent.map(|text| (headers::TRACEPARENT.to_owned(), text.to_owned())).into_iter().collect();
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carried);
        Self::start(tracer, kind, name, &parent)
    }

    /// A step of the current span. Outside one it records nothing, which keeps housekeeping out of traces.
    pub fn child(kind: SpanKind, name: impl Display) -> Self {
        match (TRACER.get(), Self::current().0) {
            (Some(tracer), Some(parent)) => Self::start(tracer, kind, name, &parent),
            _ => Self::NONE,
        }
    }

    /// The innermost span that is [`around`](Self::around) the running code.
    pub fn current() -> Self {
        Self(TRACER.get().map(|_| Context::current()).filter(|context| context.has_active_span()))
    }

    /// Makes this the current span for as long as `future` runs.
    pub fn around<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        match self.0 {
            Some(context) => Either::Left(future.with_context(context)),
            None => Either::Right(future),
        }
    }

    pub fn with(self, key: &'static str, value: impl Display) -> Self {
        self.set(key, value);
        self
    }

    pub fn set(&self, key: &'static str, value: impl Display) {
        if let Some(span) = self.recording() {
            span.set_attribute(KeyValue::new(key, value.to_string()));
        }
    }

    pub fn set_http_status(&self, status: u16) {
        if let Some(span) = self.recording() {
            span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status)));
        }
    }

    /// Marks the span as failed. `why` must hold no secret.
    pub fn fail(&self, why: impl Display) {
        if let Some(span) = self.recording() {
            span.set_status(Status::error(why.to_string()));
        }
    }

    /// Adds a log line to the span, as an event.
    pub(super) fn note(&self, fields: &[(&'static str, Value)]) {
        let Some(span) = self.recording() else { return };
        let (mut message, mut attributes) = (String::new(), Vec::new());
        for (name, value) in fields {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match *name {
                "message" => message = text,
                name => attributes.push(KeyValue::new(name, text)),
            }
        }
        span.add_event(message, attributes);
    }

    pub(super) fn trace_id(&self) -> Option<TraceId> {
        self.recording().map(|span| span.span_context().trace_id())
    }

    /// The header that makes the next hop a child of this span.
    pub(super) fn traceparent(&self) -> Option<Traceparent> {
        let context = self.0.as_ref()?;
        let mut carried = HashMap::<String, String>::new();
        TraceContextPropagator::new().inject_context(context, &mut carried);
        Traceparent::parse(carried.get(headers::TRACEPARENT)?)
    }

    fn start(tracer: &SdkTracer, kind: SpanKind, name: impl Display, parent: &Context) -> Self {
        let span =
            tracer.build_with_context(SpanBuilder::from_name(name.to_string()).with_kind(kind), parent);
        Self(Some(parent.with_span(span)))
    }

    fn recording(&self) -> Option<SpanRef<'_>> {
        self.0.as_ref().map(|context| context.span()).filter(|span| span.is_recording())
    }
}
