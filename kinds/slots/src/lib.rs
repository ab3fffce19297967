//! Slots: fetch each window of a metric from its API, store it once, and find the ones that are missing.
//!
//! | Module | Job |
//! |---|---|
//! | [`config`] | A tenant's upstreams and series |
//! | `planner` | What is due: live slots, catch-up, the audit |
//! | `worker` | Does one job |
//! | [`source`] | Calls a metric API, and reads its reply |
//! | [`records`] | What is stored |
//! | `queries` | What operators ask for: values, gaps, backfills, health |
//! | `routes`, [`commands`] | The same over HTTP, and on the command line |
//! | `kind` | Plugs all that into the engines |
//!
//! This crate is internal. Its API may change in any release.

pub mod commands;
pub mod config;
mod kind;
mod planner;
mod queries;
pub mod records;
mod routes;
pub mod source;
mod worker;

pub use kind::Slots;
pub use worker::SERVICE;

#[cfg(test)]
fn config_kinds() -> paceline_config::Kinds {
    std::sync::Arc::new([std::sync::Arc::new(Slots) as _])
}

#[cfg(test)]
fn parse_config(name: &str, text: &str) -> Result<paceline_config::Config, paceline_config::ConfigError> {
    paceline_config::parse(name, text, &config_kinds())
}
