//! An upstream that is down is probed, not hammered, and its backlog does not turn into dead letters.

use paceline_simulator::metrics::Failure;
use serde_json::{Value, json};

use super::*;

/// With three attempts, a job's retries are over in 12 s.
const OUTAGE: Duration = Duration::from_secs(20);
const THREE_ATTEMPTS: &str = "tenants.acme.upstreams.ai.max_attempts = 3";

async fn lane_becomes(world: &'static World, state: &str) -> Value {
    let is_right = |status: &Value| status["lanes"][0]["state"] == state;
    eventually(&format!("the lane is {state}"), async || world.get("/v1/status").await, is_right).await
}

/// Waits until status lists a problem that holds `text`. Any problem makes `paceline status` exit with 1.
async fn status_says(world: &'static World, text: &str) {
    let problems = async || world.get("/v1/status").await["problems"].to_string();
    eventually(&format!("status says {text}"), problems, |problems| problems.contains(text)).await;
}

async fn outlasts(world: &'static World, code: u16) {
    let since = seconds_ago(world, 100);
    let source = add_busy_acme(world, since);
    world.configure(THREE_ATTEMPTS);
    source.fail(Failure::status(code));
    tokio::join!(start_fleet(world), start(world, Role::SlotWorker));

    let problems = lane_becomes(world, "failing").await["problems"].to_string();
    assert!(problems.contains(&code.to_string()), "{problems}");
    sleep(OUTAGE).await;
    // Each of the four circuits (two queues on two replicas) lets through the jobs in hand, and then
    // probes ever less often. A hundred jobs with three attempts each would make 300 calls.
    let late = world.now() - OUTAGE / 2;
    let (calls, late_calls) =
        (source.request_count(), source.requests().iter().filter(|call| call.at > late).count());
    assert!(calls < 100 && late_calls <= 16, "{calls} calls, {late_calls} of them late");

    source.heal();
    whole_since(world, METRIC, since).await;
    assert_eq!(world.dead_letters().await, [] as [Value; 0]);
    lane_becomes(world, "running").await;
}

pub async fn an_upstream_that_is_down_gets_only_probes_and_then_every_slot_arrives(world: &'static World) {
    outlasts(world, 503).await;
}

pub async fn a_rejected_key_gets_only_probes_and_then_every_slot_arrives(world: &'static World) {
    outlasts(world, 401).await;
}

pub async fn one_failing_series_does_not_stop_the_others_of_its_lane(world: &'static World) {
    let since = seconds_ago(world, 40);
    let source = add_busy_acme(world, since);
    world.configure(THREE_ATTEMPTS);
    world.configure(&format!(
        "tenants.acme.series.broken = {{ upstream = 'ai', slot = '1s', start = '{since}', path = '/response_count?broken&from={{from}}&to={{to}}' }}"
    ));
    source.fail(Failure::status(500).matching("broken"));
    start_fleet(world).await;

    status_says(world, "broken failing since").await;
    sleep(OUTAGE * 3 / 4).await;
    whole_since(world, METRIC, since).await;
    assert_eq!(stored(world, "acme#broken"), BTreeSet::new());

    source.heal();
    whole_since(world, "acme#broken", since).await;
    assert_eq!(world.dead_letters().await, [] as [Value; 0]);
}

pub async fn history_that_the_upstream_refuses_does_not_stop_recent_holes_from_filling(
    world: &'static World,
) {
    let since = seconds_ago(world, 0);
    add_busy_acme(world, since).fail(Failure::status(403).matching("2020-01-01"));
    start_fleet(world).await;
    let history = json!({"from": "2020-01-01T10:00:00Z", "to": "2020-01-01T10:00:01Z"});
    world.post("/v1/tenants/acme/series/calls/backfill", history).await;
    status_says(world, "in backfill, ").await;
    let asked = "2020-01-01T10:00:00Z".parse().unwrap().."2020-01-01T10:00:01Z".parse().unwrap();
    assert_eq!(ranges::gaps(world, &asked).await, ["1 missing: denied"]);

    // Long enough that the slots which it passes over are owed as backfill.
    world.post("/v1/tenants/acme/pause", json!({})).await;
    sleep(OUTAGE).await;
    world.post("/v1/tenants/acme/resume", json!({})).await;
    whole_since(world, METRIC, since).await;
}
