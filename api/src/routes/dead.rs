//! Dead letters.

use axum::extract::State;
use jiff::tz::TimeZone;
use paceline_messages::{CorrelationId, SeriesName, TenantId};
use paceline_producer::dead::{self, Filter, Handled, LetterInFull, Letters, Selection};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    auth::Caller,
    correlate::Reply,
    error::{ApiError, ApiResult},
    extract::{self, Json, Path, Query},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_dead))
        .routes(routes!(show_dead))
        .routes(routes!(replay_dead))
        .routes(routes!(discard_dead))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    /// Separated by commas
    ids: Option<String>,
    #[param(value_type = Option<String>)]
    tenant: Option<TenantId>,
    #[param(value_type = Option<String>)]
    series: Option<SeriesName>,
    reason: Option<String>,
    /// Died at or after this
    since: Option<String>,
    /// Died before this
    until: Option<String>,
    #[param(value_type = Option<String>)]
    correlation_id: Option<CorrelationId>,
    /// The last page's `next`
    after: Option<String>,
}

/// Dead letters, a page at a time
#[utoipa::path(get, path = "/v1/dead", params(ListQuery), responses((status = OK, body = Letters, description = "Success")))]
async fn list_dead(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> ApiResult<Letters> {
    caller.require_operator()?;
    let (tenant, config, now) =
        (caller.narrow(query.tenant)?, app.fleet.config.current(), app.fleet.store.now());
    let zone = tenant
        .as_ref()
        .and_then(|id| config.tenants.get(id))
        .map_or(TimeZone::UTC, |tenant| tenant.time_zone.clone());
    let time =
        |name, text: Option<String>| text.map(|text| extract::time(name, &text, &zone, now)).transpose();
    let filter = Filter {
        ids: query
            .ids
            .iter()
            .flat_map(|ids| ids.split(','))
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
            .collect(),
        tenant,
        series: query.series,
        reason: query.reason,
        since: time("since", query.since)?,
        until: time("until", query.until)?,
        correlation_id: query.correlation_id,
    };
    Ok(Reply::new(dead::list(&app.fleet, &filter, query.after.as_deref()).await?))
}

/// One dead letter with its body. Here `correlation_id` is the job's; the request's is in the header
#[utoipa::path(get, path = "/v1/dead/{id}", params(("id" = String, Path)), responses((status = OK, body = LetterInFull, description = "Success")))]
async fn show_dead(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<axum::Json<LetterInFull>, ApiError> {
    caller.require_operator()?;
    Ok(axum::Json(dead::show(&app.fleet, &id, caller.scope.as_ref()).await?))
}

/// Publish dead letters again, each under its own correlation ID
#[utoipa::path(post, path = "/v1/dead/replay", request_body = Selection, responses((status = OK, body = Handled, description = "Success")))]
async fn replay_dead(
    State(app): State<App>,
    caller: Caller,
    Json(selection): Json<Selection>,
) -> ApiResult<Handled> {
    Ok(Reply::new(dead::replay(&app.fleet, &app.kinds, &permitted(&caller, selection)?).await?))
}

/// Give up on dead letters. Their slots become abandoned
#[utoipa::path(post, path = "/v1/dead/discard", request_body = Selection, responses((status = OK, body = Handled, description = "Success")))]
async fn discard_dead(
    State(app): State<App>,
    caller: Caller,
    Json(selection): Json<Selection>,
) -> ApiResult<Handled> {
    Ok(Reply::new(dead::discard(&app.fleet, &app.kinds, &permitted(&caller, selection)?).await?))
}

fn permitted(caller: &Caller, mut selection: Selection) -> Result<Selection, ApiError> {
    caller.require_operator()?;
    selection.check()?;
    selection.filter.tenant = caller.narrow(selection.filter.tenant)?;
    Ok(selection)
}
