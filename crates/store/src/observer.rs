//! Gives each attempt at a store request a span, and records its duration and whether it failed.

use aws_sdk_dynamodb::{
    config::{
        ConfigBag, Intercept, RuntimeComponents,
        http::HttpResponse,
        interceptors::{BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef},
    },
    error::BoxError,
};
use aws_smithy_types::config_bag::{Storable, StoreReplace};
use paceline_telemetry::{context, step_span};
use tokio::time::Instant;
use tracing::Span;

#[derive(Debug)]
pub(crate) struct Observer;

#[derive(Debug)]
pub(crate) struct Attempt {
    operation: String,
    started: Instant,
    span: Span,
}

impl Attempt {
    pub fn begin(operation: &str) -> Self {
        let span = step_span!(
            "store",
            otel.name = %format_args!("DynamoDB.{operation}"),
            otel.kind = "client",
            db.system.name = "aws.dynamodb",
            db.operation.name = operation,
        );
        Self { operation: operation.to_owned(), started: Instant::now(), span }
    }

    pub fn end(&self, was_answered: bool) {
        let Self { operation, started, span } = self;
        metrics::histogram!("paceline_store_request_seconds", "operation" => operation.clone())
            .record(started.elapsed());
        let failed = !was_answered;
        // Adding nothing makes the series exist, so that its first rise is seen as one.
        metrics::counter!("paceline_store_errors_total", "operation" => operation.clone())
            .increment(failed.into());
        if failed {
            context::fail(span, "the store refused, or did not answer");
        }
    }
}

impl Storable for Attempt {
    type Storer = StoreReplace<Self>;
}

impl Intercept for Observer {
    fn name(&self) -> &'static str {
        "observer"
    }

    fn read_before_attempt(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let target = context.request().headers().get("x-amz-target").unwrap_or_default();
        bag.interceptor_state().store_put(Attempt::begin(target.rsplit('.').next().unwrap_or_default()));
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Some(attempt) = bag.load::<Attempt>() else { return Ok(()) };
        attempt.end(context.response().is_some_and(is_answer));
        // This ends the span, which would otherwise take in the pause before a retry.
        bag.interceptor_state().unset::<Attempt>();
        Ok(())
    }
}

/// A failed condition is an answer like any other: it is how leases are contested and duplicates dropped.
pub(crate) fn is_answer(response: &HttpResponse) -> bool {
    let body = || String::from_utf8_lossy(response.body().bytes().unwrap_or_default());
    response.status().is_success() || body().contains("ConditionalCheckFailedException")
}
