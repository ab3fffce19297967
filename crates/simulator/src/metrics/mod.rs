//! The simulated metric API: any number of independent sources, each with its own faults and request log.

mod control;
mod faults;
mod routes;
mod source;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use paceline_env::Env;
use parking_lot::Mutex;

pub use self::faults::{Auth, Failure, Faults, Quota, Reply, RetryAfter};
pub use self::source::{Request, Source};
pub use self::window::{Window, count_at};

/// The source that answers at the root, with no prefix in the path.
pub const ROOT_SOURCE: &str = "default";

/// Clones share their sources.
#[derive(Clone)]
pub struct MetricApi {
    env: Env,
    sources: Arc<Mutex<BTreeMap<String, Source>>>,
}

impl MetricApi {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), sources: Arc::default() }
    }

    /// The source under `/{name}/`. It comes into being, healthy, when it is first named.
    pub fn source(&self, name: &str) -> Source {
        self.sources.lock().entry(name.to_owned()).or_insert_with(|| Source::new(&self.env)).clone()
    }

    /// The source at `/response_count`.
    pub fn root(&self) -> Source {
        self.source(ROOT_SOURCE)
    }

    pub fn router(&self) -> Router {
        routes::router().merge(control::router()).with_state(self.clone())
    }
}
