//! The console's page, and the files that all pages load.

use axum::{Router, extract::State, http::HeaderMap, response::Response, routing::get};

use crate::{App, error::ApiError, extract::Path, pages::no_such_file};

pub fn routes() -> Router<App> {
    Router::new()
        .route(
            "/",
            get(async |State(app): State<App>, request: HeaderMap| {
                app.pages.serve("console/index.html", &request)
            }),
        )
        .route("/web/{*name}", get(asset))
}

/// A page is served only at its own address, where it gets its own policy.
async fn asset(
    State(app): State<App>,
    Path(name): Path<String>,
    request: HeaderMap,
) -> Result<Response, ApiError> {
    if name.ends_with(".html") { Err(no_such_file()) } else { app.pages.serve(&name, &request) }
}
