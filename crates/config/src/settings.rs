//! What the kinds of job have read from the config, each found again by its type.

use std::{any::Any, fmt::Debug, sync::Arc};

#[derive(Debug, Clone, Default)]
pub struct Settings(Vec<Arc<dyn Value>>);

trait Value: Any + Debug + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: Any + Debug + PartialEq + Send + Sync> Value for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl Settings {
    pub fn insert(&mut self, value: impl Any + Debug + PartialEq + Send + Sync) {
        self.0.push(Arc::new(value));
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| (&**value as &dyn Any).downcast_ref())
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| (**a).equals(&**b))
    }
}
