//! Whole-system tests: the real binaries on a real RabbitMQ, seen from outside. Run them with `scripts/test`.

pub mod harness;

mod api;
mod bad_input;
mod broker;
mod commands;
mod correlation;
mod deployments;
mod holes;
mod isolation;
mod live;
mod monitoring;
mod once;
mod openapi;
mod operating;
mod outages;
mod overload;
mod pacing;
mod permissions;
mod prometheus;
mod recovery;
mod reload;
mod restarts;
mod rooms;
mod samples;
mod saved_files;
mod secrets;
mod signing;
mod sources;
mod store;
mod throttles;
mod web;
