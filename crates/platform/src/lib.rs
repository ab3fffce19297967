//! What every Paceline process stands on: configuration, the broker, telemetry, start-up and shutdown.
//!
//! This crate is internal. Its API may change in any release.

pub mod broker;
pub mod config;
pub mod http;
pub mod retry;
pub mod server;
pub mod service;
pub mod supervise;
pub mod telemetry;
pub mod text;
pub mod zone;
