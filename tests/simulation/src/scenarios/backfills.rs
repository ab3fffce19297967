//! A backfill is a stored request: it outlives the broker, shares its lane, and costs one call for each slot.

use futures::future::join_all;
use paceline_simulator::metrics::Failure;
use serde_json::json;

use super::{ranges::*, *};

/// Asks for 300 slots, lets `disaster` strike when a part is done, and expects all the rest.
async fn survives(world: &'static World, disaster: impl AsyncFnOnce([Replica; 3])) {
    let (source, range) = (add_paced_acme(world, NEVER, "10/s"), past(0..300));
    let fleet = fleet(world).await;
    let id = ask(world, &range).await;
    pass(10).await;
    assert!(depth(world, BACKFILL).await.ready > 0 && (1..200).contains(&source.request_count()));
    disaster(fleet).await;

    let done = ends(world, &id, "done", 90).await;
    assert_eq!((&done["stored"], &done["failed"]), (&json!(300), &json!(0)));
    assert_eq!(stored(world, METRIC), slots(&range, WIDTH));
    // Only a call that was under way as its worker died is made again.
    assert!(source.request_count() <= 302, "{} calls", source.request_count());
}

pub async fn a_backfill_finishes_after_its_queue_is_deleted(world: &'static World) {
    survives(world, async |_| assert!(world.broker.delete(&BACKFILL.parse().unwrap()).await.unwrap() > 0))
        .await;
}

pub async fn a_backfill_finishes_after_the_broker_is_wiped(world: &'static World) {
    survives(world, async |_| world.wipe_broker(Duration::from_secs(10)).await).await;
}

pub async fn a_backfill_finishes_after_every_process_is_killed_and_the_queues_are_lost(
    world: &'static World,
) {
    survives(world, async |old| {
        old.iter().for_each(Replica::kill);
        world.wipe_broker(Duration::from_secs(1)).await;
        fleet(world).await;
    })
    .await;
}

pub async fn a_backfill_with_more_holes_than_its_record_lists_finishes(world: &'static World) {
    let (source, range) = (add_acme(world, NEVER), past(0..2100));
    slots(&range, WIDTH).iter().step_by(2).for_each(|slot| world.database.put_point(METRIC, *slot, "1"));
    let old = fleet(world).await;
    old[1].terminate().await;
    let id = ask(world, &range).await;
    old.iter().for_each(Replica::kill);
    world.wipe_broker(Duration::from_secs(1)).await;
    fleet(world).await;
    ends(world, &id, "done", 120).await;
    assert_eq!((stored(world, METRIC).len(), served(&source).len()), (2100, 1050));
}

pub async fn watch_a_year(world: &'static World, seconds: u64) {
    let source = add_paced_acme(world, world.now(), "10/s");
    fleet(world).await;
    let id = ask(world, &past(0..365 * 17_280)).await;
    for _ in 0..seconds * 2 {
        let (live, backfill) = (depth(world, LIVE).await.ready, depth(world, BACKFILL).await.ready);
        assert!(live <= 1 && backfill <= 50, "{live} live jobs and {backfill} of backfill are queued");
        sleep(Duration::from_millis(500)).await;
    }
    assert!(source.request_count() >= seconds * 9, "only {} calls were made", source.request_count());
    assert_eq!(fetched_twice(&source), BTreeSet::new());
    assert_eq!(listed(world, &id).await["state"], "running");
    let records = world.history().ledger_writes.clone();
    assert!(records.len() == 2 && records.values().all(|it| it.most_bytes < 2000), "{records:?}");
}

pub async fn a_years_backfill_keeps_the_queues_short_and_its_record_small(world: &'static World) {
    watch_a_year(world, 60).await;
}

pub async fn asking_twice_does_not_double_the_calls(world: &'static World) {
    let source = add_paced_acme(world, NEVER, "10/s");
    tokio::join!(fleet(world), start(world, Role::SlotWorker));
    for (options, rounds) in [(json!({}), 1), (json!({"overwrite": true}), 2)] {
        let ask = async |numbers| ask_with(world, &past(numbers), options.clone()).await["backfill"].take();
        let (first, at_once, overlapping) = tokio::join!(ask(0..100), ask(0..100), ask(10..105));
        pass(2).await;
        let (again, wider) = (ask(0..100).await, ask(50..130).await);
        assert_eq!([&at_once, &again], [&first; 2]);
        for id in [first, overlapping, wider] {
            ends(world, &id, "done", 60).await;
        }
        // An overwrite must fetch again what was published before it was asked for: 45 slots for the one that
        // overlaps, and 55 for the wider one.
        let (calls, again) = (served(&source).len(), if rounds == 2 { 45 + 55 } else { 0 });
        assert!((130 * rounds..=130 * rounds + again).contains(&calls), "{calls} calls");
    }
}

