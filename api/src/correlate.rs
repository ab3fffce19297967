//! Runs each request under its correlation ID, and returns the ID in the reply.

use axum::{
    Json,
    extract::{MatchedPath, Request},
    http::{HeaderValue, Method},
    middleware::Next,
    response::{IntoResponse, Response},
};
use paceline_messages::{CorrelationId, correlation, headers};
use paceline_platform::telemetry::{Span, SpanKind, context};
use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;

pub async fn correlate(request: Request, next: Next) -> Response {
    let accepted = CorrelationId::from_headers(request.headers());
    let traceparent =
        request.headers().get(headers::TRACEPARENT).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let id = HeaderValue::from_str(accepted.id.as_str());
    let (method, route) = (request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    // The route's pattern stands in for the path, which may hold names and IDs.
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let span = match route {
        "/healthz" | "/readyz" => Span::NONE,
        _ => Span::entry(SpanKind::Server, format_args!("{method} {route}"), traceparent.as_deref())
            .with("http.request.method", &method)
            .with("http.route", route),
    };
    let serve = async {
        let started = Instant::now();
        let response = next.run(request).await;
        let status = response.status().as_u16();
        span.set_http_status(status);
        if response.status().is_server_error() {
            span.fail(response.status());
        }
        metrics::histogram!("paceline_http_request_seconds", "route" => route.to_owned(), "status" => status.to_string())
            .record(started.elapsed());
        match method {
            Method::GET | Method::HEAD => tracing::debug!(%method, route, status, "answered"),
            _ => tracing::info!(%method, route, status, "answered"),
        }
        response
    };
    let mut response = span.clone().around(context::enter(accepted, traceparent.as_deref(), serve)).await;
    if let Ok(id) = id {
        response.headers_mut().insert(headers::CORRELATION_ID, id);
    }
    response
}

/// A JSON reply with the request's `correlation_id` beside its own fields.
#[derive(Serialize, ToSchema)]
pub struct Reply<T> {
    #[serde(flatten)]
    body: T,
    #[schema(value_type = String)]
    correlation_id: CorrelationId,
}

impl<T> Reply<T> {
    pub fn new(body: T) -> Self {
        Self { body, correlation_id: correlation::current_or_new() }
    }
}

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}
