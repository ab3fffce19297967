//! Paceline keeps your copy of rate-limited third-party data complete and fresh.

mod cli;
mod commands;
mod kinds;
mod programs;
#[cfg(test)]
mod samples;

/// For Paceline's own programs and tests. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        cli::main as cli,
        kinds::Kinds,
        programs::{api, room_worker, scheduler, slot_worker},
    };
}
