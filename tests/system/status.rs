//! `status` is green only while data flows, and otherwise names the cause.

use std::{fs, io::Write};

use serde_json::Value;

use crate::{harness::*, holes::seconds_ago};

/// Waits until `status` fails and says `text`.
async fn complains(rig: &Rig, text: &str) -> Output {
    eventually(&format!("status says {text:?}"), async || {
        let output = rig.cli("status").await;
        if output.code == Some(1) && output.text().contains(text) { Ok(output) } else { Err(output.text()) }
    })
    .await
}

async fn is_green(rig: &Rig) {
    eventually("status is green", async || {
        let output = rig.cli("status").await;
        if output.code == Some(0) { Ok(()) } else { Err(output.text()) }
    })
    .await;
}

/// A series of `acme` whose requests can be told by its name.
fn add_series(rig: &Rig, name: &str, settings: &str) {
    rig.configure(&format!(
        "tenants.acme.series.{name} = {{ upstream = 'ai', path = '/response_count?{name}&from={{from}}&to={{to}}', {settings} }}"
    ));
}

#[tokio::test]
async fn a_wrong_key_is_found_at_once_by_one_call_that_stores_nothing() {
    let rig = Rig::with_tenants(&["acme"]).await;
    add_series(&rig, "daily", "slot = '1d', settle = '1h'");
    rig.write("key", "the-wrong-key");
    rig.set("tenants.acme.upstreams.ai.headers.x-api-key", "${file:key}");
    let source = rig.source("acme");
    source.require(Auth::ApiKey("the-right-key".into()));
    let (mut fleet, replica) = tokio::join!(rig.start_fleet(), rig.start(Program::SlotWorker));

    complains(&rig, "a trial call with its credentials failed").await.says("403");
    assert_eq!(source.request_count(), 1);

    rig.write("key", "the-right-key");
    eventually("the new key is tried", async || source.request_count() > 1).await;
    is_green(&rig).await;
    // Neither a restart nor a second replica tries the same key again.
    fleet.worker.terminate().await;
    let _restarted = rig.start(Program::SlotWorker).await;
    replica.logs("reloaded the config").await;
    rig.amqp().await.consumed_by(&slot_queue("acme"), 2).await;
    is_green(&rig).await;
    assert_eq!(source.request_count(), 2);
    assert_eq!(rig.store.scan(METRICS_TABLE).await, Vec::<Value>::new());
    assert!(!format!("{:?}", rig.store.scan(STATE_TABLE).await).contains("the-right-key"));
}

#[tokio::test]
async fn a_series_is_late_by_its_own_width_and_an_operators_pause_is_no_problem() {
    let rig = Rig::with_tenants(&["acme"]).await;
    add_series(&rig, "fast", &format!("slot = '5s', start = '{}'", seconds_ago(300)));
    add_series(&rig, "hourly", "slot = '1h'");
    rig.source("acme").fail(Failure::status(429).retry_after("600"));
    let _fleet = rig.start_fleet().await;

    complains(&rig, "s behind: throttled by the upstream until").await.says("fast is");

    rig.cli("pause --tenant acme").await.success();
    is_green(&rig).await;
}

#[tokio::test]
async fn an_hourly_series_whose_newest_slot_died_is_a_problem_at_once() {
    let rig = Rig::with_tenants(&["acme"]).await;
    add_series(&rig, "hourly", &format!("slot = '1h', settle = '0s', start = '{}'", seconds_ago(2 * 3600)));
    rig.source("acme").fail(Failure::status(404));
    let _fleet = rig.start_fleet().await;

    complains(&rig, "hourly is 3600 s behind: the upstream answered 404").await;
}

#[tokio::test]
async fn a_scheduler_that_cannot_save_says_so() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.add_tenant("globex");
    let refuse = |call: &crate::store_faults::Call| {
        let is_ledger = call.operation == "PutItem" && call.input["Item"]["pk"]["S"] == "ledger#globex";
        is_ledger.then_some((400, "ValidationException", "the item is refused"))
    };
    rig.set("store.endpoint", crate::store_faults::gate(&rig, refuse).await);
    let _fleet = rig.start_fleet().await;

    complains(&rig, "globex: the scheduler cannot schedule").await.says("the item is refused");
    rig.cli("status --tenant acme").await.success();
}

#[tokio::test]
async fn a_scheduler_that_cannot_publish_says_so_until_it_can() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.go_live("acme", open_slot());
    let nowhere = Port::reserve();
    let cut_off = rig.config_text().replace(&rig.broker_url, &format!("amqp://{nowhere}/%2f"));
    let cut_off = rig.launch(Program::Scheduler).env("PACELINE_CONFIG", rig.write("cut-off.toml", cut_off));
    let mut scheduler = cut_off.spawn();
    let _rest = tokio::join!(rig.start(Program::SlotWorker), rig.start(Program::Api));

    complains(&rig, "acme: the scheduler cannot publish to slots.ai: the broker is unreachable").await;

    scheduler.terminate().await;
    let _scheduler = rig.start(Program::Scheduler).await;
    is_green(&rig).await;
}

