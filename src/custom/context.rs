//! What the job of a custom kind may ask of the fleet.

use std::time::Duration;

use http::{
    Request, Response,
    header::{ACCEPT, CONTENT_TYPE},
};
use paceline_config::Secret;
use paceline_env::Http;
use paceline_http::{CallError, ReadError, Refusal, read_capped};
use paceline_messages::{CorrelationId, Lane, Reason, TenantId};
use paceline_telemetry::{context::correlated, upstream};
use paceline_text as text;
use paceline_workers::Outcome;

use super::failure::Failure;

const LARGEST_REPLY: usize = 16 << 20;
const LARGEST_ERROR_PAGE: usize = 64 << 10;

/// The fleet, as one job sees it.
pub struct Context<'a> {
    pub(super) engine: &'a paceline_workers::Context,
    pub(super) tenant: &'a TenantId,
    pub(super) lane: &'a Lane,
    pub(super) http: &'a Http,
    pub(super) timeout: Duration,
    pub(super) secrets: &'a [Secret],
    pub(super) id: CorrelationId,
}

impl Context<'_> {
    /// Whose job this is: 1 to 64 of `a-z`, `0-9`, `_` and `-`.
    pub fn tenant(&self) -> &str {
        self.tenant.as_str()
    }

    /// The ID that follows the job through retries and replays. Keep it with whatever the job stores.
    pub fn correlation_id(&self) -> &str {
        self.id.as_str()
    }

    /// Waits until the lane's rate allows a call, makes it with the correlation ID in `x-correlation-id`, and
    /// returns a 2xx reply of up to 16 MiB. Anything else is a [`Failure`], and if the job returns that:
    ///
    /// | The call ends in | The job |
    /// |---|---|
    /// | 429, `Retry-After` or a spent quota | waits at no cost in attempts, and every replica stops calling meanwhile |
    /// | 401 or 403 | waits, at no cost in attempts |
    /// | 408, 5xx, a timeout or no connection | is retried, or waits if the upstream is down for all jobs |
    /// | another status, redirects included | is a dead letter |
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, Failure> {
        self.engine.permit(self.lane.kind()).await.map_err(Failure::new)?;
        upstream::observe(self.tenant, self.lane, self.call(request)).await
    }

    async fn call(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, Failure> {
        let (request, body) = request.into_parts();
        let call = correlated(self.http.request(request.method.clone(), request.uri.to_string()));
        let call = call.headers(request.headers.clone()).body(body).timeout(self.timeout);
        let mut response = self.http.send(call).await.map_err(no_reply)?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        if status.is_success() {
            let body = read_capped(response, LARGEST_REPLY).await.map_err(|error| match error {
                ReadError::Broken(error) => no_reply(error),
                ReadError::TooLarge(_) => Failure::new(Outcome::retry(Reason::UnreadableReply, error)),
            })?;
            let mut reply = Response::new(body);
            (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
            return Ok(reply);
        }
        let detail = async {
            let page = read_capped(response, LARGEST_ERROR_PAGE).await.unwrap_or_default();
            format!("the upstream answered {status}: {}", self.quote(&page, &request))
        };
        let outcome = match Refusal::classify(status, &headers, self.http.env.system_time()) {
            Refusal::Throttled(wait) => self.engine.throttled(wait),
            Refusal::Denied => Outcome::wait(Reason::Denied, detail.await, Duration::from_secs(2)),
            Refusal::Transient => Outcome::retry(Reason::UpstreamError, detail.await),
            Refusal::Permanent => Outcome::dead(Reason::Rejected, detail.await),
        };
        Err(Failure { outcome, status: Some(status) })
    }

    /// An error page may echo the request, whose headers and query are where keys go.
    fn quote(&self, page: &[u8], request: &http::request::Parts) -> String {
        let headers = request.headers.iter().filter(|(name, _)| ![ACCEPT, CONTENT_TYPE].contains(name));
        let sent = headers.filter_map(|(_, value)| value.to_str().ok()).chain(request.uri.query());
        let secrets = self.secrets.iter().cloned().chain(sent.map(Secret::new));
        let page =
            secrets.fold(String::from_utf8_lossy(page).into_owned(), |page, secret| secret.redact(&page));
        if page.is_empty() { "(no body)".into() } else { text::excerpt(&page, 200) }
    }
}

fn no_reply(error: CallError) -> Failure {
    let reason = if matches!(error, CallError::Timeout(_)) { Reason::Timeout } else { Reason::UpstreamError };
    Failure::new(Outcome::retry(reason, error))
}
