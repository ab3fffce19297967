//! Under an upstream's quota, backfill takes only what the live slots of that window will not need.

use paceline_simulator::metrics::Quota;
use serde_json::json;

use super::{ranges::*, *};

pub const MINUTE: Duration = Duration::from_mins(1);
const SETTLE: Duration = Duration::from_secs(2);
const ON_TIME: Duration = Duration::from_secs(3);

/// Runs a year's backfill beside live slots of `width`, on three workers and with no `rate`. It lets `unjudged`
/// windows of the quota go by. In each of the `judged` ones after them no call may be refused, every live slot must
/// be on time, and backfill must get most of the rest.
pub async fn shares(world: &'static World, quota: Quota, width: Duration, (unjudged, judged): (u32, u32)) {
    let (since, window) = (seconds_ago(world, 0), Duration::from_millis(quota.window_ms.into()));
    let source = add_acme(world, since);
    world.configure(&format!(
        "tenants.acme.series.calls.slot = '{}s'\ntenants.acme.series.calls.settle = '{}s'",
        width.as_secs(),
        SETTLE.as_secs()
    ));
    source.set_quota(quota.clone());
    tokio::join!(fleet(world), start(world, Role::SlotWorker), start(world, Role::SlotWorker));
    ask(world, &(past(0..0).start - Duration::from_hours(365 * 24)..past(0..0).start)).await;

    let first = since - Duration::from_secs(since.as_second() as u64 % window.as_secs());
    for number in unjudged..unjudged + judged {
        let times = first + window * number..first + window * (number + 1);
        world.sleep_until(times.end + SETTLE + ON_TIME).await;
        let calls = source.requests();
        let of_window = || calls.iter().filter(|call| times.contains(&call.at));
        assert_eq!(of_window().filter(|call| call.status != Some(200)).count(), 0, "in window {number}");

        for slot in slots(&times, width).into_iter().filter(|slot| *slot >= since) {
            let at = calls.iter().find(|call| call.slot() == Some(slot)).map(|call| call.at);
            assert!(at.is_some_and(|at| at <= slot + width + SETTLE + ON_TIME), "{slot} came at {at:?}");
        }
        let spare = u64::from(quota.limit) - window.as_secs() / width.as_secs();
        let backfill = of_window().filter(|call| call.slot() < Some(since)).count() as u64;
        assert!(backfill * 10 >= spare * 7, "backfill got {backfill} of {spare} calls in window {number}");
        println!("in window {number}, backfill got {backfill} of the {spare} calls that live slots left");
    }
    assert_eq!(world.get("/v1/status").await["problems"], json!([]));
}

pub async fn a_quota_that_headers_describe_is_never_spent(world: &'static World) {
    shares(world, Quota::per(120, MINUTE).with_headers(), WIDTH, (0, 4)).await;
}

pub async fn an_hourly_quota_keeps_calls_for_slots_that_are_far_from_due(world: &'static World) {
    shares(world, Quota::per(100, MINUTE * 60).with_headers(), MINUTE * 2, (0, 1)).await;
}

pub async fn a_quota_that_no_header_describes_is_spent_only_once(world: &'static World) {
    shares(world, Quota::per(120, MINUTE), WIDTH, (2, 4)).await;
}

pub async fn lifting_the_throttle_forgets_a_quota(world: &'static World) {
    let source = add_acme(world, seconds_ago(world, 0));
    source.set_quota(Quota::per(800, MINUTE * 60).with_headers());
    fleet(world).await;
    let id = ask(world, &past(0..300)).await;
    pass(30).await;
    let waiting = listed(world, &id).await;
    assert!(
        waiting["stored"].as_u64() < Some(100) && waiting["seconds_left"].as_f64() > Some(3000.0),
        "{waiting}"
    );

    source.heal();
    world.post(&format!("{TENANT}/resume"), json!({"lift_throttle": true})).await;
    ends(world, &id, "done", 30).await;
}
