//! Why work against Graph stopped, and what that means for the job and for the record that people read.

use std::time::Duration;

use paceline_messages::Reason;
use paceline_store::StoreError;
use paceline_workers::Outcome;

use super::paging::EndlessPaging;
use crate::{
    graph::{Error, ErrorKind},
    records::rooms::{Problem, Trouble},
};

/// A change of permissions takes half an hour or more to reach Exchange, so there is no hurry.
const FORBIDDEN_WAIT: Duration = Duration::from_secs(60);
const SIGN_IN_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Graph(#[from] Error),
    #[error(transparent)]
    Paging(#[from] EndlessPaging),
    #[error("Graph has throttled the mailbox for another {0:.0?}")]
    Paused(Duration),
    /// The cause is on our side, and says nothing about the mailbox.
    #[error("{}", .0.cause().map_or("", |cause| &cause.detail))]
    Held(Outcome),
}

impl From<Outcome> for Failure {
    fn from(outcome: Outcome) -> Self {
        Self::Held(outcome)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Held(error.into())
    }
}

impl Failure {
    pub fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Graph(error) if error.kind == kind)
    }

    pub fn trouble(&self) -> Option<Trouble> {
        Some(match self {
            Self::Held(_) => return None,
            Self::Paused(_) => Trouble::Throttled,
            Self::Paging(_) => Trouble::EndlessPaging,
            Self::Graph(error) => match error.kind {
                ErrorKind::Throttled(_) => Trouble::Throttled,
                ErrorKind::SignIn => Trouble::SignIn,
                ErrorKind::Forbidden => Trouble::Forbidden,
                ErrorKind::NoMailbox | ErrorKind::NotFound => Trouble::MailboxNotFound,
                ErrorKind::Unavailable | ErrorKind::SyncLost => Trouble::Unavailable,
                ErrorKind::Rejected | ErrorKind::Conflict => Trouble::Rejected,
            },
        })
    }

    pub fn problem(&self) -> Option<Problem> {
        Some(Problem { trouble: self.trouble()?, detail: self.to_string() })
    }

    /// Whether trying again soon would be in vain.
    pub fn is_lasting(&self) -> bool {
        self.trouble().is_some_and(|trouble| !trouble.is_passing())
    }
}

/// For jobs that the scheduler repeats. What will not pass is reported on the record and tried again in
/// the next cycle, since a dead letter for each cycle would say nothing more.
impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        match (failure.trouble(), failure) {
            (_, Failure::Held(outcome)) => outcome,
            (_, failure @ Failure::Paused(wait)) => Self::wait(Reason::Throttled, failure, wait),
            (Some(Trouble::SignIn), failure) => Self::wait(Reason::Denied, failure, SIGN_IN_WAIT),
            // An app is often scoped to a few of the directory's rooms, so this is no sign of an outage.
            (Some(Trouble::Forbidden), failure) => Self::wait(Reason::Forbidden, failure, FORBIDDEN_WAIT),
            (_, failure) if failure.is_lasting() => {
                tracing::warn!("giving up until the next cycle: {failure}");
                Self::Done("reported a lasting problem")
            }
            (_, failure) => Self::retry(Reason::UpstreamError, failure),
        }
    }
}
