//! A clock for governor's limiters that follows the runtime's, and so simulated time too.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Clone)]
pub struct RuntimeClock(Instant);

impl Default for RuntimeClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl governor::clock::Clock for RuntimeClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}
