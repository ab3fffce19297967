//! Why a call got no reply.

use paceline_text as text;

use crate::tls;

/// Its text leaves out the URL, which may hold a key.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CallError {
    #[error("{0}")]
    Timeout(String),
    /// The server's certificate is not trusted. The text says why, and what to do.
    #[error("{0}")]
    Certificate(String),
    #[error("{0}")]
    Other(String),
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        match tls::certificate_problem(&error) {
            Some(problem) => Self::Certificate(problem),
            None if error.is_timeout() => Self::Timeout(text::causes(&error.without_url())),
            None => Self::Other(text::causes(&error.without_url())),
        }
    }
}
