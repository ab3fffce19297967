//! What an operator does when something has gone wrong: replay, trace, cancel, and publish without the API.

use futures::StreamExt;
use lapin::options::BasicNackOptions;
use serde_json::{Value, json};

use crate::harness::*;

fn column<'a>(rows: &'a [Value], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str().unwrap()).collect()
}

async fn story(rig: &Rig, id: &str, last: &str) -> Vec<Value> {
    let rows = async || rig.cli(&format!("trace {id} --json")).await.rows();
    eventually("the timeline is complete", async || {
        Some(rows().await).filter(|rows| column(rows, "event").last() == Some(&last))
    })
    .await
}

#[tokio::test]
async fn a_replay_stores_the_slot_under_its_first_id_and_trace_tells_the_whole_story() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.upstreams.ai.max_attempts", 2);
    rig.source("acme").fail(Failure::reply(Reply::Html));
    let _fleet = rig.start_fleet().await;
    let queued = rig
        .cli(&format!("publish slots --tenant acme --from {} --to {} --json", slot(0), slot(1)))
        .await
        .success();
    let id =
        serde_json::from_str::<Value>(&queued.stdout).unwrap()["correlation_id"].as_str().unwrap().to_owned();

    let letter = rig.dead_letters(1).await.remove(0);
    assert_eq!((&letter["correlation_id"], &letter["attempts"]), (&json!(id), &json!(2)));
    rig.cli(&format!("dead show {}", letter["id"].as_str().unwrap()))
        .await
        .success()
        .says("collect_slot")
        .says("not JSON");
    rig.cli("dead replay").await.exits(2).says("--all");
    rig.cli("dead replay --all --dry-run").await.success().says("Would replay 1 dead letter");

    rig.source("acme").heal();
    rig.cli(&format!("dead replay --correlation-id {id}")).await.success().says("Correlation ID");
    let points = rig.stored("acme", 1).await;
    assert_true_counts(&points);
    assert_eq!(points[0].correlation_id.as_deref(), Some(id.as_str()));
    assert_eq!(
        column(&story(&rig, &id, "done").await, "event"),
        ["request", "retry", "dead", "replay", "done"]
    );
    assert_eq!(rig.dead_letters(0).await.len(), 0);
    rig.cli("trace no-such-id").await.exits(1);
}

#[tokio::test]
async fn a_routine_slot_costs_no_journal_entry_and_can_still_be_traced() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.go_live("acme", open_slot() - SLOT_WIDTH * 2);
    let _fleet = rig.start_fleet().await;
    let point = rig.stored("acme", 1).await.remove(0);
    let id = point.correlation_id.unwrap();
    assert!(
        column(&story(&rig, &id, "published").await, "subject")
            .contains(&format!("{SERIES}@{}", point.slot).as_str())
    );
    assert!(rig.store.scan(STATE_TABLE).await.iter().all(|item| item["pk"]["S"] != format!("journal#{id}")));
}

#[tokio::test]
async fn filters_and_tokens_reach_only_the_letters_that_they_name() {
    let rig = Rig::with_tenants(&["acme", "globex"]).await;
    rig.add_token("acme-operator", "operator", Some("acme"));
    let (_fleet, amqp) = (rig.start_fleet().await, rig.amqp().await);
    for tenant in ["acme", "globex"] {
        rig.source(tenant).fail(Failure::status(404));
        amqp.publish(
            &slot_queue(tenant),
            slot_job(tenant, slot(0)).to_string(),
            with_header("x-correlation-id", tenant),
        )
        .await;
        amqp.publish(&slot_queue(tenant), "garbage", Default::default()).await;
    }
    let all = rig.dead_letters(4).await;
    let theirs = all.iter().find(|row| row["tenant"] == "globex").unwrap()["id"].as_str().unwrap();
    for (filter, count) in [
        ("--tenant acme", 2),
        ("--reason undecodable", 2),
        (&format!("--tenant globex --series {SERIES}"), 1),
        ("--correlation-id acme", 1),
        ("--since -1h --until now", 4),
        ("--until -1h", 0),
        (theirs, 1),
    ] {
        assert_eq!(
            rig.cli(&format!("dead list --json {filter}")).await.success().rows().len(),
            count,
            "{filter}"
        );
    }

    let acme = rig.api().with_token("acme-operator");
    acme.get(&format!("/v1/dead/{theirs}")).await.expect(404);
    acme.get("/v1/dead?tenant=globex").await.expect(403);
    acme.post("/v1/dead/replay", &json!({"filter": {"ids": [theirs]}})).await.expect(404);
    acme.post("/v1/tenants/globex/pause", &json!({})).await.expect(403);
    acme.post("/v1/jobs", &slot_job("globex", slot(0))).await.expect(403);
    story(&rig, "globex", "dead").await;
    assert_eq!(acme.get("/v1/trace/globex").await.expect(200)["entries"], json!([]));
    assert_eq!(acme.post("/v1/dead/discard", &json!({"all": true})).await.expect(200)["count"], 2);
    assert_eq!(column(&rig.dead_letters(2).await, "tenant"), ["globex", "globex"]);
}

