//! Bad jobs and bad replies end in `dead list` with a reason. The worker lives, and stores nothing false.

use std::collections::BTreeMap;

use lapin::BasicProperties;
use serde_json::{Value, json};

use crate::harness::*;

/// Waits for the dead letters, whose correlation IDs name their cases, and checks each one's reason.
async fn assert_dead(rig: &Rig, expected: BTreeMap<&str, &str>) {
    let rows = rig.dead_letters(expected.len()).await;
    let text = |row: &Value, field: &str| {
        row[field].as_str().unwrap_or_else(|| panic!("no {field} in {row}")).to_owned()
    };
    let reasons: BTreeMap<_, _> =
        rows.iter().map(|row| (text(row, "correlation_id"), text(row, "reason"))).collect();
    assert_eq!(json!(reasons), json!(expected));
    assert_eq!(rows.len(), expected.len());
    assert!(rows.iter().all(|row| row["tenant"] == "acme" && !text(row, "id").is_empty()), "{rows:#?}");
}

async fn assert_unharmed(rig: &Rig, worker: &mut Process) {
    rig.amqp().await.publish_slots("acme", [slot(100)]).await;
    assert_true_counts(&rig.stored("acme", 1).await);
    assert_eq!(rig.store.scan(METRICS_TABLE).await.len(), 1, "something other than the good job was stored");
    assert!(worker.is_running());
}

#[tokio::test]
async fn bad_jobs_die_with_a_reason_and_harm_nothing() {
    let rig = Rig::with_tenants(&["acme", "globex"]).await;
    let mut fleet = rig.start_fleet().await;
    let job_with = |field: &str, value: Value| {
        let mut job = slot_job("acme", slot(0));
        job[field] = value;
        job.to_string().into_bytes()
    };
    let cases = [
        ("empty", vec![], "undecodable"),
        ("garbage", b"\xff\xfe\x00 not a job".to_vec(), "undecodable"),
        (
            "cut-off",
            rmp_serde::to_vec_named(&slot_job("acme", slot(0))).unwrap()[..30].to_vec(),
            "undecodable",
        ),
        ("nested-json", "[".repeat(60_000).into(), "undecodable"),
        ("nested-msgpack", [b"\x81\xa1x".as_slice(), &[0x91; 60_000]].concat(), "undecodable"),
        ("claims-4-gib", b"\x81\xa1x\xdd\xff\xff\xff\xff".to_vec(), "undecodable"),
        ("bad-time", job_with("slot", "yesterday-ish".into()), "undecodable"),
        ("just-too-large", job_with("padding", "x".repeat(64 * 1024).into()), "too_large"),
        ("larger-than-an-item", job_with("padding", "x".repeat(1024 * 1024).into()), "too_large"),
        ("type", job_with("type", "water_plants".into()), "unknown_type"),
        ("version", job_with("v", 2.into()), "unknown_version"),
        ("series", job_with("series", "nonesuch".into()), "unknown_series"),
        ("tenant", job_with("tenant", "globex".into()), "tenant_mismatch"),
    ];
    let messages = cases.iter().map(|(id, body, _)| (body.clone(), with_header("x-correlation-id", id)));
    rig.amqp().await.publish_all(&slot_queue("acme"), messages).await;

    assert_dead(&rig, cases.iter().map(|(id, _, reason)| (*id, *reason)).collect()).await;
    assert_eq!(rig.source("acme").request_count() + rig.source("globex").request_count(), 0);
    let lines = fleet.worker.log_lines();
    for (id, ..) in &cases {
        assert!(lines.iter().any(|line| line["correlation_id"] == *id), "{id} died unlogged");
    }
    assert_unharmed(&rig, &mut fleet.worker).await;
}

#[tokio::test]
async fn bad_replies_die_with_a_reason_and_store_nothing() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.upstreams.ai.max_attempts", 1);
    let mut fleet = rig.start_fleet().await;
    let body = |text: &str| Reply::Body(text.into());
    let cases = [
        ("html", Reply::Html, "unreadable_reply"),
        ("endless", Reply::Endless, "unreadable_reply"),
        ("no-value", Reply::NoValue, "unreadable_reply"),
        ("empty", body(""), "unreadable_reply"),
        ("cut-off", body(r#"{"count": 5"#), "unreadable_reply"),
        ("null", body(r#"{"count": null}"#), "unreadable_reply"),
        ("nan", body(r#"{"count": "NaN"}"#), "unreadable_reply"),
        ("beyond-dynamodb", body(r#"{"count": 1e200}"#), "unreadable_reply"),
        ("not-found", Reply::Status(404), "rejected"),
    ];
    let amqp = rig.amqp().await;
    for (slot, (id, reply, _)) in slots(100).zip(&cases) {
        rig.source("acme").fail(Failure::reply(reply.clone()).matching(format!("from={slot}")));
        let properties = BasicProperties::default().with_correlation_id((*id).into());
        amqp.publish(&slot_queue("acme"), slot_job("acme", slot).to_string(), properties).await;
    }

    assert_dead(&rig, cases.iter().map(|(id, _, reason)| (*id, *reason)).collect()).await;
    assert_unharmed(&rig, &mut fleet.worker).await;
}

#[tokio::test]
async fn a_failing_slot_is_tried_max_attempts_times_and_no_more() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.upstreams.ai.max_attempts", 2);
    rig.source("acme").fail(Failure::status(500).matching(format!("from={}", slot(0))));
    let mut fleet = rig.start_fleet().await;

    let job = slot_job("acme", slot(0)).to_string();
    rig.amqp().await.publish(&slot_queue("acme"), job, with_header("x-correlation-id", "doomed")).await;

    assert_dead(&rig, [("doomed", "upstream_error")].into()).await;
    // The third call, for another slot, is what shows that this is no outage.
    let is_doomed =
        Vec::from_iter(rig.source("acme").requests().iter().map(|call| call.slot() == Some(slot(0))));
    assert_eq!(is_doomed, [true, true, false]);
    assert_unharmed(&rig, &mut fleet.worker).await;
}
