//! Puts the replicas' log lines and panics into the history.

use std::{fmt, fmt::Write};

use paceline_messages::correlation;
use tracing::{Event, Level, Subscriber, field::Field, span};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*, registry::LookupSpan};

use super::{World, history::Line, process};

pub fn capture(world: &'static World) {
    let ours = Targets::new().with_target("paceline", Level::INFO);
    tracing_subscriber::registry().with(Capture(world)).with(ours).init();

    // The product survives a panic in a task, so nothing else would tell of it.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        // Whoever panicked may hold the lock.
        if let Some(mut history) = world.history.try_lock() {
            history.failures.push(format!("at {:.3}, {panic}", world.now()));
        }
    }));
}

struct Capture(&'static World);

#[derive(Default)]
struct Fields(String);

impl tracing::field::Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            // These are for the trace exporter.
            name if name.contains('.') => Ok(()),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Capture {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context.span(id).expect("it has just been made").extensions_mut().insert(fields);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields(event.metadata().level().to_string());
        event.record(&mut fields);
        for span in context.event_scope(event).into_iter().flatten() {
            fields.0.extend(span.extensions().get::<Fields>().map(|fields| fields.0.as_str()));
        }
        self.0.history().add_line(Line {
            at: self.0.now(),
            process: process::current(),
            correlation_id: correlation::current().map(|id| id.to_string()),
            text: fields.0,
        });
    }
}
