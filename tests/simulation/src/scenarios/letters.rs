//! A slot that has failed stays failed, with its reason, whatever becomes of its letter. That costs `status` nothing.

use futures::{StreamExt, stream};
use paceline_simulator::metrics::Failure;
use paceline_store::dead_letters::DeadLetter;
use serde_json::{Value, json};

use super::{ranges::*, *};

/// Starts a live series whose first slot is refused once. Returns when that is a dead letter.
async fn with_a_dead_slot(world: &'static World) -> (Source, Times, [Replica; 3]) {
    let since = seconds_ago(world, 0);
    let (source, slot) = (add_paced_acme(world, since, "10/s"), since..since + WIDTH);
    source.fail(Failure::status(400).matching(format!("from={since}")).times(1));
    let fleet = fleet(world).await;
    // By then the scheduler has looked into the hole, and found that it has failed.
    pass(60).await;
    assert_eq!(gaps(world, &slot).await, ["1 dead: rejected"]);
    (source, slot, fleet)
}

async fn no_letter_is_left(world: &'static World, seconds: u64) {
    within(seconds, "the letter has gone", async || world.dead_letters().await, Vec::is_empty).await;
    assert_eq!(world.get("/v1/status").await["dead_letters"], 0);
}

async fn stays_failed_until_asked_for(
    world: &'static World,
    (source, slot, old): (Source, Times, [Replica; 3]),
) {
    pass(30).await;
    restart(world, &old).await;
    pass(40).await;
    assert_eq!(gaps(world, &slot).await, ["1 abandoned: rejected"]);
    assert_eq!(fetched_twice(&source), BTreeSet::new());
    ask(world, &slot).await;
    whole(world, &slot, 5).await;
}

pub async fn a_discarded_letters_slot_stays_failed_with_its_reason(world: &'static World) {
    let dead = with_a_dead_slot(world).await;
    assert_eq!(world.post("/v1/dead/discard", json!({"all": true})).await["count"], 1);
    no_letter_is_left(world, 1).await;
    stays_failed_until_asked_for(world, dead).await;
}

pub async fn an_expired_letters_slot_stays_failed_with_its_reason(world: &'static World) {
    world.configure("scheduler.keep_dead_letters = '70s'");
    let dead = with_a_dead_slot(world).await;
    no_letter_is_left(world, 100).await;
    stays_failed_until_asked_for(world, dead).await;
}

pub async fn a_slot_that_is_fetched_later_loses_its_letter(world: &'static World) {
    let (_, slot, _) = with_a_dead_slot(world).await;
    ask(world, &slot).await;
    no_letter_is_left(world, 2).await;
}

pub async fn a_slot_that_another_collector_stores_loses_its_letter(world: &'static World) {
    let (_, slot, _) = with_a_dead_slot(world).await;
    world.database.put_point(METRIC, slot.start, "1");
    no_letter_is_left(world, 60).await;
}

pub async fn a_lost_replay_is_repaired(world: &'static World) {
    let (_, slot, [_, worker, _]) = with_a_dead_slot(world).await;
    worker.terminate().await;
    assert_eq!(world.post("/v1/dead/replay", json!({"all": true})).await["count"], 1);
    assert!(world.broker.purge(&BACKFILL.parse().unwrap()).await.unwrap() > 0);
    assert_eq!(gaps(world, &slot).await, ["1 pending"]);
    start(world, Role::SlotWorker).await;
    whole(world, &slot, 40).await;
}

/// Letters for the slots of `times`. `is_old` puts them where release 0.1.0 did, hidden as it left discarded ones.
async fn archive(world: &'static World, times: &Times, is_old: bool) {
    let letter = |slot: Timestamp| DeadLetter {
        queue: Some(LIVE.parse().unwrap()),
        slot: Some(("calls".parse().unwrap(), slot)),
        reason: "rejected".into(),
        detail: "the upstream answered 404".into(),
        correlation_id: "wrong-path".parse().unwrap(),
        traceparent: None,
        attempts: 1,
        published_at: None,
        died_at: world.now(),
        body: json!({"type": "collect_slot", "tenant": "acme", "series": "calls", "slot": slot})
            .to_string()
            .into(),
        size: 0,
        kept_until: None,
        discarded: is_old,
        is_old,
    };
    let store = world.store();
    let each = async |slot| store.archive(&letter(slot)).await.unwrap();
    stream::iter(slots(times, WIDTH)).for_each_concurrent(32, each).await;
}

