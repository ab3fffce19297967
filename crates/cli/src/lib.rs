//! What commands are built from: the API's client, output, and reading the config and times.
//!
//! This crate is internal. Its API may change in any release.

pub mod check;
pub mod client;
mod config_flag;
pub mod local_dev;
pub mod output;
mod route;
pub mod selection;
mod usage;

pub use config_flag::ConfigFlag;
pub use route::Route;
pub use usage::Usage;
