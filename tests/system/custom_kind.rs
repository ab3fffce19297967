//! A kind of job that another program adds, seen through the example's binary and a mock of GitHub.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::harness::*;
use crate::replies::mock::{Answer, Call, Mock, answer};

const EXAMPLE: &str = env!("CARGO_BIN_EXE_github-issues");
const TOKEN: &str = "ghp_secret-of-the-tests";

fn number(call: &Call) -> u64 {
    call.uri.path().rsplit('/').next().unwrap().parse().unwrap()
}

fn issue(call: &Call) -> Answer {
    answer(200, &[], json!({"number": number(call), "of": call.case()}).to_string())
}

fn job(tenant: &str, number: u64) -> Value {
    json!({"type": "kinds.issues", "tenant": tenant, "repo": "o/r", "number": number})
}

/// Only the example's processes are given the variable that holds the token.
async fn rig(github: &Mock, tenants: &[&str]) -> Rig {
    let rig = Rig::new().await;
    for tenant in tenants {
        rig.configure(&format!(
            "[tenants.{tenant}.kinds.issues]\napi_url = '{}/{tenant}'\ntoken = '${{TOKEN}}'\nfolder = 'copies'",
            github.url
        ));
    }
    rig.setup().await;
    rig
}

fn example(rig: &Rig, line: &str) -> Launch {
    rig.external(EXAMPLE).env("PACELINE_CONFIG", rig.config_path()).env("TOKEN", TOKEN).line(line)
}

async fn start(rig: &Rig, role: &str) -> Process {
    example(rig, role).observed().start().await
}

async fn publish(rig: &Rig, jobs: impl IntoIterator<Item = Value>) -> Output {
    rig.launch(Program::Cli).line("publish file -").stdin(Value::from_iter(jobs).to_string()).run().await
}

fn path(rig: &Rig, tenant: &str, number: u64) -> PathBuf {
    rig.dir().join(format!("copies/{tenant}/o/r/{number}.json"))
}

async fn copy(rig: &Rig, tenant: &str, number: u64) -> Value {
    let what = format!("{tenant} has a copy of issue {number}");
    serde_json::from_slice(&eventually(&what, async || std::fs::read(path(rig, tenant, number))).await)
        .unwrap()
}

async fn lane_is(rig: &Rig, tenant: &str, state: &str) -> Value {
    eventually(&format!("the lane of {tenant} is {state}"), async || {
        let lane = rig.cli(&format!("status --json --tenant {tenant}")).await.rows().remove(0);
        if lane["lane"] == "kinds.issues" && lane["state"] == state { Ok(lane) } else { Err(lane) }
    })
    .await
}

#[test]
fn the_example_uses_only_the_public_api() {
    let source = include_str!("../../examples/github-issues/main.rs");
    assert!(!source.contains("paceline_") && !source.contains("internal"));
}

