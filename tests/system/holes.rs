//! Whatever is lost on the way, every slot is stored in the end, or listed with the reason why not.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use crate::harness::*;

const ACTIVE: &str = "this is now the active scheduler";

/// A tenant with one-second slots from `start` on, and an audit that runs often.
async fn busy_rig(start: Timestamp) -> Rig {
    let rig = Rig::with_tenants(&["acme"]).await;
    make_busy(&rig, start);
    rig
}

pub fn make_busy(rig: &Rig, start: Timestamp) {
    rig.configure(&format!(
        "scheduler.audit_every = '2s'
         [tenants.acme]
         upstreams.ai.timeout = '5s'
         series.{SERIES} = {{ slot = '1s', settle = '1s', start = '{start}' }}"
    ));
}

pub fn seconds_ago(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() - seconds).unwrap()
}

/// Waits until every one-second slot from `start` to the present is stored.
pub async fn whole_since(rig: &Rig, metric: &str, start: Timestamp) {
    let seconds = start.as_second()..Timestamp::now().as_second();
    eventually(&format!("{metric} has no holes"), async || {
        let stored: BTreeSet<_> =
            rig.store.points(metric).await.iter().map(|point| point.slot.as_second()).collect();
        let holes: Vec<_> = seconds.clone().filter(|second| !stored.contains(second)).collect();
        if holes.is_empty() { Ok(()) } else { Err(holes) }
    })
    .await;
}

/// The slots that the upstream was asked for more than once.
fn fetched_twice(rig: &Rig) -> BTreeSet<Timestamp> {
    let mut seen = BTreeSet::new();
    rig.source("acme")
        .requests()
        .iter()
        .filter_map(Request::slot)
        .filter(|slot| !seen.insert(*slot))
        .collect()
}

#[tokio::test]
async fn a_standby_takes_over_from_a_killed_scheduler_and_a_frozen_one_steps_down() {
    let start = seconds_ago(0);
    let rig = busy_rig(start).await;
    let (_worker, mut first) = tokio::join!(rig.start(Program::SlotWorker), rig.start(Program::Scheduler));
    first.logs(ACTIVE).await;
    let mut second = rig.start(Program::Scheduler).await;
    rig.stored("acme", 3).await;
    assert!(!second.log().contains(ACTIVE));

    first.kill();
    let killed = Timestamp::now();
    second.logs(ACTIVE).await;
    let line = second.log_lines().into_iter().find(|line| line["message"] == ACTIVE).unwrap();
    let took = killed.duration_until(line["timestamp"].as_str().unwrap().parse().unwrap());
    println!("the standby took over after {took:#}");
    assert!(took.as_secs() < 15);
    whole_since(&rig, &metric_name("acme"), start).await;

    let third = rig.start(Program::Scheduler).await;
    second.signal("STOP");
    third.logs(ACTIVE).await;
    whole_since(&rig, &metric_name("acme"), start).await;
    let before_waking = fetched_twice(&rig);
    second.signal("CONT");
    second.logs("standing by").await;
    whole_since(&rig, &metric_name("acme"), start).await;
    assert_eq!(before_waking, BTreeSet::new());
    assert_eq!(fetched_twice(&rig), BTreeSet::new());
}

#[tokio::test]
async fn downtime_a_purged_queue_and_deleted_items_all_heal_without_refetching_the_rest() {
    let start = seconds_ago(40);
    let (rig, metric) = (busy_rig(start).await, metric_name("acme"));
    let (amqp, queue) = (rig.amqp().await, slot_queue("acme"));
    let (mut scheduler, mut worker) =
        tokio::join!(rig.start(Program::Scheduler), rig.start(Program::SlotWorker));
    whole_since(&rig, &metric, start).await;

    worker.terminate().await;
    eventually("jobs are queued", async || amqp.depth(&queue).await >= 3).await;
    scheduler.terminate().await;
    assert!(amqp.purge(&queue).await >= 3);
    let deleted = BTreeSet::from([7, 8, 20].map(|offset| start + Duration::from_secs(offset)));
    for slot in &deleted {
        rig.store.delete_point(&metric, *slot).await;
    }
    // Long enough that the first missed slots are no longer live.
    until(Timestamp::now() + Duration::from_secs(17)).await;

    let (scheduler, _worker) = tokio::join!(rig.start(Program::Scheduler), rig.start(Program::SlotWorker));
    whole_since(&rig, &metric, start).await;
    assert_eq!(fetched_twice(&rig), deleted);
    assert!(scheduler.log().contains("catching up on") && scheduler.log().contains("lost slots"));
}