#[tokio::test]
async fn a_job_that_the_broker_gives_up_on_is_listed_and_can_be_replayed() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let (_scheduler, _api, amqp) =
        tokio::join!(rig.start(Program::Scheduler), rig.start(Program::Api), rig.amqp());
    amqp.publish(
        &slot_queue("acme"),
        slot_job("acme", slot(0)).to_string(),
        with_header("x-correlation-id", "unlucky"),
    )
    .await;

    // Consumers that go down holding it: some hand it back, and some lose their connection.
    let queue = format!("{}.{}", rig.prefix, slot_queue("acme"));
    let crashes = async {
        for _ in 0..20 {
            let doomed = rig.amqp().await;
            let mut deliveries = doomed
                .channel
                .basic_consume(queue.as_str().into(), "".into(), Default::default(), Default::default())
                .await
                .unwrap();
            for _ in 0..4 {
                let delivery = deliveries.next().await.unwrap().unwrap();
                delivery.nack(BasicNackOptions { requeue: true, ..Default::default() }).await.unwrap();
            }
            deliveries.next().await;
        }
    };
    let letters = tokio::select! {
        () = crashes => panic!("a hundred deliveries did not reach the limit"),
        letters = rig.dead_letters(1) => letters,
    };
    assert_eq!(
        (column(&letters, "reason"), column(&letters, "tenant")),
        (vec!["delivery_limit"], vec!["acme"])
    );

    let _worker = rig.start(Program::SlotWorker).await;
    rig.cli("dead replay --reason delivery_limit").await.success();
    assert_eq!(rig.stored("acme", 1).await[0].correlation_id.as_deref(), Some("unlucky"));
}

#[tokio::test]
async fn a_pause_holds_a_new_replica_and_cancel_drops_only_the_waiting_backfill() {
    let rig = Rig::with_tenants(&["acme", "globex"]).await;
    rig.set("tenants.acme.upstreams.ai.rate", "10/s");
    let (_api, amqp) = tokio::join!(rig.start(Program::Api), rig.amqp());
    rig.cli("pause --tenant acme --lane rooms").await.exits(2).says("it has slots.ai");
    rig.cli("pause --tenant acme --lane slots.ai").await.success();
    let publish = format!("publish slots --tenant acme --from {} --to {}", slot(10), slot(310));
    rig.cli(&format!("{publish} --dry-run")).await.success().says("300 calls, about 30 seconds");
    rig.cli(&publish).await.success();

    let _worker = rig.start(Program::SlotWorker).await;
    for tenant in ["acme", "globex"] {
        amqp.publish_slots(tenant, slots(2)).await;
    }
    rig.stored("globex", 2).await;
    let lane = rig.cli("status --json --tenant acme").await.rows().remove(0);
    assert_eq!(
        (&lane["state"], &lane["depth"], &lane["backfill_depth"]),
        (&json!("paused"), &json!(2), &json!(50))
    );
    assert_eq!(rig.source("acme").request_count(), 0);

    rig.cli("cancel --tenant acme").await.success().says("Dropped 300");
    rig.cli("resume --tenant acme").await.success();
    rig.cli(&format!("publish slots --tenant acme --from {} --to {}", slot(2), slot(3))).await.success();
    assert_eq!(
        rig.stored("acme", 3).await.iter().map(|point| point.slot).collect::<Vec<_>>(),
        slots(3).collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn jobs_can_be_published_with_the_api_down_and_even_the_store() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let direct = format!("publish --direct --config {}", rig.config_path().display());
    rig.write("jobs.jsonl", slot_job("acme", slot(0)).to_string());
    rig.cli(&format!("{direct} file jobs.jsonl")).await.success().says("Queued 1 job");
    rig.store.kill();
    rig.cli(&format!("{direct} slots --tenant acme --from {} --to {}", slot(1), slot(4)))
        .await
        .success()
        .says("Queued 3 slots");
    rig.store.start().await;

    let _worker = rig.start(Program::SlotWorker).await;
    assert_true_counts(&rig.stored("acme", 4).await);
}

#[tokio::test]
async fn nothing_counts_as_published_during_a_memory_alarm_and_consumers_drain_on() {
    let broker = Broker::running(&[]).await;
    let (rig, start) = (Rig::on(&broker).await, crate::holes::seconds_ago(0));
    rig.add_tenant("acme");
    rig.add_tenant("globex");
    crate::holes::make_busy(&rig, start);
    // The audit is kept out of it, so that the scheduler's own record of what it has published must bring every slot in.
    rig.set("scheduler.audit_every", "1000h");
    rig.setup().await;
    let (scheduler, amqp) = tokio::join!(rig.start(Program::Scheduler), rig.amqp());
    amqp.publish_slots("globex", slots(20)).await;

    broker.ctl(&["set_vm_memory_high_watermark", "0"]).await;
    scheduler.logs("cannot publish to slots.").await;
    let _worker = rig.start(Program::SlotWorker).await;
    rig.stored("globex", 20).await;

    broker.ctl(&["set_vm_memory_high_watermark", "0.6"]).await;
    crate::holes::whole_since(&rig, &metric_name("acme"), start).await;
}
