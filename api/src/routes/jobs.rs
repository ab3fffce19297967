//! Publishing a file of jobs.

use axum::{Extension, body::Body, extract::State, http::StatusCode};
use paceline_producer::job_file::{self, Published};
use paceline_telemetry::limiter;
use serde::Deserialize;
use tokio::time::timeout_at;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    admission::QueueDeadline,
    auth::Caller,
    correlate::Reply,
    error::{ApiError, ApiResult},
    extract::{Query, Upload},
};

const LARGEST_FILE: usize = 32 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(post_jobs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(default)]
    dry_run: bool,
}

/// JSON Lines or a JSON array, under any content type.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct JobFile(Vec<u8>);

/// Queue jobs from JSON Lines or a JSON array, up to 32 MiB. If one is bad, none is sent
#[utoipa::path(post, path = "/v1/jobs", params(Options), request_body(content = inline(JobFile), content_type = "application/octet-stream"), responses((status = OK, body = Published, description = "Success")))]
async fn post_jobs(
    State(app): State<App>,
    caller: Caller,
    Query(options): Query<Options>,
    Extension(QueueDeadline(deadline)): Extension<QueueDeadline>,
    body: Body,
) -> ApiResult<Published> {
    // Only an operator gets to make us read a body of that size.
    caller.require_operator()?;
    let upload = Upload::new(body, LARGEST_FILE)?;
    let memory =
        limiter::wait("api_job_files", app.capacity.job_file_bytes.acquire_many(upload.most_bytes as u32));
    let _memory = timeout_at(deadline, memory).await.map_err(|_| {
        ApiError::busy(StatusCode::SERVICE_UNAVAILABLE, "the API is busy with other job files")
    })?;
    let file = JobFile(upload.read().await?);
    Ok(Reply::new(
        job_file::publish(&app.fleet, &app.kinds, file.0, caller.scope.as_ref(), options.dry_run).await?,
    ))
}