#[tokio::test]
async fn a_deep_or_paused_lane_gets_no_more_jobs_and_the_audit_does_not_multiply_them() {
    let start = seconds_ago(120);
    let rig = busy_rig(start).await;
    rig.set("scheduler.max_depth", 20);
    let (_scheduler, _api) = tokio::join!(rig.start(Program::Scheduler), rig.start(Program::Api));
    let (amqp, live, backfill) = (rig.amqp().await, slot_queue("acme"), slot_queue("acme") + ".backfill");
    let depths = async || (amqp.depth(&live).await, amqp.depth(&backfill).await);
    eventually("both queues are full", async || matches!(depths().await, (20.., 20..))).await;
    // Several ticks and audit rounds go by with no worker. A marker is all that they may add.
    let full = depths().await;
    until(Timestamp::now() + Duration::from_secs(6)).await;
    let later = depths().await;
    assert!(later.0 <= full.0 + 1 && later.1 <= 21, "{full:?} grew to {later:?}");

    let _worker = rig.start(Program::SlotWorker).await;
    whole_since(&rig, &metric_name("acme"), start).await;

    rig.cli("pause --tenant acme").await.success();
    eventually("the worker lets go", async || amqp.consumers(&live).await == 0).await;
    // A queue that was keeping up is taken on trust for up to four more ticks.
    until(Timestamp::now() + Duration::from_secs(6)).await;
    let (paused, calls) = (depths().await, rig.source("acme").request_count());
    until(Timestamp::now() + Duration::from_secs(5)).await;
    assert_eq!((depths().await, rig.source("acme").request_count()), (paused, calls));

    rig.cli("resume --tenant acme").await.success();
    whole_since(&rig, &metric_name("acme"), start).await;
    assert_eq!(fetched_twice(&rig), BTreeSet::new());
}

#[tokio::test]
async fn each_hole_is_listed_with_its_state_and_repaired_on_request() {
    let (start, rig) = (seconds_ago(1000), Rig::with_tenants(&["acme"]).await);
    make_busy(&rig, start);
    rig.set(&format!("tenants.acme.series.{SERIES}.catch_up"), "60s");
    let (rejected, end) = (seconds_ago(10), seconds_ago(5));
    rig.source("acme").fail(Failure::status(400).matching(format!("from={rejected}")));
    let fleet = rig.start_fleet().await;
    let states = async |from: Timestamp, to: Timestamp| {
        let output = rig.cli(&format!("gaps --tenant acme --from {from} --to {to} --json")).await;
        let gap = |row: &Value| (row["state"].as_str().unwrap().to_owned(), row["slots"].as_u64().unwrap());
        (output.code.unwrap(), output.rows().iter().map(gap).collect::<Vec<_>>())
    };
    let hole = |state: &str, slots| (state.to_owned(), slots);

    rig.dead_letters(1).await;
    let near = rejected - Duration::from_secs(5);
    eventually("only the dead slot is absent", async || {
        states(near, end).await == (1, vec![hole("dead", 1)])
    })
    .await;
    let (before, after) = (start - Duration::from_secs(3), start + Duration::from_secs(10));
    assert_eq!(states(before, after).await, (1, vec![hole("missing", 3), hole("abandoned", 10)]));
    fleet.scheduler.logs("older than catch_up").await;

    rig.cli("dead discard --reason rejected").await.success().says("Discarded 1 dead letter");
    assert_eq!(states(near, end).await, (1, vec![hole("abandoned", 1)]));
    assert_eq!(
        rig.source("acme").requests().iter().filter(|request| request.slot() == Some(rejected)).count(),
        1
    );

    rig.source("acme").heal();
    rig.cli("pause --tenant acme").await.success();
    eventually("the worker lets go", async || {
        rig.amqp().await.consumers("acme.slots.ai.backfill").await == 0
    })
    .await;
    rig.cli(&format!("gaps --tenant acme --from {before} --to {after} --repair"))
        .await
        .success()
        .says("Queued 13 slots");
    rig.cli(&format!("gaps --tenant acme --from {near} --to {end} --repair"))
        .await
        .success()
        .says("Queued 1 slot");
    assert_eq!(states(before, after).await, (1, vec![hole("pending", 13)]));
    rig.cli("resume --tenant acme").await.success();
    eventually("both are whole", async || {
        states(before, after).await == (0, vec![]) && states(near, end).await.0 == 0
    })
    .await;
}

#[tokio::test]
async fn a_dead_slot_gets_another_chance_only_if_its_cause_may_pass() {
    let rig = Rig::with_tenants(&["acme"]).await;
    // Dead letters rest for sixty audit intervals.
    rig.configure("scheduler.audit_every = '100ms'\ntenants.acme.upstreams.ai.max_attempts = 1");
    let (_fleet, amqp) = (rig.start_fleet().await, rig.amqp().await);
    let (rejected, failed) = (open_slot() - SLOT_WIDTH * 20, open_slot() - SLOT_WIDTH * 10);
    for (count, (slot, status)) in [(rejected, 404), (failed, 502)].into_iter().enumerate() {
        rig.source("acme").fail(Failure::status(status).times(1));
        amqp.publish_slots("acme", [slot]).await;
        eventually("it is called", async || rig.source("acme").request_count() > count as u64).await;
    }
    assert_eq!(rig.stored("acme", 1).await[0].slot, failed);
    let left = eventually("one letter is left", async || {
        Some(rig.dead_letters(1).await).filter(|rows| rows.len() == 1)
    })
    .await;
    assert_eq!(left[0]["reason"], "rejected");
    // The call in between, for the newest slot, showed that the 502 was no outage.
    let asked: Vec<_> = rig.source("acme").requests().iter().filter_map(Request::slot).collect();
    assert!(
        matches!(asked[..], [a, b, control, c] if [a, b, c] == [rejected, failed, failed] && control > failed)
    );
}
