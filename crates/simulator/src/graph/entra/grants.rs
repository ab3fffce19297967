//! A directory's record of sign-ins.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::graph::{SignIn, log::Ring};

/// What a directory has granted, and the one federated token that it trusts.
#[derive(Default)]
pub struct Grants {
    pub(super) tokens: HashMap<String, Instant>,
    pub(super) federated: Option<String>,
    pub(super) sign_ins: Ring<SignIn>,
}
