//! What the routes about rooms can reach.

use std::{ops::Deref, sync::Arc};

use axum::{
    Extension,
    extract::{FromRequestParts, rejection::ExtensionRejection},
    http::request::Parts,
};
use paceline_api::App;

use crate::cache::Cache;

pub struct RoomsApp {
    app: App,
    pub cache: Arc<Cache>,
}

impl Deref for RoomsApp {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl FromRequestParts<App> for RoomsApp {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ExtensionRejection> {
        let Extension(cache) = Extension::from_request_parts(parts, app).await?;
        Ok(Self { app: app.clone(), cache })
    }
}
