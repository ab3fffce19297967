//! The one place where kinds of job are registered.

use std::sync::Arc;

use paceline_rooms::Rooms;
use paceline_slots::Slots;

use crate::custom::Custom;

/// A kind of job is one value, of which each engine sees its own part.
pub trait Registered:
    paceline_config::Kind
    + paceline_producer::Kind
    + paceline_workers::Kind
    + paceline_api::Kind
    + paceline_cli::check::Kind
{
}

impl<K> Registered for K where
    K: paceline_config::Kind
        + paceline_producer::Kind
        + paceline_workers::Kind
        + paceline_api::Kind
        + paceline_cli::check::Kind
{
}

#[derive(Clone)]
pub struct Kinds(pub Vec<Arc<dyn Registered>>);

impl Kinds {
    pub fn built_in() -> Self {
        Self::with(Custom::default())
    }

    pub(crate) fn with(custom: Custom) -> Self {
        Self(vec![Arc::new(Slots), Arc::new(Rooms), Arc::new(custom)])
    }

    pub fn for_config(&self) -> paceline_config::Kinds {
        self.0.iter().map(|kind| kind.clone() as _).collect()
    }

    pub fn for_producer(&self) -> paceline_producer::Kinds {
        self.0.iter().map(|kind| kind.clone() as _).collect()
    }

    pub fn for_api(&self) -> Vec<Arc<dyn paceline_api::Kind>> {
        self.0.iter().map(|kind| kind.clone() as _).collect()
    }
}
