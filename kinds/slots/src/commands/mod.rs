//! The commands about series, one to a file.

pub(crate) mod check;
pub mod export;
pub mod gaps;
pub mod publish;
mod targets;
