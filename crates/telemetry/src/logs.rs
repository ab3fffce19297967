//! Log lines. Each is flat: the fields of the enclosing spans stand beside the event's own, and the
//! correlation ID is at the top level, where cloud log services can filter on it.

use std::{fmt, io::Write};

use jiff::Timestamp;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::trace::SdkTracer;
use paceline_messages::{CorrelationId, correlation};
use serde_json::Value;
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    span,
};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    layer::Context,
    prelude::*,
    registry::LookupSpan,
};

use crate::log_writer;

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Sends logs and panics to standard error. Paceline logs at `level` unless `RUST_LOG` says otherwise.
pub fn init_logs(format: LogFormat, level: &str) {
    install(format, level, None);
}

/// With a `tracer`, Paceline's spans are exported too, with the log's lines as their events.
pub(crate) fn install(format: LogFormat, level: &str, tracer: Option<SdkTracer>) {
    // Libraries stay quiet by default: we report their failures ourselves, with context and without secrets.
    let logged = || {
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("off,paceline={level}")))
    };
    let subscriber = tracing_subscriber::registry().with(Lines(format).with_filter(logged()));
    match tracer {
        None => subscriber.init(),
        Some(tracer) => {
            let our_spans = filter_fn(|site| site.is_span() && site.target().starts_with("paceline"));
            let lines = logged().and(filter_fn(|site| site.is_event()));
            let traces = tracing_opentelemetry::layer()
                .with_tracer(tracer)
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false);
            subscriber.with(traces.with_filter(our_spans.or(lines))).init();
        }
    }
    log_writer::start();
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        // A panic on this thread ends the process.
        if std::thread::current().name() == Some("main") {
            log_writer::flush_logs();
        }
    }));
}

#[derive(Default, Clone)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        if is_logged(name) {
            self.0.retain(|(other, _)| *other != name);
            self.0.push((name, value.into()));
        }
    }
}

/// Fields in OpenTelemetry's namespaces are meant for traces alone.
fn is_logged(name: &str) -> bool {
    !matches!(name.split_once('.'), Some(("otel" | "db" | "http" | "messaging", _)))
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if is_logged(field.name()) {
            self.set(field.name(), format!("{value:?}"));
        }
    }
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value);
    }
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }
}

struct Lines(LogFormat);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields =
            span.parent().and_then(|parent| parent.extensions().get::<Fields>().cloned()).unwrap_or_default();
        attributes.record(&mut fields);
        span.extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = context
            .event_span(event)
            .and_then(|span| span.extensions().get::<Fields>().cloned())
            .unwrap_or_default();
        event.record(&mut fields);
        let trace = opentelemetry::Context::current();
        if matches!(self.0, LogFormat::Json) && trace.span().is_recording() {
            fields.set("trace_id", trace.span().span_context().trace_id().to_string());
        }
        let line = Line {
            time: Timestamp::now(),
            level: *event.metadata().level(),
            id: correlation::current(),
            fields,
        };
        let text = match self.0 {
            LogFormat::Text => line.text(),
            LogFormat::Json => line.json(),
        };
        log_writer::push(&text);
    }
}

struct Line {
    time: Timestamp,
    level: Level,
    id: Option<CorrelationId>,
    fields: Fields,
}

impl Line {
    fn json(self) -> String {
        // Without this field, in its own words, Cloud Logging files all of standard error under ERROR.
        let severity = match self.level {
            Level::WARN => "WARNING",
            Level::TRACE => "DEBUG",
            level => level.as_str(),
        };
        let (Self { time, level, id, fields }, mut line) = (self, Vec::with_capacity(512));
        // Writing to memory cannot fail.
        let _ = write!(line, r#"{{"timestamp":"{time:.3}","level":"{level}","severity":"{severity}""#);
        for (name, value) in id.map(|id| ("correlation_id", Value::from(id.as_str()))).iter().chain(&fields.0)
        {
            [",\"", name, "\":"].iter().for_each(|text| line.extend_from_slice(text.as_bytes()));
            let _ = serde_json::to_writer(&mut line, value);
        }
        line.extend_from_slice(b"}\n");
        String::from_utf8(line).unwrap_or_default()
    }

    fn text(self) -> String {
        let id = self.id.map(|id| format!(" [cid={id}]")).unwrap_or_default();
        let (mut message, mut rest) = (String::new(), String::new());
        for (name, value) in &self.fields.0 {
            match value.as_str() {
                Some(text) if *name == "message" => message = text.replace(char::is_control, " "),
                Some(word) if word.bytes().all(|b| b.is_ascii_graphic()) => {
                    rest += &format!(" {name}={word}")
                }
                _ => rest += &format!(" {name}={value}"),
            }
        }
        format!("{:.3} {:>5}{id} {message}{rest}\n", self.time, self.level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line() -> Line {
        let fields = Fields(vec![
            ("tenant", "acme".into()),
            ("message", "two\nlines".into()),
            ("why", "a \"b\"".into()),
        ]);
        Line { time: Timestamp::UNIX_EPOCH, level: Level::WARN, id: "abc".parse().ok(), fields }
    }

    #[test]
    fn only_the_fields_of_traces_are_left_out() {
        let mut fields = Fields::default();
        for name in ["otel.kind", "messaging.system", "purged.jobs", "tenant"] {
            fields.set(name, 1);
        }
        assert_eq!(fields.0, [("purged.jobs", 1.into()), ("tenant", 1.into())]);
    }

    #[test]
    fn an_event_is_one_line_that_carries_its_id() {
        assert_eq!(
            line().text(),
            "1970-01-01T00:00:00.000Z  WARN [cid=abc] two lines tenant=acme why=\"a \\\"b\\\"\"\n"
        );
        assert_eq!(
            serde_json::from_str::<Value>(&line().json()).unwrap(),
            serde_json::json!({"timestamp": "1970-01-01T00:00:00.000Z", "level": "WARN", "severity": "WARNING",
                               "correlation_id": "abc", "tenant": "acme", "message": "two\nlines", "why": "a \"b\""})
        );
    }
}
