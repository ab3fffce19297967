//! Every limit, as docs/jq.md states them.

use std::time::Duration;

pub const MIB: usize = 1024 * 1024;

pub const LARGEST_INPUT: usize = 8 * MIB;
/// For all of a call's programs together.
pub const LARGEST_OUTPUT: usize = 32 * MIB;
pub const DEEPEST_VALUE: usize = 256;
/// Reading an integer takes time that grows with the square of its length.
pub const MOST_DIGITS: usize = 1000;
pub const LONGEST_PROGRAM: usize = 8 * 1024;
pub const DEEPEST_PROGRAM: usize = 64;
pub const LONGEST_ERROR: usize = 4000;

/// What one kind of child may use.
pub struct Budget {
    /// Tells a child, on its command line, which budget it has.
    pub name: &'static str,
    /// For one call.
    pub cpu: Duration,
    /// Only a starved or stopped child gets this far, since a busy one ends itself at `cpu`.
    pub wall: Duration,
    /// Includes the stack.
    pub memory: usize,
    #[cfg_attr(not(unix), expect(dead_code))]
    pub niceness: i32,
}

pub const SMALL: Budget = Budget {
    name: "small",
    cpu: Duration::from_millis(250),
    wall: Duration::from_secs(60),
    memory: 128 * MIB,
    niceness: 2,
};

pub const LARGE: Budget = Budget {
    name: "large",
    cpu: Duration::from_secs(10),
    wall: Duration::from_secs(300),
    memory: 384 * MIB,
    niceness: 5,
};
