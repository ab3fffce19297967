//! A series' values and holes, and backfilling it.

use axum::extract::State;
use jiff::Timestamp;
use paceline_api::{
    App,
    auth::Caller,
    correlate::Reply,
    error::{ApiError, ApiResult},
    extract::{self, Json, Path, Query},
};
use paceline_config::{Role, Tenant};
use paceline_messages::{SeriesName, TenantId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::queries::{
    backfill::{self, Queued},
    backfills::{self, Backfills},
    gaps::{self, Gaps},
    points::{self, Points},
    revisions::{self, Revisions},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_points))
        .routes(routes!(get_revisions))
        .routes(routes!(get_gaps))
        .routes(routes!(post_backfill))
        .routes(routes!(get_backfills))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct SeriesPath {
    #[param(value_type = String)]
    tenant: TenantId,
    #[param(value_type = String)]
    series: SeriesName,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Range {
    /// The slots that start at or after this. By default, an hour before `to`
    from: Option<String>,
    /// …and before this. By default, now
    to: Option<String>,
    /// The last page's `next`. It takes the place of `from`
    next: Option<String>,
}

impl Range {
    fn read(&self, app: &App, tenant: &Tenant) -> Result<(Timestamp, Timestamp), ApiError> {
        let now = app.fleet.store.now();
        let time = |name, text: Option<&String>| {
            text.map(|text| extract::time(name, text, &tenant.time_zone, now)).transpose()
        };
        let to = time("to", self.to.as_ref())?.unwrap_or(now);
        let from = time("from", self.next.as_ref().or(self.from.as_ref()))?;
        Ok((from.unwrap_or(to - std::time::Duration::from_hours(1)), to))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageSize {
    /// Points in a page: 1,000 by default and 10,000 at most
    limit: Option<u32>,
}

/// A series' values
#[utoipa::path(get, path = "/v1/tenants/{tenant}/series/{series}", params(SeriesPath, Range, PageSize), responses((status = OK, body = Points, description = "Success")))]
async fn get_points(
    State(app): State<App>,
    caller: Caller,
    Path(path): Path<SeriesPath>,
    Query(range): Query<Range>,
    Query(size): Query<PageSize>,
) -> ApiResult<Points> {
    let tenant = caller.tenant(&app, &path.tenant, &[Role::Reader])?;
    let (series, (from, to)) =
        (crate::config::find_series(&tenant, &path.series)?, range.read(&app, &tenant)?);
    let limit = size.limit.unwrap_or(1000).try_into().unwrap_or(points::LARGEST_PAGE);
    Ok(Reply::new(points::read(&app.fleet, series, from, to, limit).await?))
}

/// The changes that were made to a series' stored slots
#[utoipa::path(get, path = "/v1/tenants/{tenant}/series/{series}/revisions", params(SeriesPath, Range), responses((status = OK, body = Revisions, description = "Success")))]
async fn get_revisions(
    State(app): State<App>,
    caller: Caller,
    Path(path): Path<SeriesPath>,
    Query(range): Query<Range>,
) -> ApiResult<Revisions> {
    let tenant = caller.tenant(&app, &path.tenant, &[Role::Reader])?;
    let (series, (from, to)) =
        (crate::config::find_series(&tenant, &path.series)?, range.read(&app, &tenant)?);
    Ok(Reply::new(revisions::read(&app.fleet, series, from, to).await?))
}

/// The range of a request as it was understood, since a time may be local or relative.
#[derive(Serialize, ToSchema)]
struct Understood {
    #[schema(value_type = String, format = DateTime)]
    from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    to: Timestamp,
}

#[derive(Serialize, ToSchema)]
struct Coverage {
    #[serde(flatten)]
    range: Understood,
    /// The first slot that is collected unasked, once a scheduler has taken the series up.
    #[schema(value_type = Option<String>, format = DateTime)]
    start: Option<Timestamp>,
    #[serde(flatten)]
    gaps: Gaps,
}

/// A series' holes, as ranges
#[utoipa::path(get, path = "/v1/tenants/{tenant}/series/{series}/gaps", params(SeriesPath, Range), responses((status = OK, body = Coverage, description = "Success")))]
async fn get_gaps(
    State(app): State<App>,
    caller: Caller,
    Path(path): Path<SeriesPath>,
    Query(range): Query<Range>,
) -> ApiResult<Coverage> {
    let tenant = caller.tenant(&app, &path.tenant, &[Role::Reader])?;
    let (series, (from, to)) =
        (crate::config::find_series(&tenant, &path.series)?, range.read(&app, &tenant)?);
    let (gaps, start) = gaps::find(&app.fleet, series, from, to).await?;
    Ok(Reply::new(Coverage { range: Understood { from, to }, start, gaps }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BackfillRequest {
    from: String,
    to: String,
    /// Fetch stored slots again too, and replace their values.
    #[serde(default)]
    overwrite: bool,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct BackfillReply {
    #[serde(flatten)]
    range: Understood,
    #[serde(flatten)]
    queued: Queued,
}

/// Ask for the missing slots of a range
#[utoipa::path(post, path = "/v1/tenants/{tenant}/series/{series}/backfill", params(SeriesPath), request_body = BackfillRequest, responses((status = OK, body = BackfillReply, description = "Success")))]
async fn post_backfill(
    State(app): State<App>,
    caller: Caller,
    Path(path): Path<SeriesPath>,
    Json(body): Json<BackfillRequest>,
) -> ApiResult<BackfillReply> {
    let tenant = caller.tenant(&app, &path.tenant, &[Role::Operator])?;
    let (from, to) = Range { from: Some(body.from), to: Some(body.to), next: None }.read(&app, &tenant)?;
    let request = backfill::Request { from, to, overwrite: body.overwrite, dry_run: body.dry_run };
    let queued =
        backfill::ask(&app.fleet, crate::config::find_series(&tenant, &path.series)?, request).await?;
    Ok(Reply::new(BackfillReply { range: Understood { from, to }, queued }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct TenantPath {
    #[param(value_type = String)]
    tenant: TenantId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct BackfillsPage {
    /// The `next` of the page before
    after: Option<String>,
}

/// A tenant's backfills: those that are running, and those that ended in the last week, 1,000 at a time
#[utoipa::path(get, path = "/v1/tenants/{tenant}/backfills", params(TenantPath, BackfillsPage), responses((status = OK, body = Backfills, description = "Success")))]
async fn get_backfills(
    State(app): State<App>,
    caller: Caller,
    Path(path): Path<TenantPath>,
    Query(page): Query<BackfillsPage>,
) -> ApiResult<Backfills> {
    let tenant = caller.tenant(&app, &path.tenant, &[Role::Reader])?;
    Ok(Reply::new(backfills::list(&app.fleet, &tenant, page.after.as_deref()).await?))
}
