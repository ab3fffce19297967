//! What stands between callers and one mailbox: Outlook's limits, and the time that a reply takes.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Reply;
use super::delta::Syncs;
use crate::graph::{Directory, Logged, Quirks};

const AT_ONCE: usize = 4;
const QUOTA: u32 = 10_000;
const QUOTA_PERIOD: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Frontend {
    pub quirks: Quirks,
    pub syncs: Syncs,
    pub hold: Option<CancellationToken>,
    in_flight: usize,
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

/// Logs a call, and keeps it in flight for as long as its mailbox is slow or held.
pub async fn linger(directory: &Directory, call: Logged) {
    let mailbox = call.mailbox.clone();
    let (number, latency, hold) = {
        let mut state = directory.state();
        let number = state.calls.push(call);
        match mailbox.as_ref().and_then(|address| state.open(address)) {
            Some((_, frontend)) => {
                frontend.in_flight += 1;
                (number, frontend.quirks.latency_ms, frontend.hold.clone())
            }
            None => (number, 0, None),
        }
    };
    let _flight = Flight { directory, mailbox, number };
    if latency > 0 {
        tokio::time::sleep(Duration::from_millis(latency)).await;
    }
    if let Some(hold) = hold {
        hold.cancelled().await;
    }
}

/// Ends a call on drop, because a caller that hangs up cancels the handler.
struct Flight<'a> {
    directory: &'a Directory,
    mailbox: Option<String>,
    number: usize,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut state = self.directory.state();
        if let Some(call) = state.calls.get_mut(self.number) {
            call.ended = Some(Instant::now());
        }
        if let Some((_, frontend)) = self.mailbox.as_ref().and_then(|address| state.open(address)) {
            frontend.in_flight = frontend.in_flight.saturating_sub(1);
        }
    }
}
