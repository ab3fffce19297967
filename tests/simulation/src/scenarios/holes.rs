//! Whatever is lost on the way, every slot is stored in the end, or listed with the reason why not.

use paceline_broker::Message;
use paceline_messages::Headers;
use paceline_simulator::metrics::Failure;
use serde_json::json;

use super::*;

const ACTIVE: &str = "this is now the active scheduler";

pub async fn a_standby_takes_over_from_a_killed_scheduler_and_a_frozen_one_steps_down(world: &'static World) {
    let since = seconds_ago(world, 0);
    let source = add_busy_acme(world, since);
    let (_worker, first) = tokio::join!(start(world, Role::SlotWorker), start(world, Role::Scheduler));
    logs(&first, ACTIVE).await;
    let second = start(world, Role::Scheduler).await;
    eventually("three slots are stored", async || stored(world, METRIC).len(), |count| *count >= 3).await;
    assert_eq!(second.logged(ACTIVE), None);

    first.kill();
    let took = world.now().duration_until(logs(&second, ACTIVE).await);
    assert!(took.as_secs() < 15, "the standby took over after {took:#}");
    whole_since(world, METRIC, since).await;

    let third = start(world, Role::Scheduler).await;
    second.freeze();
    logs(&third, ACTIVE).await;
    whole_since(world, METRIC, since).await;
    assert_eq!(fetched_twice(&source), BTreeSet::new());
    second.thaw();
    logs(&second, "standing by").await;
    whole_since(world, METRIC, since).await;
    assert_eq!(fetched_twice(&source), BTreeSet::new());
}

pub async fn downtime_a_purged_queue_and_deleted_items_all_heal_without_refetching_the_rest(
    world: &'static World,
) {
    let since = seconds_ago(world, 40);
    let source = add_busy_acme(world, since);
    let (scheduler, worker) = tokio::join!(start(world, Role::Scheduler), start(world, Role::SlotWorker));
    whole_since(world, METRIC, since).await;

    worker.terminate().await;
    eventually("jobs are queued", async || depth(world, LIVE).await, |depth| depth.ready >= 3).await;
    scheduler.terminate().await;
    assert!(world.broker.purge(&LIVE.parse().unwrap()).await.unwrap() >= 3);
    let deleted = BTreeSet::from([7, 8, 20].map(|offset| since + Duration::from_secs(offset)));
    deleted.iter().for_each(|slot| world.database.delete_point(METRIC, *slot));
    // Long enough that the first missed slots are no longer live.
    sleep(Duration::from_secs(17)).await;

    // A scheduler calls only those slots lost that it knows to have been published, so it loses some of its own.
    let scheduler = start(world, Role::Scheduler).await;
    eventually("jobs are queued", async || depth(world, LIVE).await, |depth| depth.ready >= 3).await;
    world.broker.purge(&LIVE.parse().unwrap()).await.unwrap();
    start(world, Role::SlotWorker).await;
    whole_since(world, METRIC, since).await;
    assert_eq!(fetched_twice(&source), deleted);
    assert!(scheduler.logged("catching up on").is_some() && scheduler.logged("lost slots").is_some());
}

pub async fn a_deep_or_paused_lane_gets_no_more_jobs_and_the_audit_does_not_multiply_them(
    world: &'static World,
) {
    let since = seconds_ago(world, 120);
    let source = add_busy_acme(world, since);
    world.configure("scheduler.max_depth = 20");
    tokio::join!(start(world, Role::Scheduler), start(world, Role::Api));
    let depths = async || (depth(world, LIVE).await.ready, depth(world, BACKFILL).await.ready);
    let full = eventually("both queues are full", depths, |depths| matches!(depths, (20.., 20..))).await;
    // Several ticks and audit rounds go by with no worker.
    sleep(Duration::from_secs(6)).await;
    let later = depths().await;
    assert!(later.0 <= full.0 + 1 && later.1 <= 20, "{full:?} grew to {later:?}");

    start(world, Role::SlotWorker).await;
    whole_since(world, METRIC, since).await;

    world.post("/v1/tenants/acme/pause", json!({})).await;
    eventually("the worker lets go", async || depth(world, LIVE).await, |depth| depth.consumers == 0).await;
    // A queue that was keeping up is taken on trust for up to four more ticks.
    sleep(Duration::from_secs(6)).await;
    let (paused, calls) = (depths().await, source.request_count());
    sleep(Duration::from_secs(5)).await;
    assert_eq!((depths().await, source.request_count()), (paused, calls));

    world.post("/v1/tenants/acme/resume", json!({})).await;
    whole_since(world, METRIC, since).await;
    assert_eq!(fetched_twice(&source), BTreeSet::new());
}

pub async fn a_dead_slot_gets_another_chance_only_if_its_cause_may_pass(world: &'static World) {
    // The series gets only the jobs that are published here.
    let source = add_acme(world, "2100-01-01T00:00:00Z".parse().unwrap());
    // Dead letters rest for sixty audit intervals.
    world.configure("scheduler.audit_every = '100ms'\ntenants.acme.upstreams.ai.max_attempts = 1");
    let (rejected, failed) = (seconds_ago(world, 100), seconds_ago(world, 50));
    start_fleet(world).await;
    for (count, (slot, status)) in (1..).zip([(rejected, 404), (failed, 502)]) {
        source.fail(Failure::status(status).times(1));
        let job = json!({"type": "collect_slot", "tenant": "acme", "series": "calls", "slot": slot});
        let message = Message { body: job.to_string().into(), headers: Headers::default() };
        world.broker.publish(&LIVE.parse().unwrap(), &[message]).await.unwrap();
        eventually("it is called", async || source.request_count(), |calls| *calls >= count).await;
    }
    let stored = eventually("a slot is stored", async || stored(world, METRIC), |it| !it.is_empty()).await;
    assert_eq!(stored.first(), Some(&failed));
    let left =
        eventually("one letter is left", async || world.dead_letters().await, |it| it.len() == 1).await;
    assert_eq!(left[0]["reason"], "rejected");
    // The call in between, for the newest slot, showed that the 502 was no outage.
    let asked: Vec<_> = source.requests().iter().filter_map(Request::slot).collect();
    assert!(
        matches!(asked[..], [a, b, control, c] if [a, b, c] == [rejected, failed, failed] && control > failed),
        "{asked:?}"
    );
}
