//! The routes under `/_sim/metrics/`, through which a person or a script sets faults and reads request logs.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Faults, MetricApi, Request, Usage};

pub(super) fn router() -> Router<MetricApi> {
    Router::new()
        .route("/_sim/metrics", get(overview))
        .route("/_sim/metrics/{source}/faults", get(faults).put(set_faults).delete(heal))
        .route("/_sim/metrics/{source}/usage", get(usage).put(set_usage))
        .route("/_sim/metrics/{source}/requests", get(requests).delete(clear_requests))
}

async fn overview(State(api): State<MetricApi>) -> Json<Map<String, Value>> {
    let sources = api.sources.lock().clone().into_iter();
    Json(
        sources
            .map(|(name, it)| (name, json!({"requests": it.request_count(), "faults": it.faults()})))
            .collect(),
    )
}

async fn faults(State(api): State<MetricApi>, Path(source): Path<String>) -> Json<Faults> {
    Json(api.source(&source).faults())
}

/// Reads JSON whatever the content type says, so that a bare `curl -d` works.
fn parse<T: DeserializeOwned>(body: &str) -> Result<T, (StatusCode, Json<Value>)> {
    serde_json::from_str(body)
        .map_err(|error| (StatusCode::BAD_REQUEST, Json(json!({"error": error.to_string()}))))
}

async fn set_faults(
    State(api): State<MetricApi>,
    Path(source): Path<String>,
    body: String,
) -> Result<Json<Faults>, (StatusCode, Json<Value>)> {
    let faults: Faults = parse(&body)?;
    api.source(&source).set_faults(faults.clone());
    Ok(Json(faults))
}

async fn heal(State(api): State<MetricApi>, Path(source): Path<String>) -> StatusCode {
    api.source(&source).heal();
    StatusCode::NO_CONTENT
}

async fn usage(State(api): State<MetricApi>, Path(source): Path<String>) -> Json<Usage> {
    Json(api.source(&source).usage())
}

async fn set_usage(
    State(api): State<MetricApi>,
    Path(source): Path<String>,
    body: String,
) -> Result<Json<Usage>, (StatusCode, Json<Value>)> {
    let usage: Usage = parse(&body)?;
    api.source(&source).set_usage(usage.clone());
    Ok(Json(usage))
}

async fn requests(State(api): State<MetricApi>, Path(source): Path<String>) -> Json<Vec<Request>> {
    Json(api.source(&source).requests())
}

async fn clear_requests(State(api): State<MetricApi>, Path(source): Path<String>) -> StatusCode {
    api.source(&source).clear_requests();
    StatusCode::NO_CONTENT
}
