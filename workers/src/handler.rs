//! What a kind of job gives the runtime.

use std::{fmt::Display, time::Duration};

use jiff::Timestamp;
use paceline_config::Budget;
use paceline_messages::{
    Lane, TenantId,
    codec::{self, DecodeError},
};

use crate::{Context, Outcome};

/// A decoded message. It displays as the subject of its log lines and journal entries.
pub trait Job: Display + Send + Sized {
    fn decode(body: &[u8]) -> Result<Self, DecodeError>;

    fn tenant(&self) -> &TenantId;
}

impl Job for paceline_messages::Job {
    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        codec::decode(body)
    }

    fn tenant(&self) -> &TenantId {
        self.tenant()
    }
}

/// Does the jobs of one lane.
///
/// After a reload the lane is restarted only if its new handler differs from the running one. So
/// equality should cover settings and secrets, and leave out caches.
pub trait Handler: PartialEq + Send + Sync + 'static {
    type Job: Job;

    /// The job is well formed and belongs to the lane's tenant, but may be of any type.
    fn handle(&self, job: Self::Job, context: &Context) -> impl Future<Output = Outcome> + Send;

    /// A digest of the lane's credentials, if its jobs would be slow to find out that they are wrong.
    fn credentials(&self, _now: Timestamp) -> Option<String> {
        None
    }

    /// Makes one call with those credentials, and stores nothing.
    fn try_credentials(&self, _context: &Context) -> impl Future<Output = Outcome> + Send {
        async { Outcome::Done("nothing to try") }
    }
}

/// The longest deadline. With the time to settle a job, it stays under RabbitMQ's consumer timeout of 30 minutes.
pub const LONGEST_DEADLINE: Duration = Duration::from_mins(25);

#[derive(PartialEq)]
pub struct LaneSpec<H> {
    pub tenant: TenantId,
    pub lane: Lane,
    pub budget: Budget,
    pub max_attempts: u32,
    /// A job that runs this long is stopped, and has failed an attempt.
    pub deadline: Duration,
    /// How many subjects the lane has. It stops consuming when that many are failing.
    pub subjects: usize,
    pub handler: H,
}