pub async fn backfills_take_turns_from_their_newest_slots_and_one_can_be_cancelled(world: &'static World) {
    let source = add_paced_acme(world, NEVER, "10/s");
    fleet(world).await;
    let ranges = [past(0..200), past(1000..1200), past(2000..2200)];
    let mut ids = Vec::new();
    for range in &ranges {
        ids.push(ask(world, range).await);
    }
    pass(25).await;
    let of = |range: &Times| Vec::from_iter(served(&source).into_iter().filter(|slot| range.contains(slot)));
    for range in &ranges {
        let (count, oldest) = (of(range).len(), of(range).into_iter().min());
        assert!((50..130).contains(&count), "one of three got {count} of {} calls", source.request_count());
        assert!(
            oldest >= Some(range.end - WIDTH * (count as u32 + 8)),
            "{count} calls reach back to {oldest:?}"
        );
    }

    world.post(&format!("{TENANT}/cancel"), json!({"backfill": ids[1]})).await;
    pass(2).await;
    let before = of(&ranges[1]);
    for index in [0, 2] {
        assert_eq!(ends(world, &ids[index], "done", 60).await["stored"], 200);
    }
    assert_eq!(
        (of(&ranges[1]), &listed(world, &ids[1]).await["state"]),
        (before.clone(), &json!("cancelled"))
    );
    assert_eq!(gaps(world, &ranges[1]).await, [format!("{} missing", 200 - before.len())]);
}

pub async fn the_cancel_of_an_older_release_ends_stored_backfills(world: &'static World) {
    let source = add_paced_acme(world, NEVER, "10/s");
    fleet(world).await;
    let ids = [ask(world, &past(0..5000)).await, ask(world, &past(6000..9000)).await];
    pass(3).await;
    world.store().cancel_backfill(&"acme".parse().unwrap(), &"slots.ai".parse().unwrap()).await.unwrap();
    join_all(ids.iter().map(|id| ends(world, id, "cancelled", 5))).await;
    pass(10).await;
    let calls = source.request_count();
    pass(30).await;
    assert_eq!((source.request_count(), depth(world, BACKFILL).await.ready), (calls, 0));
    ends(world, &ask(world, &past(0..20)).await, "done", 20).await;
}

pub async fn a_backfill_ends_though_jobs_published_by_hand_wait_behind_it(world: &'static World) {
    add_paced_acme(world, NEVER, "5/s");
    fleet(world).await;
    let id = ask(world, &past(0..20)).await;
    world.publish_by_hand(BACKFILL, "calls", "flood", slots(&past(100..2000), WIDTH)).await;
    ends(world, &id, "done", 20).await;
}

pub async fn a_renamed_upstream_strands_nothing(world: &'static World) {
    let source = add_paced_acme(world, NEVER, "10/s");
    let old = fleet(world).await;
    let id = ask(world, &past(0..150)).await;
    world.publish_by_hand(BACKFILL, "calls", "by-hand", slots(&past(150..200), WIDTH)).await;
    pass(2).await;
    world.reconfigure("upstreams.ai.", "upstreams.renamed.");
    world.reconfigure("upstream = 'ai'", "upstream = 'renamed'");
    restart(world, &old).await;

    ends(world, &id, "done", 60).await;
    whole(world, &past(0..200), 20).await;
    assert_eq!((depth(world, BACKFILL).await.ready, world.dead_letters().await.len()), (0, 0));
    assert_eq!(fetched_twice(&source), BTreeSet::new());
}

fn published(world: &World, fleet: &[Replica; 3]) -> usize {
    [&fleet[0], &fleet[2]].map(|replica| world.history().usage[replica.name].published).iter().sum()
}

pub async fn a_job_that_is_retrying_is_not_published_again(world: &'static World) {
    let (source, range) = (add_paced_acme(world, NEVER, "2/s"), past(0..30));
    source.fail(Failure::status(500).matching(format!("from={}", range.start + WIDTH * 10)).times(7));
    let fleet = fleet(world).await;
    let (id, asked) = (ask(world, &range).await, world.now());
    assert_eq!(ends(world, &id, "done", 400).await["stored"], 30);
    assert!(world.now() > asked + Duration::from_secs(60), "the retries were too quick to show anything");
    assert_eq!(published(world, &fleet), 30);
}

