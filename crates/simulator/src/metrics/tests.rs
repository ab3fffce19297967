//! The metric API over real HTTP.
#![expect(clippy::disallowed_methods, reason = "these tests use real sockets")]

use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::Simulator;

const COUNT: &str = "response_count?from=2025-12-03T10:23:00Z&to=2025-12-03T10:23:05Z";

async fn serve() -> (MetricApi, String, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let simulator = Simulator::new(&paceline_env::Env::real());
    tokio::spawn(simulator.clone().serve(listener, CancellationToken::new()));
    (simulator.metrics().clone(), url, Client::builder().no_proxy().build().unwrap())
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

#[tokio::test]
async fn answers_as_documented_by_get_and_post() {
    let (_, url, http) = serve().await;
    let window = json!({"from": "2025-12-03T10:23:00Z", "to": "2025-12-03T10:23:05Z"});
    let answer = (200, json!({"from": window["from"], "to": window["to"], "count": 54}));
    assert_eq!(send(http.get(format!("{url}/{COUNT}"))).await, answer);
    assert_eq!(send(http.post(format!("{url}/acme/response_count")).json(&window)).await, answer);
    for (query, complaint) in
        [("to=2025-12-03T10:23:05Z", "Missing parameters"), ("from=a&to=b", "Invalid ISO8601")]
    {
        assert_eq!(
            send(http.get(format!("{url}/response_count?{query}"))).await,
            (400, json!({"error": complaint}))
        );
    }
}

#[tokio::test]
async fn faults_set_over_http_touch_only_their_source() {
    let (api, url, http) = serve().await;
    let control = format!("{url}/_sim/metrics/acme");
    let faults = r#"{"failures": [{"reply": {"status": 503}, "times": 1, "retry_after": "soon"}]}"#;
    assert_eq!(send(http.put(format!("{control}/faults")).body(faults)).await.0, 200);
    assert_eq!(send(http.put(format!("{control}/faults")).body(r#"{"latncy": 1}"#)).await.0, 400);

    assert_eq!(send(http.get(format!("{url}/globex/{COUNT}"))).await.0, 200);
    let refused = http.get(format!("{url}/acme/{COUNT}")).send().await.unwrap();
    assert_eq!(refused.headers()["retry-after"], "soon");
    send(http.get(format!("{url}/acme/{COUNT}"))).await;

    let (_, log) = send(http.get(format!("{control}/requests"))).await;
    assert_eq!([&log[0]["status"], &log[1]["status"]], [503, 200]);
    assert_eq!(api.source("globex").request_count(), 1);
}

#[tokio::test]
async fn credentials_are_demanded_once_required() {
    let (api, url, http) = serve().await;
    let count = || http.get(format!("{url}/{COUNT}"));
    api.root().require(Auth::ApiKey("key".into()));
    assert_eq!(send(count()).await.0, 403);
    assert_eq!(send(count().header("X-Api-Key", "key")).await.0, 200);

    api.root().require(Auth::Oauth {
        client_id: "id".into(),
        client_secret: "secret".into(),
        expires_in: 600,
    });
    let sign_in = |secret| {
        let request = http.post(format!("{url}/oauth/token")).form(&[("grant_type", "client_credentials")]);
        send(request.basic_auth("id", Some(secret)))
    };
    assert_eq!(sign_in("wrong").await, (401, json!({"error": "invalid_client"})));
    let token = sign_in("secret").await.1["access_token"].as_str().unwrap().to_owned();
    assert_eq!(send(count().bearer_auth(&token)).await.0, 200);
    api.root().revoke_tokens();
    assert_eq!(send(count().bearer_auth(&token)).await.0, 401);
}

#[tokio::test]
async fn hanging_and_endless_replies_never_finish() {
    let (api, url, http) = serve().await;
    for reply in [Reply::Hang, Reply::Endless] {
        api.root().set_faults(Faults { failures: vec![Failure::reply(reply)], ..Faults::default() });
        let request = http.get(format!("{url}/{COUNT}")).timeout(Duration::from_millis(200));
        let body = async { request.send().await?.bytes().await }.await;
        assert!(body.is_err_and(|error| error.is_timeout()));
    }
}
