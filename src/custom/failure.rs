//! How the job of a custom kind fails.

use std::fmt::{self, Display};

use http::StatusCode;
use paceline_messages::Reason;
use paceline_text as text;
use paceline_workers::{JobError, Outcome};

/// Why a job did not succeed, which decides what becomes of it.
///
/// `?` turns any error into a [transient](Self::transient) one. A failure of [`Context::send`](crate::Context::send) already knows
/// whether its job should wait, be retried or be dead, so pass it on as it is.
///
/// ```
/// use paceline::Failure;
///
/// fn save(name: &str) -> Result<(), Failure> {
///     if name.contains('/') {
///         return Err(Failure::permanent("a name cannot hold a slash"));
///     }
///     Ok(std::fs::write(format!("no/such/folder/{name}"), "{}")?)
/// }
///
/// assert_eq!(save("a/b").unwrap_err().to_string(), "a name cannot hold a slash");
/// assert_eq!(save("a").unwrap_err().status(), None);
/// ```
#[derive(Debug)]
pub struct Failure {
    pub(super) outcome: Outcome,
    pub(super) status: Option<StatusCode>,
}

impl Failure {
    /// The job is tried again after a backoff, and is a dead letter once it has used its `max_attempts`.
    pub fn transient(detail: impl Display) -> Self {
        Self::new(Outcome::Retry(own_cause(detail)))
    }

    /// The job is a dead letter at once, which an operator can replay.
    pub fn permanent(detail: impl Display) -> Self {
        Self::new(Outcome::Dead(own_cause(detail)))
    }

    /// The status with which the upstream refused the call, if it did.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    pub(super) fn new(outcome: Outcome) -> Self {
        Self { outcome, status: None }
    }
}

/// It is cut short only after its secrets are struck out, or half of one could be left at its end.
fn own_cause(detail: impl Display) -> JobError {
    JobError { reason: Reason::HandlerError, detail: detail.to_string() }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::transient(text::causes(&error))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outcome.cause().map_or("", |cause| &cause.detail))
    }
}
