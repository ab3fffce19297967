//! One ID follows a piece of work from request or tick to stored record.
//!
//! ```
//! use paceline_messages::{CorrelationId, correlation};
//!
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! let id = CorrelationId::from_headers([("X-Correlation-ID", "order-17")]).id;
//!
//! let seen = correlation::scope(id.clone(), async {
//!     correlation::spawn(async { correlation::current() }).await.unwrap()
//! })
//! .await;
//!
//! assert_eq!(seen, Some(id));
//! assert_eq!(correlation::current(), None);
//! # });
//! ```
#![expect(
    clippy::disallowed_methods,
    reason = "these are conveniences for other programs, which have no Env"
)]

mod id;
mod minter;
mod task;
mod traceparent;

pub use id::{Accepted, CorrelationId, Format};
pub use minter::Minter;
pub use task::{current, current_or_new, scope, spawn};
pub use traceparent::Traceparent;
