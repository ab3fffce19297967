//! Why an operation failed, in the kinds that the API and the CLI answer differently.

use paceline_broker::BrokerError;
use paceline_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Broker(#[from] BrokerError),
}

impl Error {
    pub fn invalid(error: impl ToString) -> Self {
        Self::Invalid(error.to_string())
    }
}
