//! What a process tells the outside: logs, metrics, traces, health, and the context that ties them together.
//!
//! This crate is internal. Its API may change in any release.
#![expect(
    clippy::disallowed_methods,
    reason = "logs, traces and metrics leave the process, and bear the real time"
)]

mod catalog;
pub mod context;
mod gauges;
mod health;
pub mod limiter;
mod log_writer;
mod logs;
mod otlp;
mod prometheus;

pub use gauges::{Gauges, Sample};
pub use health::Health;
pub use log_writer::flush_logs;
pub use logs::{LogFormat, init_logs};
pub use otlp::Traces;
pub use prometheus::serve;
