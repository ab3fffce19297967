//! The records kept in DynamoDB: a module for each, with its type, keys, version and queries.
//!
//! The metrics table holds [`points`] and nothing else. Everything else shares the state table, whose
//! keys are two strings; see [`state`].
//!
//! This crate is internal. Its API may change in any release.

pub mod backfills;
pub mod bookings;
pub mod budgets;
mod client;
mod clock;
mod credentials;
pub mod dead_letters;
mod decimal;
mod error;
mod fleet;
pub mod inventories;
pub mod journal;
pub mod lanes;
pub mod leases;
pub mod links;
mod observer;
pub mod points;
pub mod processes;
pub mod refusals;
mod revise;
pub mod rooms;
#[cfg(test)]
mod samples;
pub mod schedules;
mod shortcut;
pub mod state;
pub mod subscriptions;
pub mod tables;
mod throttling;
mod transport;
mod unreadable;
pub mod widths;

pub use client::Store;
pub use decimal::Decimal;
pub use error::{Result, StoreError};
pub use fleet::Fleet;
