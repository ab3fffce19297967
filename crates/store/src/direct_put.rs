//! A cheaper way to send the one request that every slot needs.
//!
//! The AWS client works out its whole configuration afresh for each request, which is the largest single cost
//! of a job. So once a minute a write goes through it, and an interceptor captures the endpoint, the credentials
//! and the connection pool that it used. The writes in between are signed and sent directly. A direct write is
//! never retried, and reports no failure but throttling: the route is dropped, and the AWS client repeats the write.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use aws_sdk_dynamodb::{
    config::{
        ConfigBag, Intercept, Region, RuntimeComponents,
        http::{HttpRequest, HttpResponse},
        interceptors::BeforeTransmitInterceptorContextRef,
        timeout::TimeoutConfig,
    },
    error::BoxError,
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_runtime_api::client::{
    auth::AuthSchemeId,
    http::{HttpClient, HttpConnector, HttpConnectorSettings, SharedHttpConnector},
    identity::{Identity, ResolveCachedIdentity},
    runtime_components::GetIdentityResolver,
};
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use crate::{
    StoreError,
    observer::{Attempt, is_answer},
    transport::ATTEMPT_TIMEOUT,
};

/// How long a route is followed, and how long none is used after a failure.
const REVIEW_EVERY: Duration = Duration::from_secs(60);
/// Credentials this close to their end are left to the AWS client, which renews them.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// The AWS client's other headers describe its own attempt.
const COPIED_HEADERS: [&str; 3] = ["content-type", "user-agent", "x-amz-target"];

#[derive(Default)]
pub(crate) struct DirectPut(Mutex<State>);

#[derive(Default)]
struct State {
    route: Option<Arc<Route>>,
    reviewed: Option<Instant>,
}

impl DirectPut {
    /// Sends a PutItem, and returns what `read` makes of DynamoDB's answer, which is a success or a failed condition.
    /// With `None` the write may or may not have been applied, so it must be one that is safe to repeat.
    pub async fn put<T>(
        &self,
        body: impl FnOnce() -> serde_json::Result<Vec<u8>>,
        read: impl FnOnce(&HttpResponse) -> Option<T>,
        now: SystemTime,
    ) -> Option<Result<T, StoreError>> {
        let route = self.0.lock().route().filter(|route| route.has_credentials(now))?;
        let (body, attempt) = (body().ok()?, Attempt::begin("PutItem"));
        let reply = timeout(ATTEMPT_TIMEOUT, route.send(body, now)).await.ok().and_then(Result::ok);
        let answer = reply.as_ref().filter(|reply| is_answer(reply)).and_then(read);
        attempt.end(answer.is_some());
        // A throttled request came the right way, and the AWS client would fare no better.
        let result = answer.map(Ok).or_else(|| reply.as_ref().and_then(throttling).map(Err));
        if result.is_none() {
            *self.0.lock() = State::closed();
        }
        result
    }

    /// An interceptor for a PutItem that the AWS client is about to send. It is idle unless a review is due.
    pub fn capture(&self) -> Capture {
        let mut state = self.0.lock();
        let is_due = !state.is_fresh();
        if is_due {
            *state = State::closed();
        }
        Capture(is_due.then(Arc::default))
    }

    /// Adopts the route that `capture` saw. Call it once that request has been answered.
    pub async fn adopt(&self, capture: Capture) {
        if let Some(captured) = capture.0.as_deref().and_then(OnceLock::get) {
            let route = timeout(ATTEMPT_TIMEOUT, captured.route()).await.ok().flatten();
            self.0.lock().route = route.map(Arc::new);
        }
    }
}

fn throttling(reply: &HttpResponse) -> Option<StoreError> {
    #[derive(Deserialize)]
    struct Refusal {
        #[serde(rename = "__type")]
        kind: String,
        #[serde(default, alias = "Message")]
        message: String,
    }
    let Refusal { kind, message } = serde_json::from_slice(reply.body().bytes()?).ok()?;
    Some(StoreError::from_code(kind.rsplit('#').next()?, &message))
        .filter(|error| matches!(error, StoreError::Throttled(_)))
}

