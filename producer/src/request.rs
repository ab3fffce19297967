//! Publishes jobs because someone asked.

use paceline_broker::Message;
use paceline_messages::{Headers, Job, Queue};
use paceline_service::Fleet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Estimate, Result};

/// A request for up to this many jobs has each one's success in the journal.
const TRACED_UP_TO: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Published {
    /// The jobs queued, or in a dry run the ones that would be.
    pub queued: u64,
    pub estimate: Estimate,
}

/// Journals the request as `what` was asked of `subject`, and queues its jobs. A dry run only estimates.
pub async fn publish(
    fleet: &Fleet,
    queue: &Queue,
    jobs: &[Job],
    subject: impl ToString,
    what: &str,
    dry_run: bool,
) -> Result<Published> {
    if !dry_run {
        fleet.journal.record("request", queue.tenant(), subject, what);
        let headers = headers(fleet, jobs.len());
        let messages: Vec<_> = jobs.iter().map(|job| Message::new(job, headers.clone())).collect();
        fleet.broker.publish(queue, &messages).await?;
    }
    let mut estimate = Estimate::default();
    estimate.add(&fleet.config.current(), queue, jobs.len());
    Ok(Published { queued: estimate.calls, estimate })
}

/// The headers for each of a request's `jobs`.
pub(crate) fn headers(fleet: &Fleet, jobs: usize) -> Headers {
    let mut headers = fleet.env.job_headers();
    headers.traced = jobs <= TRACED_UP_TO;
    headers
}
