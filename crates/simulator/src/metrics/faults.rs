//! The ways in which a source can be told to misbehave. These types are also the JSON of the control routes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Everything that is wrong with one source. The default is a healthy one.
///
/// A request meets `auth`, then `failures`, then `quota`; the first that objects answers it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// Added to every reply.
    pub latency_ms: u64,
    /// Counts accrue as a live system's do, and are whole only this long after their window has closed.
    pub partial_for_ms: Option<u32>,
    pub auth: Option<Auth>,
    /// Tried in order.
    pub failures: Vec<Failure>,
    pub quota: Option<Quota>,
}

/// The credentials that a source demands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    /// The value of `x-api-key`. Any other gets 403.
    ApiKey(String),
    /// This bearer token. Any other gets 401.
    Bearer(String),
    /// A live bearer token from the source's `/oauth/token`. Any other gets 401.
    Oauth { client_id: String, client_secret: String, expires_in: u32 },
}

/// A wrong reply, and which requests get it: all of them, unless narrowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub reply: Reply,
    /// Only this many more requests.
    pub times: Option<u32>,
    /// Only this share of requests, from 0 to 1, drawn at random.
    pub share: Option<f64>,
    /// Only requests whose decoded query or body holds this text.
    pub matching: Option<String>,
    /// Sent as `Retry-After`, word for word.
    pub retry_after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// This status, with a JSON error.
    Status(u16),
    /// No reply, for as long as the client waits.
    Hang,
    /// A 200 with a sign-in page, as from a captive proxy.
    Html,
    /// A 200 whose JSON never ends.
    Endless,
    /// A 200 whose JSON lacks the count.
    NoValue,
    /// A 200 with exactly this body, labelled as JSON.
    Body(String),
}

impl Failure {
    pub fn reply(reply: Reply) -> Self {
        Self { reply, times: None, share: None, matching: None, retry_after: None }
    }

    pub fn status(status: u16) -> Self {
        Self::reply(Reply::Status(status))
    }

    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    pub fn share(self, share: f64) -> Self {
        Self { share: Some(share), ..self }
    }

    pub fn matching(self, text: impl Into<String>) -> Self {
        Self { matching: Some(text.into()), ..self }
    }

    pub fn retry_after(self, text: impl Into<String>) -> Self {
        Self { retry_after: Some(text.into()), ..self }
    }

    /// Whether this failure takes a request with that query and body, which spends one of its `times`.
    pub(super) fn strikes(&mut self, query: &str, body: &str, draw: impl FnOnce() -> f64) -> bool {
        let strikes = self.times != Some(0)
            && self.matching.as_ref().is_none_or(|text| query.contains(text) || body.contains(text))
            && self.share.is_none_or(|share| draw() < share);
        if strikes && let Some(times) = &mut self.times {
            *times -= 1;
        }
        strikes
    }
}

/// At most `limit` requests in each window of the wall clock; the rest get 429 and are not charged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    pub limit: u32,
    #[serde(default = "one_second_in_ms")]
    pub window_ms: u32,
    #[serde(default)]
    pub retry_after: RetryAfter,
    /// Whether each count comes with `X-RateLimit-Remaining` and `X-RateLimit-Reset`.
    #[serde(default)]
    pub headers: bool,
}

fn one_second_in_ms() -> u32 {
    1000
}

/// The `Retry-After` of a quota's 429.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryAfter {
    /// The seconds left in the window, rounded up.
    #[default]
    UntilReset,
    Absent,
    Text(String),
}

impl Quota {
    pub fn per_second(limit: u32) -> Self {
        Self::per(limit, Duration::from_secs(1))
    }

    pub fn per(limit: u32, window: Duration) -> Self {
        let window_ms = window.as_millis().try_into().unwrap_or(u32::MAX);
        Self { limit, window_ms, retry_after: RetryAfter::UntilReset, headers: false }
    }

    pub fn with_headers(self) -> Self {
        Self { headers: true, ..self }
    }

    fn seconds_left(&self, now_ms: i64) -> u64 {
        let width = i64::from(self.window_ms.max(1));
        (width - now_ms % width).unsigned_abs().div_ceil(1000)
    }

    pub fn retry_after(self, retry_after: RetryAfter) -> Self {
        Self { retry_after, ..self }
    }
}

/// How much of a quota's current window is spent.
#[derive(Default)]
pub(super) struct Meter {
    window: i64,
    used: u32,
}

impl Meter {
    /// The requests and the seconds that are left of the window, if the quota tells of them.
    pub(super) fn remaining(&self, quota: &Quota, now_ms: i64) -> Option<(u32, u64)> {
        quota.headers.then(|| (quota.limit.saturating_sub(self.used), quota.seconds_left(now_ms)))
    }

    /// Charges one request, or gives the refusal that it has earned.
    pub(super) fn charge(&mut self, quota: &Quota, now_ms: i64) -> Option<Failure> {
        let width = i64::from(quota.window_ms.max(1));
        if now_ms / width != self.window {
            *self = Self { window: now_ms / width, used: 0 };
        }
        if self.used < quota.limit {
            self.used += 1;
            return None;
        }
        let retry_after = match &quota.retry_after {
            RetryAfter::UntilReset => Some(quota.seconds_left(now_ms).to_string()),
            RetryAfter::Absent => None,
            RetryAfter::Text(text) => Some(text.clone()),
        };
        Some(Failure { retry_after, ..Failure::status(429) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_refuses_until_its_window_turns_and_says_how_long_that_is() {
        let quota = Quota::per(2, Duration::from_secs(60));
        let mut meter = Meter::default();
        let refusals = [60_000, 61_000, 61_500, 119_999, 120_000].map(|now| meter.charge(&quota, now));
        let refusal = |seconds| Some(Failure::status(429).retry_after(seconds));
        assert_eq!(refusals, [None, None, refusal("59"), refusal("1"), None]);
    }

    #[test]
    fn only_matching_requests_spend_a_failure() {
        let mut failure = Failure::status(500).matching("bad").times(2);
        let struck = ["good", "bad", "good", "bad", "bad"].map(|query| failure.strikes(query, "", || 0.0));
        assert_eq!(struck, [false, true, false, true, false]);
    }
}
