//! What travels beside a job's body.
//!
//! Headers are rebuilt from this struct on every republish. Nothing that the broker added comes along,
//! because a copied `x-death` makes RabbitMQ 3 drop a repeated retry as a dead-letter cycle.

use jiff::Timestamp;

/// The header that holds the correlation ID, in AMQP and in HTTP. It is read in any letter case.
pub const CORRELATION_ID: &str = "x-correlation-id";
/// The W3C trace context header.
pub const TRACEPARENT: &str = "traceparent";

const PUBLISHED_AT: &str = "x-published-at";
const FIRST_SEEN_AT: &str = "x-first-seen-at";
const ATTEMPTS: &str = "x-attempts";
const TRACED: &str = "x-traced";
const REASON: &str = "x-reason";
#[doc(hidden)]
pub const DETAIL: &str = "x-detail";
const BACKFILL: &str = "x-backfill";
const QUEUE: &str = "x-queue";
#[doc(hidden)]
pub const BODY_SIZE: &str = "x-body-size";

/// Every header that is read. A delivery loses all others.
#[doc(hidden)]
pub const NAMES: [&str; 11] = [
    CORRELATION_ID,
    TRACEPARENT,
    PUBLISHED_AT,
    FIRST_SEEN_AT,
    ATTEMPTS,
    TRACED,
    REASON,
    DETAIL,
    QUEUE,
    BODY_SIZE,
    BACKFILL,
];

/// A message's headers. All are optional, so a job can be published by hand with none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Headers {
    /// The ID as it was received; see [`CorrelationId::accept`](crate::CorrelationId::accept).
    pub correlation_id: Option<String>,
    /// The W3C trace context as it was received.
    pub traceparent: Option<String>,
    /// When Paceline first published the job.
    pub published_at: Option<Timestamp>,
    /// For a job that somebody else published, when a worker first received it.
    pub first_seen_at: Option<Timestamp>,
    /// How many attempts have failed.
    pub attempts: u32,
    /// Whether the job's success is worth a journal entry, since someone may ask what became of it.
    pub traced: bool,
    /// Why the job last waited, was retried, or died.
    pub reason: Option<String>,
    /// On a dead letter, the cause in words.
    pub detail: Option<String>,
    /// On a dead letter, the queue that it came from, without the prefix.
    pub queue: Option<String>,
    /// If the body was too large to keep whole, its length before it was cut short.
    pub body_size: Option<u64>,
    /// The ID of the backfill that the job is part of. The job is dropped if that has been cancelled.
    /// A repair that goes by a live queue has `repair`.
    pub backfill: Option<String>,
}

impl Headers {
    /// Picks our headers out of a message's. Values that cannot be read count as absent.
    pub fn from_pairs<K: AsRef<str>>(pairs: impl IntoIterator<Item = (K, String)>) -> Self {
        let mut headers = Self::default();
        for (name, value) in pairs {
            match name.as_ref().to_ascii_lowercase().as_str() {
                CORRELATION_ID => headers.correlation_id = Some(value),
                TRACEPARENT => headers.traceparent = Some(value),
                PUBLISHED_AT => headers.published_at = value.parse().ok(),
                FIRST_SEEN_AT => headers.first_seen_at = value.parse().ok(),
                ATTEMPTS => headers.attempts = value.parse().unwrap_or(0),
                TRACED => headers.traced = value == "true",
                REASON => headers.reason = Some(value),
                DETAIL => headers.detail = Some(value),
                QUEUE => headers.queue = Some(value),
                BODY_SIZE => headers.body_size = value.parse().ok(),
                BACKFILL => headers.backfill = Some(value),
                _ => {}
            }
        }
        headers
    }

    /// The headers that are set, as text.
    pub fn to_pairs(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        [
            (CORRELATION_ID, self.correlation_id.clone()),
            (TRACEPARENT, self.traceparent.clone()),
            (PUBLISHED_AT, self.published_at.map(|time| time.to_string())),
            (FIRST_SEEN_AT, self.first_seen_at.map(|time| time.to_string())),
            (ATTEMPTS, (self.attempts > 0).then(|| self.attempts.to_string())),
            (TRACED, self.traced.then(|| "true".to_owned())),
            (REASON, self.reason.clone()),
            (DETAIL, self.detail.clone()),
            (QUEUE, self.queue.clone()),
            (BODY_SIZE, self.body_size.map(|size| size.to_string())),
            (BACKFILL, self.backfill.clone()),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_header_keeps_its_name_on_the_wire() {
        let wire = [
            ("x-correlation-id", "abc"),
            ("traceparent", "00-1-2-01"),
            ("x-published-at", "2025-12-03T10:23:10Z"),
            ("x-first-seen-at", "2025-12-03T10:23:11Z"),
            ("x-attempts", "3"),
            ("x-traced", "true"),
            ("x-reason", "timeout"),
            ("x-detail", "no answer"),
            ("x-queue", "acme.slots.ai"),
            ("x-body-size", "300000"),
            ("x-backfill", "3f9c1a7be204"),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        assert_eq!(Headers::from_pairs(wire.clone()).to_pairs().collect::<Vec<_>>(), wire);
        assert_eq!(wire.map(|(name, _)| name), NAMES);
    }

    #[test]
    fn our_headers_are_kept_and_the_brokers_are_dropped() {
        let received =
            [("X-Correlation-ID", "abc"), ("x-attempts", "3"), ("x-death", "…"), ("x-delivery-count", "2")];
        let headers = Headers::from_pairs(received.map(|(name, value)| (name, value.to_owned())));
        assert_eq!(
            headers.to_pairs().collect::<Vec<_>>(),
            [("x-correlation-id", "abc".to_owned()), ("x-attempts", "3".to_owned())]
        );
    }
}
