//! Sends a request, and sorts a reply with no answer in it into one of four errors.

use std::time::{Duration, SystemTime};

use paceline_env::Http;
use paceline_http::{self as http, CallError, ReadError, Refusal, Remaining};
use paceline_messages::Reason;
use paceline_text as text;
use reqwest::{RequestBuilder, StatusCode, header::HeaderMap};

const LARGEST_REPLY: usize = 1024 * 1024;
const LARGEST_ERROR_PAGE: usize = 64 * 1024;

/// Takes secrets out of what the upstream said, before we quote it.
pub type Redact<'a> = &'a (dyn Fn(&str) -> String + Sync);

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum UpstreamError {
    /// A 429, or a reply with no value whose headers say to slow down.
    #[error("the upstream is throttling{}", .0.map(|wait| format!(", and asks us to wait {wait:.0?}")).unwrap_or_default())]
    Throttled(Option<Duration>),
    /// 401 or 403.
    #[error("{0}")]
    Denied(String),
    /// Worth another attempt.
    #[error("{1}")]
    Transient(Reason, String),
    /// Any other refusal.
    #[error("{0}")]
    Rejected(String),
}

impl UpstreamError {
    /// Whether the server's certificate was refused. The words then say what to do.
    pub fn is_untrusted_certificate(&self) -> bool {
        matches!(self, Self::Transient(_, detail) if detail.contains(http::UNTRUSTED))
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    received: SystemTime,
    /// Decoded, and empty if a refusal's could not be read.
    pub body: Vec<u8>,
}

/// Sends a request. It fails only if there is no reply to judge.
pub async fn receive(
    client: &Http,
    request: RequestBuilder,
    redact: Redact<'_>,
) -> Result<Reply, UpstreamError> {
    receive_up_to(LARGEST_REPLY, client, request, redact).await
}

/// The same with another limit on the bytes of a successful reply.
pub async fn receive_up_to(
    limit: usize,
    client: &Http,
    request: RequestBuilder,
    redact: Redact<'_>,
) -> Result<Reply, UpstreamError> {
    receive_or(Reason::UnreadableReply, limit, client, request, redact).await
}

/// The same, where a reply over the limit fails for the reason `too_large`.
pub async fn receive_or(
    too_large: Reason,
    limit: usize,
    client: &Http,
    request: RequestBuilder,
    redact: Redact<'_>,
) -> Result<Reply, UpstreamError> {
    let broken = |error| match error {
        CallError::Timeout(detail) => UpstreamError::Transient(Reason::Timeout, redact(&detail)),
        CallError::Certificate(detail) => UpstreamError::Transient(Reason::UpstreamError, detail),
        CallError::Other(detail) => UpstreamError::Transient(Reason::UpstreamError, redact(&detail)),
    };
    let mut response = client.send(request).await.map_err(broken)?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let mut reply = Reply { status, headers, received: client.env.system_time(), body: Vec::new() };
    if status.is_success() {
        reply.body = http::read_capped(response, limit).await.map_err(|error| {
            reply.throttled_or(match error {
                ReadError::Broken(error) => broken(error),
                ReadError::TooLarge(_) => UpstreamError::Transient(too_large, error.to_string()),
            })
        })?;
    } else if !matches!(reply.refusal(), Refusal::Throttled(_)) {
        // A throttle's page is not read, so that a slow one cannot delay the pause.
        reply.body = http::read_capped(response, LARGEST_ERROR_PAGE).await.unwrap_or_default();
    }
    Ok(reply)
}

impl Reply {
    /// The body of a finished, successful answer. Other 2xx statuses mean "not ready" (202), "in part" (206,
    /// 207), or that the body is not the answer.
    pub fn finished(&self, redact: Redact<'_>) -> Result<&[u8], UpstreamError> {
        let status = self.status;
        if matches!(status.as_u16(), 200 | 201 | 203 | 204) {
            return Ok(&self.body);
        }
        let detail = |remark| format!("the upstream answered {status}{remark}: {}", self.quote(redact));
        Err(match self.refusal() {
            Refusal::Throttled(wait) => UpstreamError::Throttled(wait),
            Refusal::Denied => UpstreamError::Denied(detail("")),
            Refusal::Transient if status.is_success() => {
                UpstreamError::Transient(Reason::UnreadableReply, detail(", which is not a finished answer"))
            }
            Refusal::Transient if status == 408 => UpstreamError::Transient(Reason::Timeout, detail("")),
            Refusal::Transient => UpstreamError::Transient(Reason::UpstreamError, detail("")),
            Refusal::Permanent if status.is_redirection() => UpstreamError::Rejected(format!(
                "the upstream answered {status}; redirects are not followed, so configure the final address"
            )),
            Refusal::Permanent => UpstreamError::Rejected(detail("")),
        })
    }

    /// For a reply that has turned out to hold no value: fails if its headers say to slow down.
    pub fn not_throttled(&self) -> Result<(), UpstreamError> {
        match self.refusal() {
            Refusal::Throttled(wait) => Err(UpstreamError::Throttled(wait)),
            _ => Ok(()),
        }
    }

    /// For a reply that is a throttle by some other rule than the built-in ones. Its headers may still name the wait.
    pub fn as_throttle(&self) -> UpstreamError {
        UpstreamError::Throttled(
            Refusal::classify(StatusCode::TOO_MANY_REQUESTS, &self.headers, self.received).wait(),
        )
    }

    pub fn throttled_or(&self, error: UpstreamError) -> UpstreamError {
        self.not_throttled().err().unwrap_or(error)
    }

    /// The start of the body, on one line.
    pub fn quote(&self, redact: Redact<'_>) -> String {
        // Redact far more than is kept, or half a secret could be left at the end.
        match &self.body[..self.body.len().min(LARGEST_ERROR_PAGE)] {
            [] => "(no body)".into(),
            start => text::excerpt(&redact(&String::from_utf8_lossy(start)), 200),
        }
    }

    /// What its headers say is left of the upstream's quotas.
    pub fn quotas(&self) -> Vec<Remaining> {
        Remaining::all(&self.headers, self.received)
    }

    fn refusal(&self) -> Refusal {
        Refusal::classify(self.status, &self.headers, self.received)
    }

    /// A reply that was not received, for the tests of what reads one.
    pub fn new(status: u16, headers: HeaderMap, body: &str) -> Self {
        Self {
            status: status.try_into().unwrap_or_default(),
            headers,
            received: SystemTime::UNIX_EPOCH,
            body: body.into(),
        }
    }
}
