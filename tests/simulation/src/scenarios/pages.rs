//! A range takes few calls, and whatever happens between its pages or its writes, every slot ends up whole.

use paceline_simulator::metrics::{Failure, Quota, Usage};
use serde_json::json;

use super::{ranges::*, usage::*, *};

async fn finishes(
    world: &'static World,
    source: &Source,
    id: &serde_json::Value,
    times: &Times,
    seconds: u64,
) {
    assert_eq!(ends(world, id, "done", seconds).await["failed"], 0);
    assert_whole(world, source, times, HOUR).await;
    assert_eq!(world.dead_letters().await.len(), 0);
}

async fn fetches(world: &'static World, source: &Source, times: &Times, seconds: u64) {
    finishes(world, source, &ask(world, times).await, times, seconds).await;
}

pub async fn thirty_days_take_five_calls_and_scattered_holes_gather_into_batches(world: &'static World) {
    let (source, month) = (add_usage(world, NEVER, HOUR, &["batch = 168"], Usage::default()), hours(720));
    fleet(world).await;
    assert_eq!(ask_with(world, &month, json!({"dry_run": true})).await["estimate"]["calls"], 5);
    fetches(world, &source, &month, 20).await;
    assert_eq!(source.request_count(), 5);

    slots(&month, HOUR).iter().step_by(7).for_each(|slot| world.database.delete_point(METRIC, *slot));
    fetches(world, &source, &month, 20).await;
    assert_eq!(source.request_count(), 10);
}

/// At this rate the scheduler publishes one job at a time, and must not cut the ranges where its turns end.
pub async fn a_metered_backfill_and_history_with_holes_take_the_fewest_calls(world: &'static World) {
    let now = seconds_ago(world, 0);
    let (history, keys) = (now - HOUR * 200..now - HOUR, ["batch = 10", "catch_up = '30d'"]);
    let source = add_usage(world, history.start, HOUR, &keys, Usage::default());
    world.configure("tenants.acme.upstreams.ai.rate = '20/min'");
    slots(&history, HOUR).iter().step_by(3).for_each(|slot| world.database.put_point(METRIC, *slot, "1"));
    fleet(world).await;
    ends(world, &ask(world, &hours(205)).await, "done", 300).await;
    within(100, "history is whole", async || gaps(world, &history).await, Vec::is_empty).await;
    // The newest two slots were live, and one call tried the key.
    assert!(source.request_count() <= 21 + 19 + 3, "{} calls", source.request_count());
}

pub async fn a_crash_between_pages_stores_nothing_in_part(world: &'static World) {
    let (source, times) = (add_usage(world, NEVER, HOUR, &["batch = 48"], in_pages_of(10)), hours(48));
    let [_, worker, _] = fleet(world).await;
    let (id, ()) = tokio::join!(ask(world, &times), async {
        called(&source, |calls| calls.len() == 4).await;
        worker.kill();
    });
    assert_eq!(stored(world, METRIC), BTreeSet::new());
    start(world, Role::SlotWorker).await;
    finishes(world, &source, &id, &times, 60).await;
}

pub async fn a_crash_between_writes_leaves_only_the_rest_to_fetch(world: &'static World) {
    let (source, times) = (add_usage(world, NEVER, HOUR, &["batch = 168"], Usage::default()), hours(168));
    let [_, worker, _] = fleet(world).await;
    let (id, ()) = tokio::join!(ask(world, &times), async {
        while world.history().writes.len() < 60 {
            world.next_write().await;
        }
        worker.kill();
    });
    assert!((60..168).contains(&stored(world, METRIC).len()));
    start(world, Role::SlotWorker).await;
    finishes(world, &source, &id, &times, 60).await;
    assert_eq!((source.request_count(), world.history().writes.len()), (2, 168));
}

pub async fn a_short_throttle_on_a_later_page_is_sat_out(world: &'static World) {
    let (source, times) = (add_usage(world, NEVER, HOUR, &["batch = 48"], in_pages_of(10)), hours(48));
    source.fail(Failure::status(429).retry_after("30").matching("page=").times(1));
    fleet(world).await;
    fetches(world, &source, &times, 100).await;
    let calls = source.requests();
    assert_eq!(calls.len(), 6);
    assert!(calls[2].at >= calls[1].at + Duration::from_secs(30));
}

pub async fn a_quota_smaller_than_one_ranges_pages_still_makes_progress(world: &'static World) {
    let (source, times) = (add_usage(world, NEVER, HOUR, &["batch = 16"], in_pages_of(2)), hours(32));
    source.set_quota(Quota::per(5, Duration::from_mins(5)));
    fleet(world).await;
    fetches(world, &source, &times, 4000).await;
}

pub async fn a_range_of_too_many_pages_is_halved(world: &'static World) {
    let (source, times) = (add_usage(world, NEVER, HOUR, &["batch = 210"], in_pages_of(1)), hours(210));
    fleet(world).await;
    fetches(world, &source, &times, 200).await;
    assert_eq!(source.request_count(), 200 + 210);
}

pub async fn only_the_absent_slots_of_a_range_fail(world: &'static World) {
    let (times, absent) = (hours(48), vec![hours(5).end, hours(30).end]);
    let source =
        add_usage(world, NEVER, HOUR, &["batch = 48"], Usage { vanished: absent, ..Usage::default() });
    world.configure("tenants.acme.upstreams.ai.max_attempts = 2");
    fleet(world).await;
    let done = ends(world, &ask(world, &times).await, "done", 90).await;
    assert_eq!((&done["stored"], &done["failed"]), (&json!(46), &json!(2)));
    assert_eq!(gaps(world, &(hours(20).end..times.end)).await, ["1 dead: unreadable_reply"]);

    source.set_usage(Usage::default());
    world.post("/v1/dead/replay", json!({"all": true})).await;
    pass(5).await;
    assert_whole(world, &source, &times, HOUR).await;
}

pub async fn nothing_older_than_history_is_asked_for(world: &'static World) {
    let now = seconds_ago(world, 0);
    let (times, keys) = (now - HOUR * 100..now - HOUR, ["batch = 24", "history = '50h'", "catch_up = '30d'"]);
    let source = add_usage(world, times.start, HOUR, &keys, Usage::default());
    fleet(world).await;
    let reply = ask_with(world, &times, json!({})).await;
    assert_eq!(reply["too_old"], 51);
    world.publish_by_hand(BACKFILL, "calls", "by-hand", [times.start]).await;
    pass(20).await;
    assert!(source.requests().iter().filter_map(Request::slot).all(|slot| slot >= now - HOUR * 50));
    assert_eq!(gaps(world, &times).await, ["51 abandoned: too_old"]);
    assert_eq!(Vec::from_iter(world.dead_letters().await.iter().map(|it| it["reason"].clone())), ["too_old"]);
}

pub async fn an_absent_slot_does_not_stop_the_other_half_of_a_range(world: &'static World) {
    let (times, absent) = (hours(210), vec![hours(209).end]);
    add_usage(world, NEVER, HOUR, &["batch = 210"], Usage { vanished: absent, ..in_pages_of(1) });
    world.configure("tenants.acme.upstreams.ai.max_attempts = 1");
    fleet(world).await;
    let done = ends(world, &ask(world, &times).await, "done", 200).await;
    assert_eq!((&done["stored"], &done["failed"]), (&json!(209), &json!(1)));
}
