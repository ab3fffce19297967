//! Graph's limits for each mailbox: so many calls in ten minutes, and so many at once.
//!
//! They are kept in the process. A room's calls come from its one writer, so for rooms they hold fleet-wide.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Weak},
    time::Duration,
};

use governor::{
    Quota, RateLimiter, clock::Clock, middleware::NoOpMiddleware, state::keyed::HashMapStateStore,
};
use paceline_telemetry::limiter;
use paceline_workers::pacing::RuntimeClock;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config;

/// A mailbox that has been quiet may take this much of its rate at once.
const BURST: Duration = Duration::from_secs(10);

/// Calls in flight, until it is dropped.
pub type InFlight = Option<OwnedSemaphorePermit>;

pub struct Limits {
    rates: RateLimiter<String, HashMapStateStore<String>, RuntimeClock, NoOpMiddleware<Duration>>,
    concurrency: u32,
    in_flight: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Limits {
    pub fn new(settings: &config::Graph) -> Self {
        let burst = NonZeroU32::new((settings.mailbox_rate * BURST.as_secs_f64()) as u32);
        let quota = Quota::with_period(Duration::from_secs_f64(settings.mailbox_rate.recip()))
            .unwrap_or(Quota::per_second(NonZeroU32::MAX))
            .allow_burst(burst.unwrap_or(NonZeroU32::MIN));
        Self {
            rates: RateLimiter::hashmap_with_clock(quota, RuntimeClock::default()),
            concurrency: settings.mailbox_concurrency,
            in_flight: Mutex::default(),
        }
    }

    /// Waits until the mailbox can take `calls` more.
    pub async fn enter(&self, mailbox: &str, calls: usize) -> InFlight {
        let mailbox = mailbox.to_owned();
        for _ in 0..calls {
            while let Err(refusal) = self.rates.check_key(&mailbox) {
                let wait = refusal.wait_time_from(self.rates.clock().now());
                limiter::wait("mailbox_rate", tokio::time::sleep(wait)).await;
            }
        }
        // A batch is worked through a few parts at a time, so it takes no more than all the permits.
        let permits = self.concurrency.min(calls.try_into().unwrap_or(u32::MAX));
        limiter::wait("mailbox_concurrency", self.semaphore(mailbox).acquire_many_owned(permits)).await.ok()
    }

    fn semaphore(&self, mailbox: String) -> Arc<Semaphore> {
        let mut in_flight = self.in_flight.lock();
        if let Some(semaphore) = in_flight.get(&mailbox).and_then(Weak::upgrade) {
            return semaphore;
        }
        // Any organizer's mailbox may be called once, so idle ones are forgotten.
        in_flight.retain(|_, semaphore| semaphore.strong_count() > 0);
        self.rates.retain_recent();
        let semaphore = Arc::new(Semaphore::new(self.concurrency as usize));
        in_flight.insert(mailbox, Arc::downgrade(&semaphore));
        semaphore
    }
}
