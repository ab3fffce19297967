//! The configuration: its model, how it is read, and how running services follow changes to it.
//!
//! A [`Config`] is valid by construction. Secrets in it are still [`Template`]s, so that each process
//! resolves only the ones that it uses. The keys of a kind of job are read by that [`Kind`].
//!
//! This crate is internal. Its API may change in any release.

mod api;
mod budget;
pub mod custom;
mod custom_keys;
mod document;
mod environment;
mod error;
mod fleet;
mod kind;
mod load;
mod model;
mod params;
mod redact;
mod settings;
mod template;
pub mod values;
mod watch;
pub mod zone;

pub use api::{Api, Role, Token};
pub use budget::{Budget, Rate};
pub use document::{Keys, Table};
pub use error::ConfigError;
pub use fleet::{Broker, Scheduler, Store};
pub use kind::{Kind, Kinds};
pub use load::{Source, load, parse};
pub use model::{Config, LiveWork, Tenant};
pub use params::Params;
pub use settings::Settings;
pub use template::{Secret, Template};
pub use watch::{Watched, watch};
