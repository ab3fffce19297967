//! What every kind of job needs in order to call an upstream: reading its replies, signing in, and timing the call.
//!
//! This crate is internal. Its API may change in any release.

pub mod aws;
pub mod google;
pub mod oauth;
mod observe;
mod reply;
mod token_cache;

pub use observe::observe;
pub use reply::{Redact, Reply, UpstreamError, receive, receive_or, receive_up_to};
pub use token_cache::{Token, TokenCache};
