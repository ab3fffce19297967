//! What a kind of job adds to the API.

use std::sync::Arc;

use futures::future::BoxFuture;
use paceline_service::Fleet;
use utoipa_axum::router::OpenApiRouter;

use crate::{App, auth::SignIn, pages::Files};

pub trait Kind: Send + Sync {
    fn mount(&self, fleet: &Fleet) -> anyhow::Result<Mounted>;
}

#[derive(Default)]
pub struct Mounted {
    /// They need a token, and each request counts against its share.
    pub routes: OpenApiRouter<App>,
    pub without_token: OpenApiRouter<App>,
    /// What its pages load from under `/web/`.
    pub files: Option<Files>,
    pub sign_in: Option<Arc<dyn SignIn>>,
    /// Runs for as long as the API does.
    pub upkeep: Option<BoxFuture<'static, ()>>,
}
