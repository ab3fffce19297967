//! The four ways in which a job can end.

use std::{fmt, time::Duration};

use paceline_messages::Reason;
use paceline_store::StoreError;
use paceline_text as text;

#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub enum Outcome {
    /// Nothing is left to do. The text says what was done, for the log.
    Done(&'static str),
    /// It comes back after about this long, and that costs it no attempt.
    Wait(JobError, Duration),
    /// It comes back after a backoff, unless that was its last attempt.
    Retry(JobError),
    /// It goes to the dead letters.
    Dead(JobError),
}

#[derive(Debug, Clone, PartialEq)]
pub struct JobError {
    pub reason: Reason,
    /// For people. It must hold no secret.
    pub detail: String,
}

impl JobError {
    pub fn new(reason: Reason, detail: impl ToString) -> Self {
        Self { reason, detail: text::excerpt(&detail.to_string(), 600) }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

impl Outcome {
    pub fn wait(reason: Reason, detail: impl ToString, delay: Duration) -> Self {
        Self::Wait(JobError::new(reason, detail), delay)
    }

    pub fn retry(reason: Reason, detail: impl ToString) -> Self {
        Self::Retry(JobError::new(reason, detail))
    }

    pub fn dead(reason: Reason, detail: impl ToString) -> Self {
        Self::Dead(JobError::new(reason, detail))
    }

    /// Returns the job to its queue, which has stopped being consumed or is about to.
    pub(super) fn hand_back(reason: Reason, detail: impl ToString) -> Self {
        Self::wait(reason, detail, Duration::ZERO)
    }

    pub fn cause(&self) -> Option<&JobError> {
        match self {
            Self::Done(_) => None,
            Self::Wait(cause, _) | Self::Retry(cause) | Self::Dead(cause) => Some(cause),
        }
    }
}

impl From<StoreError> for Outcome {
    fn from(error: StoreError) -> Self {
        match error {
            _ if error.is_transient() => Self::wait(Reason::StoreDown, error, Duration::from_secs(2)),
            // During an upgrade, a later attempt may reach a replica that can read the record.
            StoreError::Format(_) => Self::retry(Reason::StoreError, error),
            _ => Self::dead(Reason::StoreError, error),
        }
    }
}