#[tokio::test]
async fn the_stock_services_give_each_tenant_of_a_custom_kind_its_own_lane() {
    let github = Mock::start(|call, _| issue(call)).await;
    let rig = rig(&github, &["acme", "globex"]).await;
    rig.set("scheduler.audit_every", "1s");
    let (scheduler, _api) = tokio::join!(rig.start(Program::Scheduler), rig.start(Program::Api));

    let printed = publish(&rig, [job("acme", 1), job("acme", 2), job("globex", 1)]).await.success().text();
    assert_eq!(lane_is(&rig, "acme", "unserved").await["depth"], 2);
    eventually("the backlog counts for its own kind", async || {
        let metrics = scheduler.metrics().await;
        let mut lines = metrics.lines().filter(|line| line.starts_with("paceline_runnable_jobs{"));
        assert!(lines.clone().all(|line| line.contains(r#"kind="issues""#)), "{metrics}");
        lines.any(|line| line.contains("acme") && line.ends_with(" 2"))
    })
    .await;

    rig.cli("pause --tenant acme --lane kinds.issues").await.success();
    let _worker = start(&rig, "worker").await;
    let copied = copy(&rig, "globex", 1).await;
    let id = copied["correlation_id"].as_str().unwrap();
    assert_eq!(copied["issue"], json!({"number": 1, "of": "globex"}));
    assert!(printed.contains(id), "{printed}");
    let call = github.calls("globex").remove(0);
    assert_eq!(call.header("x-correlation-id"), Some(id));
    assert_eq!(call.header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    assert!(github.calls("acme").is_empty());

    rig.cli("resume --tenant acme").await.success();
    assert_eq!(copy(&rig, "acme", 2).await["issue"]["of"], "acme");
    let by_hand = with_header("x-correlation-id", "by-hand");
    rig.amqp().await.publish("acme.kinds.issues", job("acme", 3).to_string(), by_hand).await;
    assert_eq!(copy(&rig, "acme", 3).await["correlation_id"], "by-hand");
    eventually("the job is traced", async || rig.cli("trace by-hand").await.stdout.contains("o/r#3")).await;
    rig.cli("status").await.success().says("1 issues-worker");

    rig.unset("tenants.globex");
    let purge = async || rig.cli("tenant purge globex").await.code == Some(0);
    eventually("the tenant is purged", purge).await;
    assert!(!rig.amqp().await.exists("globex.kinds.issues").await);
}

#[tokio::test]
async fn replicas_of_a_custom_kind_share_its_rate_and_one_429_stops_them_all() {
    let refuse_next = Arc::new(AtomicBool::new(false));
    let armed = refuse_next.clone();
    let github = Mock::start(move |call, _| match armed.swap(false, Relaxed) {
        true => answer(429, &[("retry-after", "6")], ""),
        false => issue(call),
    })
    .await;
    let rig = rig(&github, &["acme"]).await;
    rig.set("tenants.acme.kinds.issues.rate", "10/s");
    let (one, other, _api) =
        tokio::join!(start(&rig, "worker"), start(&rig, "worker"), rig.start(Program::Api));
    rig.amqp().await.consumed_by("acme.kinds.issues", 2).await;
    let done =
        || [&one, &other].map(|it| it.log_lines().iter().filter(|line| line["outcome"] == "done").count());

    publish(&rig, (1..=1000).map(|number| job("acme", number))).await.success();
    eventually("both replicas are at work", async || done().iter().all(|jobs| *jobs >= 15)).await;
    refuse_next.store(true, Relaxed);
    let lane = lane_is(&rig, "acme", "throttled").await;
    let end: jiff::Timestamp = lane["paused_until"].as_str().unwrap().parse().unwrap();
    until(end - SECOND).await;
    let before = done();
    eventually("both go on", async || done().iter().zip(before).all(|(now, before)| *now > before)).await;

    let calls = Calls(github.calls("acme").iter().map(|call| call.at).collect());
    assert!(calls.gaps().max().unwrap() >= SignedDuration::from_secs(5), "{calls:?}");
    assert!(calls.busiest(SECOND * 3) <= 35, "{calls:?}");
}

#[tokio::test]
async fn a_custom_job_is_retried_then_dead_and_replayed_under_its_own_id() {
    let repaired = Arc::new(AtomicBool::new(false));
    let is_repaired = repaired.clone();
    let github = Mock::start(move |call, earlier| match number(call) {
        _ if is_repaired.load(Relaxed) => issue(call),
        1 if earlier.iter().all(|call| number(call) != 1) => answer(503, &[], ""),
        2 => answer(422, &[], format!("cannot do that for {}", call.header("authorization").unwrap())),
        3 => answer(200, &[], "<html>"),
        _ => issue(call),
    })
    .await;
    let rig = rig(&github, &["acme"]).await;
    rig.set("tenants.acme.kinds.issues.max_attempts", 2);
    let _fleet = tokio::join!(start(&rig, "worker"), start(&rig, "scheduler"), start(&rig, "api"));
    lane_is(&rig, "acme", "running").await;

    let named = |number| {
        let mut job = job("acme", number);
        job["correlation_id"] = format!("job-{number}").into();
        job
    };
    let mut misspelt = job("acme", 4);
    misspelt["number"] = "four".into();
    publish(&rig, [named(1), misspelt]).await.exits(2).says("bad kinds.issues job: invalid type");
    publish(&rig, [json!({"type": "kinds.isues", "tenant": "acme"})])
        .await
        .exits(2)
        .says("it has kinds.issues");
    publish(&rig, [1, 2, 3].map(named)).await.success();
    rig.amqp().await.publish_json("acme.kinds.issues", &job("globex", 5)).await;

    assert_eq!(copy(&rig, "acme", 1).await["correlation_id"], "job-1");
    let mut letters = rig.dead_letters(3).await;
    letters.sort_by_key(|letter| letter["reason"].to_string());
    let found: Vec<_> = letters.iter().map(|it| json!([it["queue"], it["reason"], it["attempts"]])).collect();
    let expected = [("handler_error", 2), ("rejected", 0), ("tenant_mismatch", 0)];
    assert_eq!(found, expected.map(|(reason, attempts)| json!(["acme.kinds.issues", reason, attempts])));
    assert!(letters[1]["detail"].as_str().unwrap().ends_with("[secret]"), "{}", letters[1]);
    let calls = |of| github.calls("acme").iter().filter(|call| number(call) == of).count();
    assert_eq!([1, 2, 3, 5].map(calls), [2, 1, 2, 0]);

    repaired.store(true, Relaxed);
    for reason in ["rejected", "handler_error"] {
        rig.cli(&format!("dead replay --reason {reason}")).await.success().says("1 dead letter");
    }
    assert_eq!(copy(&rig, "acme", 2).await["correlation_id"], "job-2");
    assert_eq!(copy(&rig, "acme", 3).await["correlation_id"], "job-3");
    assert!(rig.logs().iter().all(|(_, log)| !log.contains(TOKEN)));
}

#[tokio::test]
async fn a_custom_lanes_outage_and_missing_secret_show_in_records_that_the_previous_release_can_read() {
    let github = Mock::start(|_, _| answer(503, &[], "down for repairs")).await;
    let rig = rig(&github, &["acme", "globex"]).await;
    rig.set("tenants.globex.kinds.issues.token", "${UNSET}");
    let _fleet = tokio::join!(start(&rig, "worker"), rig.start(Program::Scheduler), rig.start(Program::Api));

    publish(&rig, (1..=10).map(|number| job("acme", number))).await.success();
    rig.amqp().await.publish("acme.kinds.issues", "garbage", Default::default()).await;
    lane_is(&rig, "acme", "failing").await;
    assert_eq!(rig.dead_letters(1).await[0]["reason"], "undecodable");
    let status = rig.cli("status").await.exits(1).says("down for repairs");
    status.says("tenants.globex.kinds.issues: token: the environment variable UNSET is not set");

    let items = rig.store.scan(STATE_TABLE).await;
    for partition in ["processes", "dead#acme"] {
        let stored =
            Value::from_iter(items.iter().filter(|item| item["pk"]["S"] == partition).cloned()).to_string();
        assert!(stored.contains(r#""real_queue":{"S":"acme.kinds.issues"}"#), "{stored}");
        assert!(!stored.contains(r#""queue":{"S":"acme.kinds"#), "{stored}");
    }
}

#[tokio::test]
async fn mistakes_in_a_custom_kinds_config_are_named_and_quote_no_secret() {
    let rig = Rig::new().await;
    let check = async |launch: Launch, section: &str, keys: &str| {
        let config = rig.write("one.toml", format!("[tenants.acme.kinds.{section}]\n{keys}"));
        launch.env("TOKEN", TOKEN).line("check --offline --config").args([config]).run().await
    };
    let good = "token = '${TOKEN}'\nfolder = 'copies'";
    for (section, keys, error) in [
        ("issues", "folder = 'copies'", "one.toml: tenants.acme.kinds.issues: missing key `token`"),
        ("issues", &format!("{good}\nrat = '1/s'"), "unknown key `rat`"),
        ("issues", &format!("{good}\nrate = 'fast'"), "line 4 (rate): \"fast\" is not a rate"),
        ("issues", &format!("{good}\ntimeout = '1h'"), "timeout: must be 10m or less"),
        ("issues", "token = 12345678\nfolder = 'copies'", "token: expected a string"),
        ("Issues", good, "\"Issues\" is not a valid kind name"),
        ("rooms", good, "a built-in kind has that name"),
    ] {
        let output = check(rig.external(EXAMPLE), section, keys).await.exits(2).says(error);
        assert!(!output.text().contains("12345678"), "{output:?}");
    }

    let paced = format!("{good}\nrate = '${{RATE}}'");
    check(rig.external(EXAMPLE).env("RATE", "1/s"), "issues", &paced)
        .await
        .success()
        .says("settings are valid");
    check(rig.external(EXAMPLE), "isues", good).await.success().says("has no kind isues (it has issues)");
    let stock = rig.external(Program::Cli.path());
    check(stock, "issues", "token = '${UNSET}'").await.success().says("has no kind issues");

    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/github-issues/paceline.toml");
    let launch = rig.external(EXAMPLE).env("ACME_GITHUB_TOKEN", TOKEN).line("check --offline --config");
    launch.args([shipped]).run().await.success().says("settings are valid");
}

#[tokio::test]
async fn dev_runs_a_custom_kind_with_nothing_else_and_follows_its_secret_file() {
    let github = Mock::start(|call, _| match (call.header("authorization"), number(call)) {
        (Some("Bearer first-token"), 2) => answer(404, &[], ""),
        (Some("Bearer first-token"), _) | (_, 2) => issue(call),
        _ => answer(410, &[], ""),
    })
    .await;
    let rig = rig(&github, &["acme"]).await;
    rig.store.kill();
    rig.write("token", "first-token");
    rig.set("tenants.acme.kinds.issues.token", "${file:token}");
    ["broker", "store", "api"].into_iter().for_each(|section| rig.unset(section));
    let launch = example(&rig, &format!("dev --listen {} --data dev-data", rig.api_port));
    let mut dev = launch.env("PACELINE_TOKEN", OPERATOR_TOKEN).spawn();
    dev.serves(&format!("{}/readyz", rig.api_port.url())).await;

    publish(&rig, [job("acme", 1), job("acme", 2)]).await.success();
    copy(&rig, "acme", 1).await;
    let letter = rig.dead_letters(1).await.remove(0);
    lane_is(&rig, "acme", "running").await;

    rig.write("token", "second-token");
    eventually("the new token finds the issue deleted", async || {
        publish(&rig, [job("acme", 1)]).await.success();
        !path(&rig, "acme", 1).exists()
    })
    .await;
    rig.cli("dead replay --all").await.success();
    assert_eq!(copy(&rig, "acme", 2).await["correlation_id"], letter["correlation_id"]);
    assert!(dev.terminate().await.success());
}
