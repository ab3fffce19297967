//! Which requests are worked on now, which wait, and which are turned away.
//!
//! A request takes permits from its token's share and then from the process's. Both queues are first come, first
//! served, and a token has no more than its share in the second, so busy tokens take turns.

use std::sync::Arc;

use axum::http::StatusCode;
use paceline_telemetry::limiter;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::error::ApiError;

const PERMITS: usize = 128;
const PERMITS_OF_A_TOKEN: usize = 16;
/// The permits that a request takes if it may hold megabytes: one with a body, or one that reads a series.
pub const HEAVY: u32 = 4;
pub const LIGHT: u32 = 1;
/// How many of a token's requests may wait. Each holds a connection.
const QUEUE_LENGTH: usize = 256;

/// Enough for the largest job file, and for smaller ones beside it.
const JOB_FILE_BYTES: usize = 48 << 20;
const LARGE_NOTIFICATIONS: usize = 16;

/// The limits of the whole process.
pub struct Capacity {
    permits: Arc<Semaphore>,
    /// The share of all callers without a token.
    pub anonymous: Share,
    pub job_file_bytes: Semaphore,
    pub large_notifications: Semaphore,
}

/// One token's part of the capacity.
#[derive(Debug)]
pub struct Share {
    permits: Arc<Semaphore>,
    queue: Semaphore,
}

/// The right to work on one request.
pub struct Permit {
    _held: [OwnedSemaphorePermit; 2],
}

/// When a request stops waiting, for whatever it needs.
#[derive(Clone, Copy)]
pub struct QueueDeadline(pub Instant);

impl Default for Capacity {
    fn default() -> Self {
        Self {
            permits: Arc::new(Semaphore::new(PERMITS)),
            anonymous: Share::default(),
            job_file_bytes: Semaphore::new(JOB_FILE_BYTES),
            large_notifications: Semaphore::new(LARGE_NOTIFICATIONS),
        }
    }
}

impl Default for Share {
    fn default() -> Self {
        Self { permits: Arc::new(Semaphore::new(PERMITS_OF_A_TOKEN)), queue: Semaphore::new(QUEUE_LENGTH) }
    }
}

impl Capacity {
    pub async fn acquire(&self, share: &Share, weight: u32, deadline: Instant) -> Result<Permit, ApiError> {
        let take = |name, permits: &Arc<Semaphore>| {
            timeout_at(deadline, limiter::wait(name, permits.clone().acquire_many_owned(weight)))
        };
        let over_share =
            || ApiError::busy(StatusCode::TOO_MANY_REQUESTS, "this token has too many requests in flight");
        let _place = share
            .queue
            .try_acquire()
            .inspect_err(|_| limiter::refusals("api_token").increment(1))
            .map_err(|_| over_share())?;
        let own = take("api_token", &share.permits).await.ok().and_then(Result::ok).ok_or_else(over_share)?;
        let common = take("api_process", &self.permits).await.ok().and_then(Result::ok).ok_or_else(|| {
            ApiError::busy(StatusCode::SERVICE_UNAVAILABLE, "the API has too many requests in flight")
        })?;
        Ok(Permit { _held: [own, common] })
    }
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;
    use futures::future::join_all;

    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_over_its_share_waits_and_is_then_refused_while_another_is_served() {
        let (capacity, busy, other) = (Capacity::default(), Share::default(), Share::default());
        let deadline = Instant::now() + Duration::from_secs(10);
        let flood = join_all((0..1000).map(|_| capacity.acquire(&busy, HEAVY, deadline)));
        let bystander = async { capacity.acquire(&other, HEAVY, deadline).await.map(|_| Instant::now()) };

        let (flood, served_at) = tokio::join!(flood, bystander);

        assert_eq!(served_at.unwrap(), deadline - Duration::from_secs(10));
        assert_eq!(flood.iter().flatten().count(), 4);
        for refusal in flood.into_iter().filter_map(Result::err).map(IntoResponse::into_response) {
            assert_eq!(refusal.status(), 429);
            assert_eq!(refusal.headers()["retry-after"], "1");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn many_tokens_together_are_held_to_the_capacity() {
        let (capacity, deadline) = (Capacity::default(), Instant::now() + Duration::from_secs(10));
        let shares: Vec<_> = (0..=PERMITS).map(|_| Share::default()).collect();

        let results = join_all(shares.iter().map(|share| capacity.acquire(share, LIGHT, deadline))).await;

        let refused = results.into_iter().filter_map(Result::err).map(|it| it.into_response().status());
        assert_eq!(refused.collect::<Vec<_>>(), [503]);
    }
}
