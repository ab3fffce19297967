//! What all of a tenant's room jobs share.

use std::sync::Arc;

use paceline_config::Watched;

use super::limits::Limits;
use crate::{config, graph::Client};

/// One tenant's Microsoft 365.
pub struct Directory {
    pub settings: Arc<config::Graph>,
    pub client: Client,
    pub limits: Limits,
    pub config: Watched,
}

impl PartialEq for Directory {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}