/// The store requests and the bytes that one `status` reads, at the least of a few tries. The API has other work too.
async fn cost_of_status(world: &'static World, api: &Replica) -> (u64, usize) {
    let mut costs = Vec::new();
    for _ in 0..3 {
        let before = world.history().usage[api.name];
        let status = world.get("/v1/status").await;
        assert_eq!((&status["dead_letters"], &status["problems"]), (&json!(0), &json!([])));
        let after = world.history().usage[api.name];
        costs.push((after.store_requests - before.store_requests, after.bytes_read - before.bytes_read));
        pass(2).await;
    }
    costs.into_iter().min().unwrap()
}

/// `give_up` must leave the slots of the range that it is given discarded.
async fn status_costs_the_same(world: &'static World, count: u32, give_up: impl AsyncFn(&Times)) {
    add_paced_acme(world, NEVER, "10/s");
    let [_, _, api] = fleet(world).await;
    // A tenant that has ever had a letter has a count, which is one item more to read.
    archive(world, &past(0..1), false).await;
    world.post("/v1/dead/discard", json!({"all": true})).await;
    pass(20).await;
    let before = cost_of_status(world, &api).await;

    give_up(&past(1..count + 1)).await;
    pass(20).await;
    let after = cost_of_status(world, &api).await;
    // Counters and times have gained a few digits.
    assert!(after.0 == before.0 && after.1 <= before.1 + 40, "it cost {before:?}, and now {after:?}");
    assert_eq!(gaps(world, &past(0..count + 1)).await, [format!("{} abandoned: rejected", count + 1)]);
    println!(
        "status made {} requests and read {} bytes, and after {count} letters {}",
        before.0, before.1, after.1
    );
}

pub async fn discard(world: &'static World, count: u32) {
    status_costs_the_same(world, count, async |times| {
        archive(world, times, false).await;
        assert_eq!(world.get("/v1/status").await["dead_letters"], count);
        let mut after = Value::Null;
        loop {
            after = world.post("/v1/dead/discard", json!({"all": true, "after": after})).await["next"].take();
            if after.is_null() {
                break;
            }
        }
    })
    .await;
}

pub async fn migrate(world: &'static World, count: u32) {
    status_costs_the_same(world, count, async |times| {
        archive(world, times, true).await;
        let store = world.store();
        let is_moved = async || std::pin::pin!(store.old_dead_letters()).next().await.is_none();
        within(300, "the old letters have gone", is_moved, |is_moved| *is_moved).await;
    })
    .await;
}

pub async fn status_costs_the_same_after_letters_are_discarded(world: &'static World) {
    discard(world, 300).await;
}

pub async fn status_costs_the_same_once_an_older_releases_hidden_letters_are_moved(world: &'static World) {
    migrate(world, 600).await;
}

/// At this rate the scheduler publishes one job at a time, and must not look at failures one at a time too.
pub async fn a_long_run_of_failed_slots_is_passed_in_a_few_reads(world: &'static World) {
    let now = seconds_ago(world, 0);
    let failed = now - WIDTH * 400..now - WIDTH * 10;
    let source = add_paced_acme(world, failed.start - WIDTH, "22/min");
    archive(world, &failed, true).await;
    let [scheduler, ..] = fleet(world).await;
    whole(world, &(failed.start - WIDTH..failed.start), 100).await;
    assert!(!served(&source).iter().any(|slot| failed.contains(slot)));
    let requests = world.history().usage[scheduler.name].store_requests;
    assert!(requests < 500, "the scheduler made {requests} requests");
}
