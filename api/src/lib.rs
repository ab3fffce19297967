//! The HTTP API: routes and authentication. The work behind each route is in `paceline-producer`.
//!
//! This crate is internal. Its API may change in any release.

mod addin;
mod admission;
mod auth;
mod correlate;
mod entra;
mod error;
mod extract;
mod linker;
mod pages;
mod routes;

use std::sync::Arc;

use axum::{Router, middleware};
use paceline_platform::{
    http, server,
    service::{self, Service},
};
use paceline_producer::rooms;
use paceline_store::{Fleet, processes::Report};
use tokio::net::TcpListener;

use self::{admission::Capacity, auth::Tokens, entra::Entra};

pub const SERVICE: &str = "paceline-api";

const MAX_CONNECTIONS: usize = 1024;

/// What every route can reach.
#[derive(Clone)]
struct App {
    fleet: Fleet,
    tokens: Arc<Tokens>,
    entra: Arc<Entra>,
    rooms: Arc<rooms::Cache>,
    capacity: Arc<Capacity>,
}

impl App {
    fn new(fleet: Fleet, service: &Service) -> anyhow::Result<Self> {
        Ok(Self {
            tokens: Arc::new(Tokens::new(service.config.clone())),
            entra: Arc::new(Entra::new(http::client()?)),
            rooms: Arc::default(),
            capacity: Arc::default(),
            fleet,
        })
    }

    /// The whole API as a service, which needs no socket.
    fn router(&self, service: &Service) -> Router {
        Router::new()
            .merge(routes::all(self).merge(pages::routes()).merge(addin::routes()).with_state(self.clone()))
            .merge(service.health.clone().routes())
            .layer(middleware::from_fn(correlate::correlate))
    }
}

/// Listens where the config says, and serves until shutdown.
pub async fn run(fleet: Fleet, service: Service) -> anyhow::Result<()> {
    let listener = service::bind(service.config.current().api.listen).await?;
    serve(listener, fleet, service).await
}

/// Serves until shutdown. Readiness follows the store alone, since most routes work without the broker.
pub async fn serve(listener: TcpListener, fleet: Fleet, service: Service) -> anyhow::Result<()> {
    let app = App::new(fleet, &service)?;
    let report = || Report { problems: app.tokens.problems(), ..Report::default() };
    let heartbeat = app.fleet.store.heartbeat(SERVICE, &service, report).await;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let server = server::serve(listener, app.router(&service), MAX_CONNECTIONS, service.shutdown.clone());
    tokio::join!(server, heartbeat, service.shutdown.run_until_cancelled(app.rooms.evict_periodically()));
    Ok(())
}
