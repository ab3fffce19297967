//! What a reply that carries no usable answer means, judged by its status and headers.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, header::HeaderMap};

use crate::{
    quota::Quotas,
    wait::{self, Unit},
};

/// The headers that say outright to come back later, the more exact one first.
const RETRY_AFTER: [(&str, Unit); 2] =
    [("retry-after-ms", Unit::Milliseconds), ("retry-after", Unit::Seconds)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Slow down, for this long if the reply names a usable wait. That has no upper bound: the caller caps it.
    Throttled(Option<Duration>),
    /// The credentials are wrong, or lack the right.
    Denied,
    /// The same call may work later. That includes a 2xx with no answer in it.
    Transient,
    /// The same call will never work.
    Permanent,
}

impl Refusal {
    /// An instant in a header is measured from the reply's own `Date`, so that the two clocks need not agree,
    /// and from `now` only if there is none.
    pub fn classify(status: StatusCode, headers: &HeaderMap, now: SystemTime) -> Self {
        let quotas = [Quotas::standard(headers), Quotas::conventional(headers)];
        if status == StatusCode::TOO_MANY_REQUESTS
            || RETRY_AFTER.iter().any(|(name, _)| headers.contains_key(*name))
            || quotas.iter().any(Quotas::any_is_spent)
        {
            let values = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
            let sent = wait::sent(headers, now);
            let told = RETRY_AFTER
                .into_iter()
                .find_map(|(name, unit)| values(name).find_map(|value| wait::parse(value, unit, sent)));
            return Self::Throttled(told.or_else(|| quotas.iter().find_map(|quotas| quotas.wait(sent))));
        }
        Self::of_status(status)
    }

    /// What a status means if the reply is not a throttle.
    pub fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 | 403 => Self::Denied,
            200..=299 | 408 | 500.. => Self::Transient,
            _ => Self::Permanent,
        }
    }

    /// The wait that a throttle names.
    pub fn wait(self) -> Option<Duration> {
        match self {
            Self::Throttled(wait) => wait,
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use reqwest::header::HeaderName;

    use super::*;

    /// `headers` are separated by ` | `. The time is 2025-12-03T10:23:00Z.
    fn classify(status: u16, headers: &str) -> Refusal {
        let lines = headers.split(" | ").filter_map(|line| line.split_once(": "));
        let headers =
            lines.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()));
        let now = UNIX_EPOCH + Duration::from_secs(1_764_757_380);
        Refusal::classify(status.try_into().unwrap(), &headers.collect(), now)
    }

    #[test]
    fn a_retry_after_or_a_spent_quota_is_a_throttle_whatever_the_status() {
        for status in [200, 202, 204, 400, 401, 403, 404, 500, 503] {
            for sign in [
                "Retry-After: soon",
                "retry-after-ms: 0",
                "X-RateLimit-Remaining: 0",
                "X-RateLimit-Remaining: 0.0",
                "X-Rate-Limit-Remaining: 0",
                "RateLimit-Remaining: 0",
                "x-ratelimit-remaining-requests: 9 | x-ratelimit-remaining-tokens: 0",
                "x-ms-ratelimit-remaining-subscription-reads: 0",
                "RateLimit: \"default\";r=0",
                "RateLimit: limit=10, remaining=0",
            ] {
                assert_eq!(classify(status, sign), Refusal::Throttled(None), "{status} {sign}");
            }
        }
        assert_eq!(classify(429, ""), Refusal::Throttled(None));
    }

    #[test]
    fn a_quota_with_calls_left_leaves_the_status_to_decide() {
        for headers in [
            "",
            "X-RateLimit-Remaining: 10 | X-RateLimit-Reset: 60 | X-RateLimit-Used: 0",
            "X-RateLimit-Remaining: -1",
            "RateLimit: \"default\";r=5;t=0 | RateLimit-Policy: \"default\";q=0;w=60",
        ] {
            for (statuses, expected) in [
                ([200, 202, 408, 503].as_slice(), Refusal::Transient),
                (&[401, 403], Refusal::Denied),
                (&[302, 400, 404], Refusal::Permanent),
            ] {
                statuses
                    .iter()
                    .for_each(|status| assert_eq!(classify(*status, headers), expected, "{headers}"));
            }
        }
    }

    #[test]
    fn the_wait_is_the_first_usable_one() {
        for (headers, millis) in [
            ("retry-after-ms: 1500 | Retry-After: 2 | RateLimit: a;r=0;t=3 | X-RateLimit-Reset: 4", 1500),
            ("retry-after-ms: no | Retry-After: 2 | RateLimit: a;r=0;t=3 | X-RateLimit-Reset: 4", 2000),
            ("Retry-After: 0 | RateLimit: a;r=0;t=3 | X-RateLimit-Reset: 4", 3000),
            ("Retry-After: 1764757000 | RateLimit: junk | X-RateLimit-Reset: 4", 4000),
            ("retry-after-ms: 1764757385000", 5000),
            ("RateLimit: limit=100, remaining=0, reset=6", 6000),
            ("RateLimit-Reset: 7", 7000),
            ("X-Rate-Limit-Reset: 1764757388", 8000),
            ("X-RateLimit-Reset: Wed, 03 Dec 2025 10:23:09 GMT", 9000),
            ("X-RateLimit-Reset: 1764757399 | X-RateLimit-Reset-After: 1.5", 1500),
        ] {
            assert_eq!(classify(429, headers).wait(), Some(Duration::from_millis(millis)), "{headers}");
        }
    }

    #[test]
    fn of_several_quotas_the_spent_ones_are_waited_for() {
        let resets = "x-ratelimit-reset-requests: 2s | x-ratelimit-reset-tokens: 6m0s";
        for (headers, seconds) in [
            (format!("{resets} | x-ratelimit-remaining-requests: 0 | x-ratelimit-remaining-tokens: 7"), 2),
            (format!("{resets} | x-ratelimit-remaining-requests: 0 | x-ratelimit-remaining-tokens: 0"), 360),
            (resets.into(), 360),
            ("RateLimit: \"burst\";r=0;t=3, \"daily\";r=900;t=40000".into(), 3),
            ("X-RateLimit-Remaining: 0, 1000 | X-RateLimit-Reset: 1, 1419704".into(), 1),
            ("a-ratelimit-tokens-remaining: 0 | a-ratelimit-tokens-reset: 2025-12-03T10:23:30Z".into(), 30),
        ] {
            assert_eq!(classify(429, &headers).wait(), Some(Duration::from_secs(seconds)), "{headers}");
        }
    }

    #[test]
    fn an_instant_is_measured_on_the_servers_clock() {
        for reset in ["Retry-After: Wed, 03 Dec 2025 09:00:07 GMT", "X-RateLimit-Reset: 1764752407"] {
            let refusal = classify(429, &format!("Date: Wed, 03 Dec 2025 09:00:00 GMT | {reset}"));
            assert_eq!(refusal.wait(), Some(Duration::from_secs(7)), "{reset}");
        }
    }
}
