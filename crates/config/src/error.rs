//! The one error of this crate.

/// A mistake in the configuration. The message says where it is, and never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    /// Puts a file name or key in front of the message.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}
