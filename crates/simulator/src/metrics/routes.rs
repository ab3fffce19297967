//! The metric API as its clients see it: counts, usage and tokens, at the root or under a source's name.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Form, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::*;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::source::Verdict;
use super::usage_page::UsageQuery;
use super::{Failure, MetricApi, Reply, Request, Source, Window};

pub(super) fn router() -> Router<MetricApi> {
    Router::new()
        .route("/response_count", get(count).post(count))
        .route("/{source}/response_count", get(count).post(count))
        .route("/organization/usage/completions", get(usage))
        .route("/{source}/organization/usage/completions", get(usage))
        .route("/oauth/token", post(token))
        .route("/{source}/oauth/token", post(token))
}

fn source(api: &MetricApi, name: Option<Path<String>>) -> Source {
    name.map_or_else(|| api.root(), |name| api.source(&name))
}

async fn count(
    State(api): State<MetricApi>,
    name: Option<Path<String>>,
    Query(query): Query<Vec<(String, String)>>,
    parts: Parts,
    body: String,
) -> Response {
    let window = if parts.method == Method::POST {
        let body: Value = serde_json::from_str(&body).unwrap_or_default();
        Window::parse(body["from"].as_str(), body["to"].as_str())
    } else {
        let parameter = |name| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
        Window::parse(parameter("from"), parameter("to"))
    };
    let (source, request) = (source(&api, name), log_entry(&parts, &query, body, window.ok()));
    let answer =
        |window: Window, at| json!({"from": window.from, "to": window.to, "count": source.count(window, at)});
    respond(&source, request, window, answer).await
}

async fn usage(
    State(api): State<MetricApi>,
    name: Option<Path<String>>,
    Query(query): Query<Vec<(String, String)>>,
    parts: Parts,
) -> Response {
    let asked = UsageQuery::parse(&query);
    let window = asked.as_ref().ok().and_then(UsageQuery::window);
    let (source, request) = (source(&api, name), log_entry(&parts, &query, String::new(), window));
    respond(&source, request, asked, |asked: UsageQuery, at| asked.answer(&source.snapshot(at))).await
}

/// The source fills in the time and the status.
fn log_entry(parts: &Parts, query: &[(String, String)], body: String, window: Option<Window>) -> Request {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    Request {
        at: Timestamp::UNIX_EPOCH,
        method: parts.method.to_string(),
        path: parts.uri.path().to_owned(),
        query: query.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&"),
        body,
        headers: parts.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect(),
        window,
        status: None,
    }
}

/// The answer is made before the latency, so that a slow reply holds what was true when the request arrived.
async fn respond<T, A: Serialize>(
    source: &Source,
    request: Request,
    asked: Result<T, &'static str>,
    answer: impl FnOnce(T, Timestamp) -> A,
) -> Response {
    let (verdict, latency) = source.receive(request, asked);
    let outcome = match verdict {
        Verdict::Answer(asked, at, remaining) => {
            let headers = remaining.map(|(calls, seconds)| {
                [("x-ratelimit-remaining", calls.to_string()), ("x-ratelimit-reset", seconds.to_string())]
            });
            Ok((headers, Json(answer(asked, at))).into_response())
        }
        Verdict::BadRequest(complaint) => Ok(error(StatusCode::BAD_REQUEST, complaint)),
        Verdict::Fail(failure) => Err(failure),
    };
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    match outcome {
        Ok(response) => response,
        Err(failure) => fail(failure).await,
    }
}

async fn fail(failure: Failure) -> Response {
    let as_json = |body: Body| ([(header::CONTENT_TYPE, "application/json")], body).into_response();
    let mut response = match failure.reply {
        Reply::Status(status) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            error(status, status.canonical_reason().unwrap_or("Simulated failure"))
        }
        Reply::Hang => std::future::pending().await,
        Reply::Html => {
            Html("<!doctype html><title>Sign in</title><p>Error 511: please sign in.").into_response()
        }
        Reply::Endless => as_json(endless_json()),
        Reply::NoValue => as_json(r#"{"status": "ok"}"#.into()),
        Reply::Body(body) => as_json(body.into()),
    };
    if let Some(value) = failure.retry_after.and_then(|text| HeaderValue::try_from(text).ok()) {
        response.headers_mut().insert(header::RETRY_AFTER, value);
    }
    response
}

/// Opens with a plausible count, to catch a client that settles for part of a reply.
fn endless_json() -> Body {
    static PADDING: [u8; 64 * 1024] = [b'x'; 64 * 1024];
    let opening = stream::iter([Bytes::from_static(br#"{"count": 999, "padding": ""#)]);
    let padding = stream::repeat(()).then(|()| async {
        tokio::time::sleep(Duration::from_millis(2)).await;
        Bytes::from_static(&PADDING)
    });
    Body::from_stream(opening.chain(padding).map(Ok::<_, Infallible>))
}

#[derive(Deserialize)]
struct TokenRequest {
    grant_type: String,
    client_id: Option<String>,
    client_secret: Option<String>,
}

/// The client credentials grant of RFC 6749, with the client's secret in the form or in a Basic header.
async fn token(
    State(api): State<MetricApi>,
    name: Option<Path<String>>,
    headers: HeaderMap,
    Form(form): Form<TokenRequest>,
) -> Response {
    if form.grant_type != "client_credentials" {
        return error(StatusCode::BAD_REQUEST, "unsupported_grant_type");
    }
    let credentials = form.client_id.zip(form.client_secret).or_else(|| basic_credentials(&headers));
    match credentials.and_then(|(id, secret)| source(&api, name).issue_token(&id, &secret)) {
        Some((token, life)) => {
            Json(json!({"access_token": token, "token_type": "Bearer", "expires_in": life})).into_response()
        }
        None => error(StatusCode::UNAUTHORIZED, "invalid_client"),
    }
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let encoded = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    decoded.split_once(':').map(|(id, secret)| (id.to_owned(), secret.to_owned()))
}

fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}