#[tokio::test]
async fn a_config_that_is_cut_off_between_tenants_is_a_problem_until_it_is_saved_again() {
    let rig = Rig::with_tenants(&["acme", "globex", "initech"]).await;
    let _fleet = rig.start_fleet().await;
    let whole = rig.config_text();
    let cut = &whole[..whole.find("[tenants.globex").unwrap()];

    rig.write("paceline.toml", cut);
    complains(&rig, "seems to be cut off, which has stopped globex, initech").await;

    rig.write("paceline.toml", format!("{cut}# Both have left."));
    is_green(&rig).await;
}

#[tokio::test]
async fn a_full_disk_is_named_as_one() {
    let rig = Rig::new().await;
    rig.add_tenant("acme");
    rig.go_live("acme", open_slot());
    // The store gets a small file system of its own, in a mount namespace that ends with it.
    let (port, data) = (Port::reserve(), rig.dir().join("small"));
    fs::create_dir(&data).unwrap();
    let script = r#"mount -t tmpfs -o size=16m none "$1" && exec "$0" store --listen "$2" --data "$1""#;
    let store = rig.external("unshare").args(["--map-root-user", "--mount", "sh", "-c", script]);
    let store = store.args([Program::Cli.path(), data.clone()]).args([port.to_string()]).spawn();
    rig.set("store.endpoint", port.url());
    eventually("the store is up", async || rig.cli("setup").await.code == Some(0)).await;
    let _fleet = rig.start_fleet().await;
    is_green(&rig).await;

    let filler = format!("/proc/{}/root{}/filler", store.id(), data.display());
    fs::File::create(&filler).unwrap().write_all(&vec![1; 16 << 20]).unwrap_err();
    let output = complains(&rig, "disk is full").await;
    assert!(!output.text().contains("no scheduler is active"), "{}", output.text());

    fs::remove_file(filler).unwrap();
    is_green(&rig).await;
}

#[tokio::test]
async fn every_open_circuit_is_reported_however_many_there_are() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let series = |n| format!("tenants.acme.series.s{n} = {{ upstream = 'ai', start = '2100-01-01' }}\n");
    rig.configure(&(0..320).map(series).collect::<String>());
    rig.source("acme").fail(Failure::status(401));
    let (_worker, _api, amqp) =
        tokio::join!(rig.start(Program::SlotWorker), rig.start(Program::Api), rig.amqp());

    let job = |n| serde_json::json!({"type": "collect_slot", "tenant": "acme", "series": format!("s{n}"), "slot": slot(0)});
    let jobs = (0..320).map(|n| (job(n).to_string().into_bytes(), Default::default()));
    amqp.publish_all(&slot_queue("acme"), jobs).await;

    complains(&rig, "(and 319 more) failing since")
        .await
        .says("Running: 1 paceline-api, 1 paceline-slot-worker");
}

#[tokio::test]
async fn a_series_that_alone_is_throttled_waits_by_itself_on_every_replica() {
    let (start, rig) = (seconds_ago(0), Rig::with_tenants(&["acme"]).await);
    rig.set("tenants.acme.upstreams.ai.rate", "100/s");
    for name in ["good", "fine", "limited"] {
        add_series(&rig, name, &format!("slot = '1s', settle = '1s', start = '{start}'"));
    }
    let source = rig.source("acme");
    source.fail(Failure::status(429).retry_after("4").matching("limited"));
    let (fleet, replica) = tokio::join!(rig.start_fleet(), rig.start(Program::SlotWorker));
    let pauses = || (fleet.worker.log() + &replica.log()).matches("every replica pauses").count();

    complains(&rig, "limited failing since").await.says("set aside");
    eventually("the lane has its whole rate back", async || {
        rig.api().get("/v1/status").await.expect(200)["lanes"][0]["rate"] == 100.0
    })
    .await;
    let (since, pauses_before) = (jiff::Timestamp::now(), pauses());
    let probes = || -> Calls {
        source.requests().iter().filter(|call| call.at > since && call.query.contains("limited")).collect()
    };
    eventually("it is probed again and again", async || probes().count() >= 3).await;
    crate::holes::whole_since(&rig, "acme#good", start).await;
    assert_eq!(pauses(), pauses_before);
    assert_eq!(rig.api().get("/v1/status").await.expect(200)["lanes"][0]["rate"], 100.0);
    // Each replica may probe once when a wait is over.
    assert!(probes().busiest(SECOND * 3) <= 2, "{:?}", probes());

    source.heal();
    crate::holes::whole_since(&rig, "acme#limited", start).await;
    is_green(&rig).await;
}

#[tokio::test]
async fn an_outage_on_a_quiet_lane_makes_no_dead_letter() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.unset(&format!("tenants.acme.series.{SERIES}"));
    rig.set("tenants.acme.upstreams.ai.max_attempts", 2);
    add_series(&rig, "hourly", &format!("slot = '1h', settle = '0s', start = '{}'", seconds_ago(2 * 3600)));
    rig.source("acme").fail(Failure::status(503));
    let _fleet = rig.start_fleet().await;

    complains(&rig, "everything failing since").await.says("503");
    let calls = rig.source("acme").request_count();
    eventually("it has had more calls than it has attempts", async || {
        rig.source("acme").request_count() > calls + 4
    })
    .await;

    rig.source("acme").heal();
    eventually("the slot is stored", async || rig.store.count("acme#hourly").await >= 1).await;
    assert_eq!(rig.dead_letters(0).await, Vec::<Value>::new());
    is_green(&rig).await;
}
