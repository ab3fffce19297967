//! Backing off while DynamoDB throttles.
//!
//! This is for requests whose failure would waste work: the write of a value that cost an upstream call, and the
//! steps of a purge. Leases, heartbeats and the API's reads get only the AWS client's three quick attempts, since
//! their callers must learn of a failure at once.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};
use tokio::time::Instant;

use crate::{Result, Store, StoreError};

/// Under the time that a process has to wind down. A store that takes nothing for this long counts as down.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);

impl Store {
    /// Repeats `request` while it is throttled, for twenty seconds at most.
    pub async fn with_backoff<T, F: Future<Output = Result<T>>>(
        &self,
        mut request: impl FnMut() -> F,
    ) -> Result<T> {
        let mut throttled = None;
        loop {
            let error = match request().await {
                Err(error @ StoreError::Throttled(_)) => error,
                result => return result,
            };
            let (since, pauses) = throttled.get_or_insert_with(|| (Instant::now(), schedule()));
            let pause = pauses.next_backoff().filter(|_| since.elapsed() < GIVE_UP_AFTER).ok_or(error)?;
            tokio::time::sleep(pause.mul_f64(0.5 + self.env.fraction())).await;
        }
    }
}

fn schedule() -> ExponentialBackoff {
    ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(50))
        .with_multiplier(2.0)
        .with_max_interval(Duration::from_secs(1))
        .with_randomization_factor(0.0)
        .with_max_elapsed_time(None)
        .build()
}
