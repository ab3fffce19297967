//! Listing tenants, steering their lanes, and purging one that has left.

use axum::extract::State;
use paceline_config::Role;
use paceline_messages::TenantId;
use paceline_producer::{
    catalog::{self, TenantInfo},
    lanes::{self, Cancelled, LaneRequest, Steered},
    purge::{self, PurgeRequest, Purged},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    auth::Caller,
    correlate::Reply,
    error::{ApiError, ApiResult},
    extract::{Json, Path},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tenants))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(cancel))
        .routes(routes!(purge_tenant))
}

#[derive(Serialize, ToSchema)]
struct Tenants {
    tenants: Vec<TenantInfo>,
    /// The role of the token that asked.
    #[schema(value_type = String)]
    role: Role,
}

/// The tenants that the token may see, with their lanes and series
#[utoipa::path(get, path = "/v1/tenants", responses((status = OK, body = Tenants, description = "Success")))]
async fn list_tenants(State(app): State<App>, caller: Caller) -> ApiResult<Tenants> {
    caller.require(&[Role::Reader])?;
    Ok(Reply::new(Tenants {
        tenants: catalog::list(&app.fleet.config.current(), &app.kinds, caller.scope.as_ref()),
        role: caller.role,
    }))
}

/// Stop calling the upstream until resumed
#[utoipa::path(post, path = "/v1/tenants/{tenant}/pause", params(("tenant" = String, Path)), request_body = LaneRequest, responses((status = OK, body = Steered, description = "Success")))]
async fn pause(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<TenantId>,
    Json(request): Json<LaneRequest>,
) -> ApiResult<Steered> {
    let tenant = caller.tenant(&app, &id, &[Role::Operator])?;
    Ok(Reply::new(lanes::set_paused(&app.fleet, &tenant, true, &request).await?))
}

/// End an operator's pause
#[utoipa::path(post, path = "/v1/tenants/{tenant}/resume", params(("tenant" = String, Path)), request_body = LaneRequest, responses((status = OK, body = Steered, description = "Success")))]
async fn resume(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<TenantId>,
    Json(request): Json<LaneRequest>,
) -> ApiResult<Steered> {
    let tenant = caller.tenant(&app, &id, &[Role::Operator])?;
    if request.lift_throttle
        && caller.scope.is_some()
        && tenant.lanes.values().any(|budget| budget.is_shared())
    {
        return Err(ApiError::forbidden(
            "other tenants share this budget, so lifting its throttle needs a token for all tenants",
        ));
    }
    Ok(Reply::new(lanes::set_paused(&app.fleet, &tenant, false, &request).await?))
}

/// Drop the waiting backfill
#[utoipa::path(post, path = "/v1/tenants/{tenant}/cancel", params(("tenant" = String, Path)), request_body = LaneRequest, responses((status = OK, body = Cancelled, description = "Success")))]
async fn cancel(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<TenantId>,
    Json(request): Json<LaneRequest>,
) -> ApiResult<Cancelled> {
    let tenant = caller.tenant(&app, &id, &[Role::Operator])?;
    Ok(Reply::new(lanes::cancel(&app.fleet, &app.kinds, &tenant, &request).await?))
}

/// Remove what a tenant that has left the config still has stored
#[utoipa::path(post, path = "/v1/tenants/{tenant}/purge", params(("tenant" = String, Path)), request_body = PurgeRequest, responses((status = OK, body = Purged, description = "Success")))]
async fn purge_tenant(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<TenantId>,
    Json(request): Json<PurgeRequest>,
) -> ApiResult<Purged> {
    caller.require_operator()?;
    caller.narrow(Some(id.clone()))?;
    Ok(Reply::new(purge::purge(&app.fleet, &app.kinds, &id, &request).await?))
}
