//! `basic`, and OAuth against token endpoints that each want something else.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::mock::*;
use crate::harness::*;

const TOKEN: &str = r#"{"access_token": "granted-token", "expires_in": 86400}"#;

fn basic_header(pair: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

fn oauth(mock: &Mock, case: &str, more: &str) -> String {
    format!(
        "oauth = {{ token_url = '{}/{case}', client_id = 'my:app', client_secret = 'hush+/='{more} }}",
        mock.url
    )
}

#[tokio::test]
async fn basic_credentials_are_sent_and_never_shown() {
    let rig = Rig::new().await;
    let mock =
        Mock::start(|call, _| answer(401, &[], call.header("authorization").unwrap().to_owned())).await;

    for (case, keys, pair) in [
        ("both", "user = 'me', password = 'hush:+é'", "me:hush:+é"),
        ("key", "user = 'hush-key'", "hush-key:"),
    ] {
        let output = check(&rig, &format!("{}/{case}", mock.url), &format!("basic = {{ {keys} }}"), "").await;
        output.exits(1).says("Basic [secret]");
        assert_eq!(mock.calls(case)[0].header("authorization"), Some(&*basic_header(pair)));
    }
    check(&rig, &mock.url, "basic.user = 'me:hush'", "").await.exits(1).says("colon");
}

#[tokio::test]
async fn each_kind_of_token_endpoint_grants_a_token_or_has_its_real_refusal_shown() {
    let mock = Mock::start(|call, _| {
        let basic = call.header("authorization");
        let grant_if =
            |ok: bool| if ok { answer(200, &[], TOKEN) } else { answer(401, &[], "invalid_client") };
        match call.case() {
            "response_count" => {
                answer(if basic == Some("Bearer granted-token") { 200 } else { 401 }, &[], COUNT)
            }
            "audience" => grant_if(call.values("audience") == ["https://api/?a&b"]),
            "decoding" => grant_if(basic == Some(&basic_header("my%3Aapp:hush%2B%2F%3D"))),
            "literal" => grant_if(basic == Some(&basic_header("my:app:hush+/="))),
            "in-a-200" => answer(200, &[], r#"{"error": "bad_scope", "accessToken": "hush"}"#),
            _ if basic.is_none() => answer(401, &[], format!("use Basic, not {}", call.body)),
            "expired" => answer(401, &[], "the secret has expired"),
            "busy" => answer(429, &[("retry-after", "30")], ""),
            _ => answer(502, &[], "down"),
        }
    })
    .await;
    let rig = Rig::new().await;
    let run = async |case: &str, more: &str| check(&rig, &mock.url, &oauth(&mock, case, more), "").await;

    run("audience", "").await.exits(1).says("invalid_client");
    run("audience", ", params = { audience = 'https://api/?a&b' }").await.success().says("t/s: 54");
    assert_eq!(mock.calls("audience").last().unwrap().values("grant_type"), ["client_credentials"]);
    run("decoding", "").await.success();
    run("literal", "").await.success();
    assert_silent_on(&run("expired", "").await.exits(1).says("the secret has expired"), "hush");
    assert_silent_on(&run("in-a-200", "").await.exits(1).says("bad_scope"), "hush");
    run("busy", "").await.exits(1).says("throttling, and asks us to wait 30s");
    assert_silent_on(&run("down", "").await.exits(1).says("502"), "`oauth`");
}

#[tokio::test]
async fn only_a_401_costs_a_new_token_and_that_costs_no_failed_login() {
    let mock = Mock::start(|call, earlier| match (call.case(), earlier.len()) {
        ("token", _) if call.header("authorization").is_some() => answer(200, &[], TOKEN),
        ("token", _) | (_, 1) => answer(401, &[], ""),
        (_, 0) => answer(403, &[], ""),
        _ => answer(200, &[], COUNT),
    })
    .await;
    let rig = mock.rig(&["acme"]).await;
    rig.configure(&format!("tenants.acme.upstreams.ai.{}", oauth(&mock, "token", "")));
    let _worker = rig.start(Program::SlotWorker).await;
    rig.amqp().await.publish_slots("acme", slots(1)).await;

    assert_eq!(rig.stored("acme", 1).await[0].count, "54");
    let with_basic: Vec<_> =
        mock.calls("token").iter().map(|call| call.header("authorization").is_some()).collect();
    assert_eq!(with_basic, [false, true, true]);
}
