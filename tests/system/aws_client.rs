//! Where the AWS client gets its credentials, and when it uses a proxy. Every endpoint is a mock on loopback.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::get};
use serde_json::json;

use crate::harness::*;
use crate::store_faults::{gate, serve};

const SSO_PROFILE: &str = "sso_session = work\nsso_account_id = 111122223333\nsso_role_name = Operator\n\
                           [sso-session work]\nsso_region = us-east-1\nsso_start_url = https://sso.invalid/start";

/// Points the AWS client at `endpoint` through its profile. An `http://` one in `[store]` would mean an emulator,
/// for which no profile is read.
fn write_profile(rig: &Rig, endpoint: &str, settings: &str) {
    rig.write(".aws/config", format!("[default]\nendpoint_url = {endpoint}\n{settings}\n"));
}

fn write_sso_token(rig: &Rig, expires: &str) {
    let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, b"work");
    let name: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let token = json!({"accessToken": "a-dummy-token", "expiresAt": expires});
    rig.write(&format!(".aws/sso/cache/{name}.json"), token.to_string());
}

/// With no keys in the environment. Any other service of AWS is `mock`, and so is the proxy for a stray request.
fn with_profile(rig: &Rig, program: Program, mock: &str) -> Launch {
    let launch = rig.launch(program).without_env("AWS_ACCESS_KEY_ID").without_env("AWS_SECRET_ACCESS_KEY");
    let names = ["AWS_ENDPOINT_URL_SSO", "AWS_ENDPOINT_URL_SSO_OIDC", "AWS_ENDPOINT_URL_STS", "HTTPS_PROXY"];
    names.into_iter().fold(launch, |launch, name| launch.env(name, mock))
}

#[tokio::test]
async fn requests_are_signed_with_the_keys_of_sso_and_of_a_slow_credential_process() {
    let rig = Rig::new().await;
    rig.unset("store.endpoint");
    let keys = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = keys.clone();
    let store = gate(&rig, move |call| {
        let key = call.headers["authorization"].to_str().unwrap().split(['=', '/']).nth(1).unwrap();
        seen.lock().unwrap().insert(key.to_owned());
        None
    });
    let store = store.await;
    let issue = async |headers: HeaderMap| {
        assert_eq!(headers["x-amz-sso_bearer_token"], "a-dummy-token");
        Json(json!({"roleCredentials": {
            "accessKeyId": "FROMSSO", "secretAccessKey": "dummy", "sessionToken": "dummy", "expiration": 4_102_444_800_000_u64,
        }}))
    };
    let sso = serve(Router::new().route("/federation/credentials", get(issue))).await;

    // It takes longer than a request may.
    rig.write(
        "keys.sh",
        r#"sleep 4; echo '{"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "dummy"}'"#,
    );
    write_profile(&rig, &store, "credential_process = sh keys.sh");
    with_profile(&rig, Program::Cli, &sso).line("setup").run().await.success();
    drop(with_profile(&rig, Program::SlotWorker, &sso).start().await);
    assert_eq!(std::mem::take(&mut *keys.lock().unwrap()), ["FROMPROCESS".to_owned()].into());

    write_profile(&rig, &store, SSO_PROFILE);
    write_sso_token(&rig, "2100-01-01T00:00:00Z");
    with_profile(&rig, Program::Cli, &sso).line("setup").run().await.success();
    assert_eq!(*keys.lock().unwrap(), ["FROMSSO".to_owned()].into());
}

#[tokio::test]
async fn a_credentials_failure_is_named_with_its_cause_and_a_mended_profile_is_taken_up() {
    let rig = Rig::with_tenants(&[]).await;
    let (store, nothing) = (rig.store.url.clone(), serve(Router::new()).await);
    rig.unset("store.endpoint");
    write_sso_token(&rig, "2020-01-01T00:00:00Z");
    for (settings, cause) in [
        ("credential_process = echo the vault is locked >&2; exit 3", "the vault is locked"),
        (SSO_PROFILE, "expired"),
        ("", "no credentials"),
        ("role_arn = arn:aws:iam::111122223333:role/a\nsource_profile = absent", "absent"),
        ("login_session = arn:aws:iam::111122223333:user/a", "aws configure export-credentials"),
    ] {
        write_profile(&rig, &store, settings);
        let output = with_profile(&rig, Program::Cli, &nothing).line("setup").run().await;
        output.exits(1).says("the AWS credentials for the store cannot be loaded").says(cause);
    }

    let mut worker = with_profile(&rig, Program::SlotWorker, &nothing).spawn();
    worker.logs("the AWS credentials for the store cannot be loaded").await;
    write_profile(&rig, &store, "aws_access_key_id = dummy\naws_secret_access_key = dummy");
    worker.ready().await;
    assert!(!worker.log().contains("already taken"), "{}", worker.log());
}

#[tokio::test]
async fn loopback_goes_around_a_proxy_and_other_hosts_through_it() {
    let rig = Rig::new().await;
    let broken = serve(Router::new().fallback(async || StatusCode::BAD_GATEWAY)).await;
    for host in ["127.0.0.1", "localhost"] {
        rig.set("store.endpoint", rig.store.url.replace("127.0.0.1", host));
        let setup = rig.launch(Program::Cli).env("HTTP_PROXY", &broken).env("ALL_PROXY", &broken);
        setup.line("setup --wait 5").run().await.success();
    }
    // No such host can exist, so only the proxy can answer for it.
    rig.set("store.endpoint", "http://store.invalid");
    let proxy = gate(&rig, |_| None).await;
    rig.launch(Program::Cli).env("HTTP_PROXY", proxy).line("setup --wait 5").run().await.success();
}