impl State {
    fn closed() -> Self {
        Self { route: None, reviewed: Some(Instant::now()) }
    }

    fn is_fresh(&self) -> bool {
        self.reviewed.is_some_and(|reviewed| reviewed.elapsed() < REVIEW_EVERY)
    }

    fn route(&self) -> Option<Arc<Route>> {
        self.route.clone().filter(|_| self.is_fresh())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Capture(Option<Arc<OnceLock<CapturedRequest>>>);

/// A request of the AWS client, as it was about to be signed.
#[derive(Debug)]
struct CapturedRequest {
    request: Option<HttpRequest>,
    region: Option<Region>,
    timeouts: Option<TimeoutConfig>,
    components: RuntimeComponents,
}

impl Intercept for Capture {
    fn name(&self) -> &'static str {
        "capture"
    }

    fn read_before_signing(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        components: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(captured) = &self.0 {
            captured.get_or_init(|| CapturedRequest {
                request: context.request().try_clone(),
                region: bag.load::<Region>().cloned(),
                timeouts: bag.load::<TimeoutConfig>().cloned(),
                components: components.clone(),
            });
        }
        Ok(())
    }
}

impl CapturedRequest {
    async fn route(&self) -> Option<Route> {
        let (seen, components) = (self.request.as_ref()?, &self.components);
        let mut blank = HttpRequest::get(seen.uri()).ok()?;
        blank.set_method(seen.method()).ok()?;
        for name in COPIED_HEADERS {
            blank.headers_mut().insert(name, seen.headers().get(name)?.to_owned());
        }
        // The AWS client keeps one pool for each set of timeouts.
        let (mut settings, timeouts) = (HttpConnectorSettings::builder(), self.timeouts.as_ref()?);
        settings.set_connect_timeout(timeouts.connect_timeout()).set_read_timeout(timeouts.read_timeout());
        let connector = components.http_client()?.http_connector(&settings.build(), components);

        let (cache, bag) = (components.identity_cache(), ConfigBag::base());
        let resolver = components.identity_resolver(AuthSchemeId::new("sigv4"))?;
        let identity = cache.resolve_cached_identity(resolver, components, &bag).await.ok()?;
        Some(Route { blank, region: self.region.clone()?, identity, connector })
    }
}

struct Route {
    /// A request that lacks only its body and signature.
    blank: HttpRequest,
    region: Region,
    identity: Identity,
    connector: SharedHttpConnector,
}

impl Route {
    fn has_credentials(&self, now: SystemTime) -> bool {
        self.identity.expiration().is_none_or(|end| now + EXPIRY_MARGIN < end)
    }

    async fn send(&self, body: Vec<u8>, now: SystemTime) -> Result<HttpResponse, BoxError> {
        let mut reply = self.connector.call(self.signed(body, now)?).await?;
        *reply.body_mut() = ByteStream::new(reply.take_body()).collect().await?.into_bytes().into();
        Ok(reply)
    }

    fn signed(&self, body: Vec<u8>, now: SystemTime) -> Result<HttpRequest, BoxError> {
        let blank = &self.blank;
        let params = SigningParams::builder()
            .identity(&self.identity)
            .region(self.region.as_ref())
            .name("dynamodb")
            .time(now)
            .settings(SigningSettings::default())
            .build()?;
        let signable = SignableRequest::new(
            blank.method(),
            blank.uri(),
            blank.headers().iter(),
            SignableBody::Bytes(&body),
        )?;
        let (signature, _) = sign(signable, &params.into())?.into_parts();

        let mut request = blank.try_clone().ok_or("an empty request can be copied")?;
        for (name, value) in signature.headers() {
            request.headers_mut().try_insert(name.to_owned(), value.to_owned())?;
        }
        *request.body_mut() = SdkBody::from(body);
        Ok(request)
    }
}
