//! The error that ends a command with status 2.

use paceline_producer::Error;

/// A mistake in how the tool was called, which clap could not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    /// Sorts the error of an operation that a command ran itself, as the API would have.
    pub fn or_failure(error: Error) -> anyhow::Error {
        match error {
            Error::Invalid(message) | Error::NotFound(message) => Self(message).into(),
            other => other.into(),
        }
    }
}
