//! The public trait.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use super::{context::Context, failure::Failure};

/// A kind of job. One value serves every tenant, so it is the place for what they share, such as a database pool.
///
/// The [crate's page](crate) has an example.
pub trait Kind: Send + Sync + 'static {
    /// 1 to 64 of `a-z`, `0-9`, `_` and `-`, and neither `slots` nor `rooms`. The kind's lane, its section in a
    /// tenant's config, and the `type` of its jobs are all `kinds.<NAME>`.
    const NAME: &'static str;

    /// One tenant's `[tenants.<tenant>.kinds.<NAME>]`, without the lane's own keys: `rate`, `burst`, `budget`,
    /// `timeout` and `max_attempts`. A key that it does not read is an error. Any string may hold `${VAR}` or
    /// `${file:PATH}`, which only workers look up.
    type Settings: DeserializeOwned + Send + Sync + 'static;

    /// A job's fields, without `type`, `tenant`, `v` and `correlation_id`. It displays as the subject of its log
    /// lines and its trace.
    type Job: DeserializeOwned + Display + Send;

    /// Does one job. Many run at once and in any order, so this must not block its thread. After a crash or a
    /// failure a job runs again from the start, so doing it twice must be harmless.
    ///
    /// A job that panics is a dead letter. One that runs for 25 minutes is stopped, and has failed an attempt.
    fn handle(
        &self,
        job: Self::Job,
        settings: &Self::Settings,
        context: &Context<'_>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}