pub async fn a_job_that_waits_for_a_slow_rate_is_not_published_again(world: &'static World) {
    let since = seconds_ago(world, 0);
    let source = add_paced_acme(world, since - Duration::from_hours(3), "20/h");
    world.configure("tenants.acme.series.calls.slot = '1h'\ntenants.acme.upstreams.ai.burst = 1");
    let (fleet, _) = tokio::join!(fleet(world), start(world, Role::SlotWorker));
    let id = ask(world, &past(0..4 * 720)).await;
    ends(world, &id, "done", 1500).await;
    within(600, "all are stored", async || stored(world, METRIC).len(), |count| *count == 7).await;
    // One more call tried the credentials.
    assert_eq!((published(world, &fleet), source.request_count()), (7, 7 + 1));
}

pub async fn the_dry_run_of_all_time_takes_a_handful_of_store_requests(world: &'static World) {
    add_paced_acme(world, NEVER, "10/s");
    slots(&past(0..100), WIDTH).iter().for_each(|slot| world.database.put_point(METRIC, *slot, "1"));
    let [_, _, api] = fleet(world).await;
    let requests = || world.history().usage[api.name].store_requests;
    let (before, all) = (requests(), Timestamp::UNIX_EPOCH.."9998-01-01T00:00:00Z".parse().unwrap());
    let reply = ask_with(world, &all, json!({"dry_run": true})).await;
    assert!(requests() - before <= 10, "it took {} requests", requests() - before);

    let count = |name| reply[name].as_i64().unwrap();
    assert_eq!((count("already_stored"), &reply["exact"]), (100, &json!(true)));
    assert_eq!(count("queued") + 100 + count("in_future"), all.end.as_second() / 5);
    assert_eq!(world.get(&format!("{TENANT}/backfills")).await["backfills"], json!([]));
}

/// Live slots take one call a second of the three.
pub async fn the_estimate_counts_live_demand_and_the_work_ahead(world: &'static World) {
    add_paced_acme(world, seconds_ago(world, 0), "3/s");
    world.configure("tenants.acme.series.calls.slot = '1s'");
    fleet(world).await;
    let seconds = |reply: &serde_json::Value| {
        reply["estimate"]["seconds"].as_object().unwrap().values().next().unwrap().as_f64().unwrap()
    };
    assert_eq!(seconds(&ask_with(world, &past(0..20), json!({"dry_run": true})).await), 50.0);

    ask(world, &past(1000..2000)).await;
    let (reply, asked) = (ask_with(world, &past(0..20), json!({})).await, world.now());
    assert_eq!(seconds(&reply), 100.0);
    ends(world, &reply["backfill"], "done", 150).await;
    let took = asked.duration_until(world.now()).as_secs();
    assert!((85..=120).contains(&took), "it took {took} s");
}

pub async fn without_a_scheduler_only_the_published_slots_are_pending(world: &'static World) {
    add_paced_acme(world, NEVER, "10/s");
    start(world, Role::Api).await;
    ask(world, &past(0..300)).await;
    assert_eq!(gaps(world, &past(0..300)).await, ["250 missing", "50 pending"]);
}

pub async fn a_range_can_be_asked_for_again_under_another_metric_name(world: &'static World) {
    add_paced_acme(world, NEVER, "10/s");
    let old = fleet(world).await;
    let stale = ask(world, &past(0..300)).await;
    world.configure("tenants.acme.series.calls.metric_name = 'acme#renamed'");
    restart(world, &old).await;
    ends(world, &ask(world, &past(0..300)).await, "done", 90).await;
    assert_eq!(
        (stored(world, "acme#renamed").len(), &listed(world, &stale).await["state"]),
        (300, &json!("cancelled"))
    );
}

pub async fn every_backfill_that_has_ended_is_listed_on_some_page(world: &'static World) {
    add_acme(world, NEVER);
    start(world, Role::Api).await;
    for number in 0..1010 {
        ask(world, &past(number..number + 1)).await;
        if number % 50 == 9 {
            steer(world, "cancel").await;
        }
    }
    let first = world.get(&format!("{TENANT}/backfills")).await;
    let after = first["next"].as_str().unwrap().replace('#', "%23");
    let second = world.get(&format!("{TENANT}/backfills?after={after}")).await;
    let both = [&first, &second].into_iter().flat_map(|page| page["backfills"].as_array().unwrap());
    let ids = Vec::from_iter(both.map(|backfill| backfill["id"].to_string()));
    assert_eq!((ids.len(), BTreeSet::from_iter(&ids).len(), &second["next"]), (1010, 1010, &json!(null)));
}
