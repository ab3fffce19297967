//! Shows which of a process's limiters hold work up. `docs/monitoring.md` lists their names.

use std::pin::pin;

use tokio::time::Instant;

/// Awaits a limiter's `permit`. If that is not ready at once, the wait is recorded, even if it is given up.
pub async fn wait<F: Future>(limiter: &'static str, permit: F) -> F::Output {
    let mut permit = pin!(permit);
    if let std::task::Poll::Ready(permit) = futures::poll!(&mut permit) {
        return permit;
    }
    let _waiting = Waiting { limiter, since: Instant::now() };
    permit.await
}

/// Counts the times that a limiter turned work away, without making it wait.
pub fn refusals(limiter: &'static str) -> metrics::Counter {
    metrics::counter!("paceline_limiter_refusals_total", "limiter" => limiter)
}

struct Waiting {
    limiter: &'static str,
    since: Instant,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        metrics::histogram!("paceline_limiter_wait_seconds", "limiter" => self.limiter)
            .record(self.since.elapsed());
    }
}
