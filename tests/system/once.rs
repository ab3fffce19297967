//! The first write wins: duplicates and other collectors never change a stored slot. Only `overwrite` does.

use crate::harness::*;

/// Runs a worker until it has done so many jobs, and asserts that it acknowledged them and left none.
///
/// The broker does not count the jobs that a worker holds, so only an empty queue with no worker proves that.
async fn work_off(rig: &Rig, amqp: &Amqp, tenant: &str, jobs: usize) {
    let (queue, mut worker) = (slot_queue(tenant), rig.start(Program::SlotWorker).await);
    let done = || worker.log_lines().iter().filter(|line| line["outcome"] == "done").count();
    eventually("the jobs are done", async || done() >= jobs).await;
    assert!(worker.terminate().await.success());
    eventually("the worker is gone", async || amqp.consumers(&queue).await == 0).await;
    assert_eq!((amqp.depth("delay.1s").await, amqp.depth(&queue).await), (0, 0));
}

fn answer_777(rig: &Rig) {
    rig.source("acme").fail(Failure::reply(Reply::Body(r#"{"count": 777}"#.into())));
}

#[tokio::test]
async fn the_same_jobs_three_times_change_nothing() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let amqp = rig.amqp().await;
    amqp.publish_slots("acme", slots(12)).await;
    work_off(&rig, &amqp, "acme", 12).await;
    let first = rig.stored("acme", 12).await;
    assert_true_counts(&first);

    // A second write would show twice over: in the count, and in the correlation ID that each job is given.
    answer_777(&rig);
    amqp.publish_slots("acme", slots(12).chain(slots(12))).await;
    work_off(&rig, &amqp, "acme", 24).await;

    assert_eq!(rig.points("acme").await, first);
    assert_eq!(rig.store.scan(METRICS_TABLE).await.len(), 12);
    assert_eq!(amqp.depth("dead").await, 0);
}

#[tokio::test]
async fn an_item_of_another_collector_is_left_alone() {
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.store.put_point(&metric_name("acme"), slot(1), "12345").await;
    let amqp = rig.amqp().await;
    amqp.publish_slots("acme", slots(3)).await;
    work_off(&rig, &amqp, "acme", 3).await;

    let mut points = rig.stored("acme", 3).await;
    assert_eq!(points.remove(1), Point { slot: slot(1), count: "12345".into(), correlation_id: None });
    assert_true_counts(&points);
    assert_eq!(amqp.depth("dead").await, 0);
}

#[tokio::test]
async fn publishing_a_range_fetches_only_its_holes_unless_told_to_overwrite() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let _fleet = rig.start_fleet().await;
    rig.store.put_point(&metric_name("acme"), slot(1), "12345").await;
    answer_777(&rig);
    let counts = async || rig.points("acme").await.into_iter().map(|point| point.count).collect::<Vec<_>>();
    let publish = format!("publish slots --tenant acme --from {} --to {}", slot(0), slot(3));

    rig.cli(&publish).await.success();
    rig.stored("acme", 3).await;
    assert_eq!(counts().await, ["777", "12345", "777"]);
    assert_eq!(rig.source("acme").request_count(), 2);

    rig.source("acme").heal();
    rig.cli(&format!("{publish} --overwrite")).await.success();
    eventually("all three are overwritten", async || counts().await == ["54", "59", "64"]).await;
}
