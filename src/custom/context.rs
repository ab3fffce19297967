//! What the job of a custom kind may ask of the fleet.

use std::time::Duration;

use http::{
    Request, Response,
    header::{ACCEPT, CONTENT_TYPE},
};
use paceline_config::Secret;
use paceline_env::Http;
use paceline_messages::{CorrelationId, Lane, Reason, TenantId};
use paceline_telemetry::context::correlated;
use paceline_upstream::{self as upstream, UpstreamError};
use paceline_workers::Outcome;

use super::failure::Failure;

const LARGEST_REPLY: usize = 16 << 20;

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
        let redact = |text: &str| self.redact(text, &request);
        let reply = upstream::receive_up_to(LARGEST_REPLY, self.http, call, &redact).await;
        let reply = reply.map_err(|error| Failure::new(self.outcome(error)))?;
        // What a 202 or a 206 means is the kind's to say.
        if !reply.status.is_success() {
            let refused = |error| Failure { outcome: self.outcome(error), status: Some(reply.status) };
            reply.finished(&redact).map_err(refused)?;
        }
        self.engine.succeeded(reply.quotas());
        let mut response = Response::new(reply.body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }

    fn outcome(&self, error: UpstreamError) -> Outcome {
        match error {
            UpstreamError::Throttled(wait) => self.engine.throttled(wait),
            UpstreamError::Denied(detail) => Outcome::wait(Reason::Denied, detail, Duration::from_secs(2)),
            UpstreamError::Transient(reason, detail) => Outcome::retry(reason, detail),
            UpstreamError::Rejected(detail) => Outcome::dead(Reason::Rejected, detail),
        }
    }

    /// An error page may echo the request, whose headers and query are where keys go.
    fn redact(&self, text: &str, request: &http::request::Parts) -> String {
        let headers = request.headers.iter().filter(|(name, _)| ![ACCEPT, CONTENT_TYPE].contains(name));
        let sent = headers.filter_map(|(_, value)| value.to_str().ok()).chain(request.uri.query());
        let secrets = self.secrets.iter().cloned().chain(sent.map(Secret::new));
        secrets.fold(text.to_owned(), |text, secret| secret.redact(&text))
    }
}
