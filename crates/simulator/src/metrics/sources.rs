//! The sources of the simulated metric API, by name.

use std::{collections::BTreeMap, sync::Arc};

use paceline_env::Env;
use parking_lot::Mutex;

use super::Source;

/// The source that answers at the root, with no prefix in the path.
pub const ROOT_SOURCE: &str = "default";

/// Clones share their sources.
#[derive(Clone)]
pub struct MetricApi {
    pub(super) env: Env,
    pub(super) sources: Arc<Mutex<BTreeMap<String, Source>>>,
}

impl MetricApi {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), sources: Arc::default() }
    }

    /// The source under `/{name}/`. It comes into being, healthy, when it is first named.
    pub fn source(&self, name: &str) -> Source {
        self.sources.lock().entry(name.to_owned()).or_insert_with(|| Source::new(&self.env, name)).clone()
    }

    /// The source at `/response_count`.
    pub fn root(&self) -> Source {
        self.source(ROOT_SOURCE)
    }
}
