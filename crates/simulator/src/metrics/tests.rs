//! The metric API over real HTTP.
#![expect(clippy::disallowed_methods, reason = "these tests use real sockets")]

use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::Simulator;

const COUNT: &str = "response_count?from=2025-12-03T10:23:00Z&to=2025-12-03T10:23:05Z";
const USAGE: &str = "acme/organization/usage/completions?start_time=1764720000&end_time=1764828000";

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

#[tokio::test]
async fn usage_comes_in_pages_that_hold_the_true_figures() {
    let (api, url, http) = serve().await;
    let hourly = format!("{url}/{USAGE}&bucket_width=1h&group_by=model");
    let (_, first) = send(http.get(&hourly).bearer_auth("any")).await;
    let (_, last) = send(http.get(format!("{hourly}&page={}", first["next_page"].as_str().unwrap()))).await;
    assert_eq!([&first["has_more"], &last["has_more"]], [true, false]);
    let pages = [&first, &last].map(|page| page["data"].as_array().unwrap());
    assert_eq!(pages.map(Vec::len), [24, 6]);

    for bucket in pages.into_iter().flatten() {
        let start = Timestamp::from_second(bucket["start_time"].as_i64().unwrap()).unwrap();
        let truth = api.source("acme").true_usage(start, Duration::from_hours(1), Timestamp::now());
        let results = bucket["results"].as_array().unwrap();
        assert_eq!(results.len(), truth.len());
        assert!(results.iter().all(|it| it["num_model_requests"] == truth[it["model"].as_str().unwrap()]));
    }
    for wrong in ["limit=169", "page=2", "group_by=colour"] {
        assert_eq!(send(http.get(format!("{hourly}&{wrong}"))).await.0, 400);
    }
    api.source("acme").require(Auth::Bearer("key".into()));
    assert_eq!(send(http.get(&hourly).bearer_auth("any")).await.0, 401);
    assert_eq!(send(http.get(&hourly).bearer_auth("key")).await.0, 200);
}

#[tokio::test]
async fn usage_set_over_http_caps_pages_corrects_and_vanishes() {
    let (api, url, http) = serve().await;
    let usage =
        r#"{"buckets_in_a_page": 2, "corrections_ms": [10000], "vanished": ["2025-12-03T00:00:00Z"]}"#;
    assert_eq!(send(http.put(format!("{url}/_sim/metrics/acme/usage")).body(usage)).await.0, 200);

    let (_, page) = send(http.get(format!("{url}/{USAGE}&bucket_width=5s"))).await;
    let results = page["data"].as_array().unwrap().iter().map(|it| it["results"].as_array().unwrap().len());
    assert_eq!(results.collect::<Vec<_>>(), [0, 1]);

    let (start, width) = ("2025-12-03T00:00:05Z".parse::<Timestamp>().unwrap(), Duration::from_secs(5));
    let at = |age| api.source("acme").true_usage(start, width, start + width + Duration::from_secs(age));
    assert_eq!((at(0), at(10)), (at(9), at(3600)));
    assert!(at(9).iter().all(|(model, before)| at(10)[model] > *before));
}
