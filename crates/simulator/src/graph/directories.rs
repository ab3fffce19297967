//! The directories that the simulator serves, which every route can reach.

use std::{collections::BTreeMap, sync::Arc};

use jiff::tz::TimeZone;
use paceline_env::Env;
use parking_lot::RwLock;

use super::Directory;

/// Any number of Microsoft 365 directories. Clones share their state.
#[derive(Clone)]
pub struct GraphSimulator {
    pub(super) env: Env,
    directories: Arc<RwLock<BTreeMap<String, Directory>>>,
}

impl GraphSimulator {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), directories: Arc::default() }
    }

    /// Makes an empty directory whose people work in `zone`, replacing any of that name. Its IDs and
    /// credentials follow from the name.
    pub fn add_directory(&self, name: &str, zone: TimeZone) -> Directory {
        let directory = Directory::new(&self.env, name, zone);
        self.directories.write().insert(directory.id.clone(), directory.clone());
        directory
    }

    /// Finds a directory by its ID or its name.
    pub fn directory(&self, key: &str) -> Option<Directory> {
        let directories = self.directories.read();
        directories.get(key).or_else(|| directories.values().find(|each| each.name == key)).cloned()
    }

    pub(super) fn directories(&self) -> Vec<Directory> {
        self.directories.read().values().cloned().collect()
    }
}

/// The scheme and host by which the caller reached us, for the links that we hand back.
pub fn origin(headers: &axum::http::HeaderMap) -> String {
    let host = headers.get("host").and_then(|host| host.to_str().ok());
    format!("http://{}", host.unwrap_or("localhost"))
}
