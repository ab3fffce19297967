//! Backing off while DynamoDB throttles.
//!
//! This is for requests whose failure would waste work: the write of a value that cost an upstream call, and the
//! steps of a purge. Leases, heartbeats and the API's reads get only the AWS client's three quick attempts, since
//! their callers must learn of trouble at once.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};

use crate::{Result, StoreError};

/// Under the time that a process has to wind down. A store that takes nothing for this long counts as down.
const PATIENCE: Duration = Duration::from_secs(20);

/// Repeats `request` while it is throttled, for [`PATIENCE`] at most.
pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(mut request: impl FnMut() -> F) -> Result<T> {
    let mut pauses = None;
    loop {
        let throttled = match request().await {
            Err(error @ StoreError::Throttled(_)) => error,
            result => return result,
        };
        let pause = pauses.get_or_insert_with(schedule).next_backoff().ok_or(throttled)?;
        tokio::time::sleep(pause).await;
    }
}

fn schedule() -> ExponentialBackoff {
    ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(50))
        .with_multiplier(2.0)
        .with_max_interval(Duration::from_secs(1))
        .with_max_elapsed_time(Some(PATIENCE))
        .build()
}
