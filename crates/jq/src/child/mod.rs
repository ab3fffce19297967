//! A child process that evaluates calls: the parent's handle on it, its `main`, and what passes between them.

mod confine;
mod handle;
mod serve;
mod wire;

pub use handle::{Child, Ended};
pub use serve::serve_if_child;

pub type Answer = Result<Vec<String>, crate::Error>;

/// A child's first argument. The second is the name of its budget.
const FLAG: &str = "--paceline-jq-child";
/// The exit code of a child whose call used up its CPU time.
const OUT_OF_TIME: i32 = 75;
