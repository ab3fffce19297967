//! The configuration: its model, how it is read, and how running services follow changes to it.
//!
//! A [`Config`] is valid by construction. Secrets in it are still [`Template`]s, so that each process
//! resolves only the ones that it uses.

mod addin;
mod api;
mod budget;
mod document;
mod environment;
mod fleet;
mod graph;
mod load;
mod params;
mod redact;
mod rooms;
mod series;
mod template;
mod tenant;
#[cfg(test)]
mod tests;
mod upstream;
mod values;
mod watch;

use std::{collections::BTreeMap, sync::Arc};

pub use addin::{Addin, ScriptUrl};
pub use api::{Api, Role, Token};
pub use budget::{Budget, Rate};
pub use fleet::{Broker, Scheduler, Store};
pub use graph::{Credential, Graph};
pub use load::{Source, load, parse};
use paceline_messages::{Queue, TenantId};
pub use params::Params;
pub use rooms::{Room, Rooms};
pub use series::{Method, Missing, Series};
pub use template::{Secret, Template};
pub use tenant::Tenant;
pub use upstream::{Basic, OAuth, Upstream};
pub use watch::{Watched, watch};

/// A mistake in the configuration. The message says where it is, and never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    /// Puts a file name or key in front of the message.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub broker: Broker,
    /// `None` if the file has no `[store]`, which means AWS for a service and the embedded store for `dev`.
    pub store: Option<Store>,
    pub api: Api,
    pub scheduler: Scheduler,
    pub tenants: BTreeMap<TenantId, Arc<Tenant>>,
}

impl Config {
    /// The queues of every tenant.
    pub fn queues(&self) -> impl Iterator<Item = Queue> {
        self.tenants.values().flat_map(|tenant| tenant.queues())
    }
}
