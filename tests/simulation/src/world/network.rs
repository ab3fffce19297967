//! Carries HTTP requests to the routers of the simulator and of the API. No socket is opened.

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{self, header},
};
use futures::{FutureExt, future::BoxFuture};
use paceline_env::Transport;
use paceline_http::CallError;
use percent_encoding::percent_decode_str;
use reqwest::{Client, Request, Response};
use tokio::sync::oneshot;
use tower::ServiceExt;

use super::{
    World,
    history::{Answer, Call},
};

/// These are only names. They are on loopback because the config and the simulator allow plain HTTP nowhere else.
pub const UPSTREAMS: &str = "http://127.0.0.1:1";
pub const API: &str = "http://127.0.0.1:2";

/// The longest that a healthy reply takes.
const LATENCY_MS: u64 = 40;

#[expect(clippy::disallowed_methods, reason = "nothing is sent with it")]
pub fn request_builder() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().expect("it has no roots or proxy to fail on")
}

#[derive(Clone, Copy)]
pub struct Network {
    pub world: &'static World,
    pub process: &'static str,
}

impl Transport for Network {
    fn client(&self) -> &Client {
        &self.world.client
    }

    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, CallError>> {
        let (timeout, exchange) = (request.timeout().copied(), self.exchange(request));
        let Some(timeout) = timeout else { return exchange.boxed() };
        let late = || Err(CallError::Timeout("operation timed out".into()));
        tokio::time::timeout(timeout, exchange).map(move |reply| reply.unwrap_or_else(|_| late())).boxed()
    }
}

impl Network {
    async fn exchange(self, request: Request) -> Result<Response, CallError> {
        let reply = match request.url().origin().ascii_serialization().as_str() {
            UPSTREAMS => self.call_upstream(request).await,
            API => self.call_api(request).await.ok_or(CallError::Other("connection reset".into()))?,
            other => panic!("{} called {other}, which is no part of this world", self.process),
        };
        Ok(reply.into())
    }

    /// A request arrives as it is sent, so that the judges of pace need not allow for the network.
    async fn call_upstream(self, request: Request) -> http::Response<Bytes> {
        let (world, url) = (self.world, request.url().as_str());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let call = world.history().add_call(Call {
            at: world.now(),
            process: self.process,
            target: percent_decode_str(&url[UPSTREAMS.len()..]).decode_utf8_lossy().into_owned(),
            headers: request
                .headers()
                .iter()
                .map(|(name, it)| (name.to_string(), text(it.as_bytes())))
                .collect(),
            body: text(body(&request)),
            answer: None,
        });
        let reply =
            serve(world.upstreams.get().expect("they are made with the world").1.clone(), request).await;
        tokio::time::sleep(world.delay(LATENCY_MS)).await;
        let retry_after =
            reply.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        world
            .history()
            .add_answer(call, Answer { at: world.now(), status: reply.status().as_u16(), retry_after });
        reply
    }

    /// `None` if the API is down, or goes down before it has answered.
    async fn call_api(self, request: Request) -> Option<http::Response<Bytes>> {
        tokio::time::sleep(self.world.delay(LATENCY_MS)).await;
        let (env, router) = self.world.api.lock().clone()?;
        let (sender, receiver) = oneshot::channel();
        env.spawn(async move { sender.send(serve(router, request).await).is_ok() });
        let reply = receiver.await.ok()?;
        self.world.history().note((self.world.now(), reply.status(), reply.body()));
        Some(reply)
    }
}

async fn serve(router: Router, request: Request) -> http::Response<Bytes> {
    let url = request.url();
    let mut inbound = http::Request::builder()
        .method(request.method())
        .uri(&url.as_str()[url.origin().ascii_serialization().len()..])
        .header(header::HOST, url.authority())
        .header(header::CONTENT_LENGTH, body(&request).len())
        .body(Body::from(body(&request).to_vec()))
        .expect("reqwest has checked its parts");
    inbound.headers_mut().extend(request.headers().clone());
    let Ok(reply) = router.oneshot(inbound).await;
    let (head, body) = reply.into_parts();
    http::Response::from_parts(head, to_bytes(body, 64 << 20).await.expect("a simulated reply has an end"))
}

fn body(request: &Request) -> &[u8] {
    request.body().map_or(&[], |body| body.as_bytes().expect("no request is streamed"))
}
