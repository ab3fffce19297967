//! Where Microsoft Graph calls us. There is no token: each notification carries its own proof.

use std::time::Duration;

use axum::{
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use paceline_api::{
    App,
    admission::{HEAVY, LIGHT},
    error::ApiError,
    extract::{Query, Upload},
};
use paceline_telemetry::limiter;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::notifications::{self, Notifications};

/// Graph wants an answer within three seconds, and sends the notification again after a 5xx.
const DEADLINE: Duration = Duration::from_millis(2500);
/// A notification is under 1 KiB, and one request may name a thousand subscriptions.
const LARGEST_BODY: usize = 1 << 20;
/// Every connection may hold this much, so stalled uploads cannot keep the usual notification out.
const USUAL_BODY: usize = 32 << 10;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(notify))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct Handshake {
    /// Sent when a subscription is made, to be echoed
    validation_token: Option<String>,
}

/// Graph's handshake, and its change and lifecycle notifications
#[utoipa::path(
    post,
    path = "/graph/notifications",
    params(Handshake),
    request_body = Notifications,
    security(()),
    responses((status = OK, body = String, description = "The handshake's token"), (status = ACCEPTED, description = "Accepted"))
)]
async fn notify(
    State(app): State<App>,
    Query(handshake): Query<Handshake>,
    body: Body,
) -> Result<Response, ApiError> {
    if let Some(token) = handshake.validation_token {
        // Anyone chooses this text, so no browser may take it for a page.
        return Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], token).into_response());
    }
    let busy = || ApiError::busy(StatusCode::SERVICE_UNAVAILABLE, "too many notifications are in flight");
    let upload = Upload::new(body, LARGEST_BODY)?;
    let is_large = upload.most_bytes > USUAL_BODY;
    let memory = is_large.then(|| app.capacity.large_notifications.try_acquire());
    let _memory = memory
        .transpose()
        .inspect_err(|_| limiter::refusals("api_notifications").increment(1))
        .map_err(|_| busy())?;
    let body = upload.read().await?;

    let (deadline, weight) = (Instant::now() + DEADLINE, if is_large { HEAVY } else { LIGHT });
    let _permit =
        app.capacity.acquire(&app.capacity.anonymous, weight, deadline).await.map_err(|_| busy())?;
    let axum::Json(received) =
        axum::Json::from_bytes(&body).map_err(|e| ApiError::bad_request(e.body_text()))?;
    let queued = timeout_at(deadline, notifications::receive(&app.fleet, &received)).await;
    queued.map_err(|_| {
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the notifications could not be queued in time")
    })??;
    Ok(StatusCode::ACCEPTED.into_response())
}
