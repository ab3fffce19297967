//! What stands between callers and one mailbox: Outlook's limits, and its quirks.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Reply;
use super::delta::Syncs;
use crate::graph::Quirks;

const AT_ONCE: usize = 4;
const QUOTA: u32 = 10_000;
const QUOTA_PERIOD: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Frontend {
    pub quirks: Quirks,
    pub syncs: Syncs,
    pub hold: Option<CancellationToken>,
    pub(super) in_flight: usize,
    /// When the quota's period began, and the calls since. Refused calls count too.
    period: Option<(Instant, u32)>,
}

impl Frontend {
    pub(super) fn admit(&mut self, now: Instant) -> Result<(), Reply> {
        self.period.take_if(|(began, _)| now - *began >= QUOTA_PERIOD);
        let (began, calls) = self.period.get_or_insert((now, 0));
        *calls += 1;
        let (limit, wait) = if *calls > QUOTA {
            ("Requests", (QUOTA_PERIOD - (now - *began)).as_secs() + 1)
        } else if self.in_flight >= AT_ONCE {
            ("MailboxConcurrency", 1)
        } else {
            return Ok(());
        };
        let message = format!("Application is over its {limit} limit.");
        Err(Reply {
            retry_after: Some(wait.to_string()),
            ..Reply::error(429, "ApplicationThrottled", &message)
        })
    }
}
