//! The archive of jobs that failed for good. Each tenant's letters have a partition of their own, and a count.
//!
//! Release 0.1.0 kept all letters in one partition. Until the scheduler has moved those, every read takes in both.

mod archive;
mod counts;
mod letter;

pub use self::{
    counts::Count,
    letter::{BODY_KEPT, DeadLetter},
};
