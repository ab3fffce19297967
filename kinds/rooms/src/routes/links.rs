//! Linking visitors to meetings, and seeing how the links have fared.

use std::sync::Arc;

use axum::http::StatusCode;
use paceline_api::{
    App,
    auth::Caller,
    correlate::Reply,
    error::{ApiError, ApiResult},
    extract::{Json, Path, Query},
};
use paceline_config::{Role, Tenant};
use paceline_messages::TenantId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{linker::Linker, state::RoomsApp};
use crate::{
    config::{TenantRooms, graph_of},
    links::{self, LinkRequest, LinkView},
    records::{StoreRecords, links::Link},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_link, links_of_item))
        .routes(routes!(get_link, delete_link))
        .routes(routes!(links_of_tenant))
}

#[derive(Serialize, ToSchema)]
struct Links {
    /// The oldest request first.
    links: Vec<LinkView>,
}

impl Links {
    fn reply(mut links: Vec<LinkView>) -> ApiResult<Self> {
        links.sort_by_key(|link| link.requested_at);
        Ok(Reply::new(Self { links }))
    }
}

/// Link a visitor to a meeting. The meeting is looked up afterwards; repeating the request is harmless
#[utoipa::path(post, path = "/link", request_body = LinkRequest, responses((status = ACCEPTED, body = LinkView, description = "Accepted")))]
async fn create_link(
    app: RoomsApp,
    linker: Linker,
    Json(request): Json<LinkRequest>,
) -> Result<(StatusCode, Reply<LinkView>), ApiError> {
    let tenant = match &linker.tenants(&app, request.tenant.clone())?[..] {
        [tenant] => tenant.clone(),
        _ => return Err(ApiError::bad_request("give tenant, since this token is not for one alone")),
    };
    let graph = graph_of(&tenant)?;
    let owner = linker.owner(graph, request.organizer.as_ref());
    let link = links::link(&app.fleet, graph, request, owner).await?;
    Ok((StatusCode::ACCEPTED, Reply::new(LinkView::new(&tenant.id, link))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct ItemQuery {
    ews_item_id: Option<String>,
    rest_item_id: Option<String>,
    #[param(value_type = Option<String>)]
    tenant: Option<TenantId>,
}

/// The links of one meeting
#[utoipa::path(get, path = "/link", params(ItemQuery), responses((status = OK, body = Links, description = "Success")))]
async fn links_of_item(app: RoomsApp, linker: Linker, Query(query): Query<ItemQuery>) -> ApiResult<Links> {
    // An ID has no spaces, but a + that was not escaped arrives as one.
    let ews_id = query.ews_item_id.map(|id| id.replace(' ', "+"));
    let (ews_id, rest_id) = links::item_ids(ews_id.as_deref(), query.rest_item_id.as_deref())?;
    let is_of_item = |link: &Link| {
        let resolved = link.meeting.as_ref().is_some_and(|meeting| meeting.graph_event_id == rest_id);
        resolved || link.item.rest_id == rest_id || (ews_id.is_some() && link.item.ews_id == ews_id)
    };
    let mut found = Vec::new();
    for tenant in linker.tenants(&app, query.tenant)? {
        let graph = graph_of(&tenant)?;
        found.extend(select(&app, &tenant, |link| is_of_item(link) && linker.sees(graph, link)).await?);
    }
    Links::reply(found)
}

/// One link, with its status and the reason for it
#[utoipa::path(get, path = "/link/{link_id}", params(("link_id" = String, Path)), responses((status = OK, body = LinkView, description = "Success")))]
async fn get_link(app: RoomsApp, linker: Linker, Path(id): Path<String>) -> ApiResult<LinkView> {
    let (tenant, link) = find(&app, &linker, &id).await?;
    Ok(Reply::new(LinkView::new(&tenant.id, link)))
}

/// Take a visitor off a meeting, and erase their details
#[utoipa::path(delete, path = "/link/{link_id}", params(("link_id" = String, Path)), responses((status = NO_CONTENT, description = "Done")))]
async fn delete_link(app: RoomsApp, linker: Linker, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    let (tenant, link) = find(&app, &linker, &id).await?;
    links::unlink(&app.fleet, graph_of(&tenant)?, link.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StatusQuery {
    #[param(inline)]
    status: Option<links::Status>,
}

/// All of a tenant's links, or those with one status
#[utoipa::path(get, path = "/v1/tenants/{tenant}/links", params(("tenant" = String, Path), StatusQuery), responses((status = OK, body = Links, description = "Success")))]
async fn links_of_tenant(
    app: RoomsApp,
    caller: Caller,
    Path(id): Path<TenantId>,
    Query(query): Query<StatusQuery>,
) -> ApiResult<Links> {
    let tenant = caller.tenant(&app, &id, &[Role::Reader])?;
    Links::reply(
        select(&app, &tenant, |link| query.status.is_none_or(|status| status == link.status.into())).await?,
    )
}

async fn select(
    app: &RoomsApp,
    tenant: &Tenant,
    wanted: impl Fn(&Link) -> bool,
) -> Result<Vec<LinkView>, ApiError> {
    let (links, now) = (app.cache.links(&app.fleet.store, &tenant.id).await?, app.fleet.store.now());
    let selected = links.iter().filter(|link| link.is_live(now) && wanted(link));
    Ok(selected.map(|link| LinkView::new(&tenant.id, link.clone())).collect())
}

/// A link that the caller may not see is answered like one that does not exist.
async fn find(app: &RoomsApp, linker: &Linker, id: &str) -> Result<(Arc<Tenant>, Link), ApiError> {
    let missing = || ApiError::new(StatusCode::NOT_FOUND, "there is no such link");
    let id = Uuid::try_parse(id).map_err(|_| missing())?;
    for tenant in linker.tenants(app, None)? {
        let link = app.fleet.store.records().link(&tenant.id, id).await?.filter(|link| !link.removed);
        if let Some(link) = link.filter(|link| tenant.graph().is_some_and(|graph| linker.sees(graph, link))) {
            return Ok((tenant, link));
        }
    }
    Err(missing())
}
