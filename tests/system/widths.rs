//! A metric name holds slots of one width, whichever way a job comes and whoever has the name.

use jiff::Timestamp;
use serde_json::json;

use crate::harness::*;

const ADVICE: &str = "stored in 5s slots, so a slot of 60s needs a new metric_name";

fn set_slot(rig: &Rig, tenant: &str, width: &str) {
    rig.set(&format!("tenants.{tenant}.series.{SERIES}.slot"), width);
}

fn backfill(tenant: &str) -> String {
    format!("publish slots --tenant {tenant} --from {} --to {}", slot(12), slot(36))
}

#[tokio::test]
async fn a_series_that_was_only_backfilled_refuses_another_width_on_every_path() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let (amqp, tap) = (rig.amqp().await, StoreTap::on(&rig).await);
    let mut worker = rig.start(Program::SlotWorker).await;
    amqp.publish_slots("acme", [slot(0)]).await;
    rig.stored("acme", 1).await;
    tap.take();
    amqp.publish_slots("acme", [slot(1), slot(2)]).await;
    let stored = rig.stored("acme", 3).await;
    let about_the_metric = tap.take().into_iter().filter(|call| call.request.contains(&metric_name("acme")));
    assert_eq!(about_the_metric.count(), 2, "a routine slot costs its write and nothing more");
    worker.terminate().await;

    set_slot(&rig, "acme", "60s");
    let fleet = rig.start_fleet().await;
    fleet.scheduler.logs(ADVICE).await;
    rig.write("jobs.jsonl", slot_job("acme", slot(12)).to_string());
    for command in [backfill("acme"), "publish file jobs.jsonl".into()] {
        for flags in ["", "--dry-run", "--direct"] {
            rig.cli(&format!("{command} {flags}")).await.exits(1).says(ADVICE);
        }
    }
    rig.cli(&format!("{} --overwrite", backfill("acme"))).await.exits(1).says(ADVICE);
    rig.cli(&format!("gaps --tenant acme --from {} --to {} --repair", slot(12), slot(36)))
        .await
        .exits(1)
        .says(ADVICE);

    let (mut with_width, mut overwriting) = (slot_job("acme", slot(24)), slot_job("acme", slot(0)));
    (with_width["width"], overwriting["overwrite"]) = (60.into(), true.into());
    for job in [slot_job("acme", slot(12)), with_width, overwriting] {
        amqp.publish_json(&slot_queue("acme"), &job).await;
    }
    for letter in rig.dead_letters(3).await {
        assert_eq!(letter["reason"], "width_mismatch");
        assert!(letter["detail"].as_str().unwrap().contains(ADVICE), "{letter}");
    }
    rig.cli("dead replay --all").await.exits(1).says(ADVICE);
    assert_eq!((rig.points("acme").await, rig.source("acme").request_count()), (stored, 3));
    rig.cli("check").await.exits(1).says(ADVICE);
}

#[tokio::test]
async fn jobs_from_before_an_edit_do_not_wait_and_a_series_with_no_values_may_change() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.cli(&format!("{} --direct", backfill("acme"))).await.success();
    set_slot(&rig, "acme", "60s");
    let fleet = rig.start_fleet().await;

    assert!(rig.dead_letters(24).await.iter().all(|letter| letter["reason"] == "width_mismatch"));
    assert!(fleet.worker.log_lines().iter().all(|line| line["outcome"] != "wait"));
    rig.cli("dead replay --all").await.exits(1).says("it is for a 5s slot, but the series has 60s");
    rig.cli(&format!("{} --overwrite", backfill("acme"))).await.success();
    rig.stored("acme", 2).await;

    // A job from after the worker's config may be of an edit that has yet to reach it.
    let mut job = slot_job("acme", slot(0));
    job["width"] = 30.into();
    let properties = with_header("x-published-at", &Timestamp::now().to_string());
    rig.amqp().await.publish(&slot_queue("acme"), job.to_string(), properties).await;
    fleet.worker.logs("waiting: the job is for a 30s slot").await;
}

#[tokio::test]
async fn the_width_of_released_data_follows_its_name_until_the_values_are_purged() {
    let rig = Rig::with_tenants(&["acme", "globex"]).await;
    let metric = metric_name("acme");
    // What release 0.1.0 left: values, a schedule and an inventory, and no pin.
    rig.store.put_point(&metric, slot(0), "54").await;
    let progress = json!({"width": {"N": "5"}, "start": {"S": slot(0)}, "next": {"S": slot(1)}, "audited": {"S": slot(1)}});
    for item in [
        json!({"pk": {"S": "tenant#acme"}, "sk": {"S": "schedule"}, "v": {"N": "1"}, "series": {"M": {&metric: {"M": progress}}}}),
        json!({"pk": {"S": "inventories"}, "sk": {"S": "acme"}, "v": {"N": "1"}, "lanes": {"SS": ["slots.ai"]}, "metrics": {"SS": [metric]}}),
    ] {
        rig.store.call("PutItem", json!({"TableName": STATE_TABLE, "Item": item})).await;
    }
    let dry_run = async |tenant| rig.cli(&format!("{} --direct --dry-run", backfill(tenant))).await;
    let purge = async |flags| {
        let _api = rig.start(Program::Api).await;
        rig.cli(&format!("tenant purge acme {flags}")).await.success();
    };
    let name = format!("tenants.globex.series.{SERIES}.metric_name");

    dry_run("acme").await.success();
    set_slot(&rig, "acme", "60s");
    dry_run("acme").await.exits(1).says(ADVICE);

    rig.unset("tenants.acme");
    rig.set(&name, &*metric);
    set_slot(&rig, "globex", "60s");
    dry_run("globex").await.exits(1).says(ADVICE);
    purge("").await;
    dry_run("globex").await.exits(1).says(ADVICE);

    rig.unset(&name);
    purge("--data").await;
    rig.set(&name, &*metric);
    let _worker = rig.start(Program::SlotWorker).await;
    rig.cli(&format!("{} --direct", backfill("globex"))).await.success();
    rig.stored("acme", 2).await;
}
