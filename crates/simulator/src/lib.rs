//! Internal to Paceline: stand-ins for a metric API and Microsoft Graph.
//!
//! The simulator shares no model with the services, so a mistake in theirs cannot hide in its own. It takes only
//! its clock, randomness and network from an [`Env`].

pub mod graph;
pub mod metrics;

use anyhow::Context;
use axum::Router;
use axum::serve::ListenerExt;
use paceline_env::Env;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::graph::GraphSimulator;
use crate::metrics::MetricApi;

/// Every simulated upstream, behind one address. Clones share their state.
#[derive(Clone)]
pub struct Simulator {
    metrics: MetricApi,
    graph: GraphSimulator,
}

impl Simulator {
    pub fn new(env: &Env) -> Self {
        Self { metrics: MetricApi::new(env), graph: GraphSimulator::new(env) }
    }

    pub fn metrics(&self) -> &MetricApi {
        &self.metrics
    }

    pub fn graph(&self) -> &GraphSimulator {
        &self.graph
    }

    pub fn router(&self) -> Router {
        self.metrics.router().merge(self.graph.router())
    }

    /// Serves until `shutdown`. Open requests are not awaited, because a simulated hang never ends.
    pub async fn serve(self, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
        let listener = listener.tap_io(|stream| {
            // Without this, Nagle's algorithm adds latency that nobody asked for.
            stream.set_nodelay(true).ok();
        });
        let server =
            axum::serve(listener, self.router()).with_graceful_shutdown(shutdown.clone().cancelled_owned());
        let ended = shutdown.run_until_cancelled(server.into_future()).await;
        ended.unwrap_or(Ok(())).context("the simulator stopped serving")
    }
}
