//! The engine that does jobs: it consumes, paces and settles them, and knows no kind of job. A kind gives it a
//! [`Handler`] for each of its lanes.
//!
//! ```text
//! lane         one for each tenant and upstream; follows the operator's pause
//! ├ set_aside  follows which subjects wait by themselves because they alone are throttled
//! └ consumer   one for each of its queues; decides how much to prefetch (window) and whether at all (circuit)
//!   ├ trial    tries new credentials at once
//!   └ job      one for each delivery: decode, handle, settle
//!     └ context ─▶ pacing   a permit from the fleet-wide budget before each upstream call, and for backfill
//!                           a call from what the upstream's quota has to spare
//! ```
//!
//! This crate is internal. Its API may change in any release.

mod circuit;
mod consumer;
mod context;
mod handler;
mod intake;
mod job;
mod kind;
mod lane;
mod outcome;
pub mod pacing;
mod refusals;
mod rejections;
pub mod retry;
mod runtime;
mod set_aside;
mod settle;

mod tally;
mod trial;
mod window;

pub use context::Context;
pub use handler::{Handler, Job, LONGEST_DEADLINE, LaneSpec};
pub use kind::Kind;
pub use outcome::{JobError, Outcome};
pub use runtime::{Pool, run};
