//! The simulated metric API: any number of independent sources, each with its own faults and request log.

mod control;
mod faults;
mod routes;
mod source;
mod sources;
#[cfg(test)]
mod tests;
mod usage;
mod usage_page;
mod window;

use axum::Router;

pub use self::faults::{Auth, Failure, Faults, Quota, Reply, RetryAfter};
pub use self::source::{Request, Source};
pub use self::usage::Usage;
pub use self::window::{Window, count_at};

pub use self::sources::{MetricApi, ROOT_SOURCE};

impl MetricApi {
    pub fn router(&self) -> Router {
        routes::router().merge(control::router()).with_state(self.clone())
    }
}
