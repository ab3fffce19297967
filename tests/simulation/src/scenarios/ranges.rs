//! What the scenarios about the ledger share: ranges of slots, and asking the API about them.

use std::ops::Range;

use paceline_messages::SlotWidth;
use serde_json::{Value, json};

use super::*;

pub type Times = Range<Timestamp>;

pub const WIDTH: Duration = Duration::from_secs(5);
pub const TENANT: &str = "/v1/tenants/acme";
/// A series with this `start` has no live slots.
pub const NEVER: Timestamp = Timestamp::constant(4_102_444_800, 0);

/// Configures `acme` with a `rate`.
pub fn add_paced_acme(world: &World, start: Timestamp, rate: &str) -> Source {
    world.configure(&format!(
        "scheduler.audit_every = '10s'
         tenants.acme.upstreams.ai.timeout = '5s'
         tenants.acme.upstreams.ai.rate = '{rate}'"
    ));
    add_acme(world, start)
}

/// The slots with these numbers, counted from the start of 2026.
pub fn past(numbers: Range<u32>) -> Times {
    let origin = Timestamp::constant(1_767_225_600, 0);
    origin + WIDTH * numbers.start..origin + WIDTH * numbers.end
}

pub fn slots(times: &Times, width: Duration) -> BTreeSet<Timestamp> {
    let width = SlotWidth::from_secs(width.as_secs() as u32).unwrap();
    width.slots(times.start, times.end).iter().map(|slot| slot.start()).collect()
}

/// Asks for a range of `calls`. `options` holds the request's other fields.
pub async fn ask_with(world: &'static World, times: &Times, mut options: Value) -> Value {
    (options["from"], options["to"]) = (json!(times.start), json!(times.end));
    world.post(&format!("{TENANT}/series/calls/backfill"), options).await
}

/// Returns the backfill's ID.
pub async fn ask(world: &'static World, times: &Times) -> Value {
    ask_with(world, times, json!({})).await["backfill"].take()
}

pub async fn listed(world: &'static World, id: &Value) -> Value {
    let all = world.get(&format!("{TENANT}/backfills")).await;
    all["backfills"].as_array().unwrap().iter().find(|it| it["id"] == *id).expect("it is listed").clone()
}

/// Like [`eventually`], for what takes minutes. It looks fifty times.
pub async fn within<T: Debug>(
    seconds: u64,
    what: &str,
    look: impl AsyncFn() -> T,
    is_right: impl Fn(&T) -> bool,
) -> T {
    for _ in 0..50 {
        let seen = look().await;
        if is_right(&seen) {
            return seen;
        }
        sleep(Duration::from_secs(seconds) / 50).await;
    }
    panic!("it did not come true within {seconds} s that {what}; last seen: {:?}", look().await);
}

pub async fn ends(world: &'static World, id: &Value, state: &str, seconds: u64) -> Value {
    let what = format!("the backfill is {state}");
    within(seconds, &what, async || listed(world, id).await, |it| it["state"] == state).await
}

pub async fn whole(world: &World, times: &Times, seconds: u64) {
    let holes = async || &slots(times, WIDTH) - &stored(world, METRIC);
    within(seconds, "the range has no holes", holes, BTreeSet::is_empty).await;
}

/// Each gap as its number of slots, its state, and any reason.
pub async fn gaps(world: &'static World, times: &Times) -> Vec<String> {
    let path = format!("{TENANT}/series/calls/gaps?from={:.0}&to={:.0}", times.start, times.end);
    let describe = |gap: &Value| {
        let reason = gap["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} {}{reason}", gap["slots"], gap["state"].as_str().unwrap())
    };
    world.get(&path).await["gaps"].as_array().unwrap().iter().map(describe).collect()
}

/// The slots that the upstream has served, in order.
pub fn served(source: &Source) -> Vec<Timestamp> {
    source.requests().iter().filter(|call| call.status == Some(200)).filter_map(Request::slot).collect()
}

pub fn has_logged(world: &World, text: &str) -> bool {
    world.history().lines.iter().any(|line| line.text.contains(text))
}

pub async fn steer(world: &'static World, action: &str) {
    world.post(&format!("{TENANT}/{action}"), json!({})).await;
}

/// Starts a scheduler, a slot worker and the API, and waits for the scheduler to take over.
pub async fn fleet(world: &'static World) -> [Replica; 3] {
    let fleet = [Role::Scheduler, Role::SlotWorker, Role::Api].map(|role| world.start(role));
    logs(&fleet[0], "this is now the active scheduler").await;
    sleep(Duration::from_secs(1)).await;
    fleet
}

/// Stops the fleet, and starts one on the config as it now is.
pub async fn restart(world: &'static World, old: &[Replica; 3]) -> [Replica; 3] {
    futures::future::join_all(old.iter().map(Replica::terminate)).await;
    fleet(world).await
}

pub async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}
