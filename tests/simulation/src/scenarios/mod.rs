//! Scripted runs, each named for its guarantee, and what they share. Every one is a test.

mod holes;
mod outages;

use std::{collections::BTreeSet, fmt::Debug, time::Duration};

use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use paceline_broker::{Broker, Depth};
use paceline_simulator::metrics::{Request, Source};
use tokio::time::sleep;

use crate::world::{OPERATOR, Replica, Role, UPSTREAMS, World};

pub type Scenario = fn(&'static World) -> LocalBoxFuture<'static, ()>;

macro_rules! scenarios {
    ($($module:ident::$name:ident,)*) => {
        vec![$((
            concat!(stringify!($module), "::", stringify!($name)),
            (|world| Box::pin($module::$name(world))) as Scenario,
        )),*]
    };
}

pub fn all() -> Vec<(&'static str, Scenario)> {
    scenarios![
        holes::a_standby_takes_over_from_a_killed_scheduler_and_a_frozen_one_steps_down,
        holes::downtime_a_purged_queue_and_deleted_items_all_heal_without_refetching_the_rest,
        holes::a_deep_or_paused_lane_gets_no_more_jobs_and_the_audit_does_not_multiply_them,
        holes::a_dead_slot_gets_another_chance_only_if_its_cause_may_pass,
        outages::an_upstream_that_is_down_gets_only_probes_and_then_every_slot_arrives,
        outages::a_rejected_key_gets_only_probes_and_then_every_slot_arrives,
        outages::one_failing_series_does_not_stop_the_others_of_its_lane,
        outages::history_that_the_upstream_refuses_does_not_stop_recent_holes_from_filling,
    ]
}

const METRIC: &str = "acme#calls";
const LIVE: &str = "acme.slots.ai";
const BACKFILL: &str = "acme.slots.ai.backfill";

/// How long a condition may take to come true.
const DEADLINE: Duration = Duration::from_secs(60);

/// Configures tenant `acme`, with the upstream `ai` and the series `calls`.
fn add_acme(world: &World, start: Timestamp) -> Source {
    world.configure(&format!(
        "api.tokens = [{{ token = '{OPERATOR}', role = 'operator' }}]
         tenants.acme.upstreams.ai.base_url = '{UPSTREAMS}/acme'
         tenants.acme.series.calls.upstream = 'ai'
         tenants.acme.series.calls.start = '{start}'"
    ));
    world.upstreams().metrics().source("acme")
}

/// The same, with one-second slots and an audit that runs often.
fn add_busy_acme(world: &World, start: Timestamp) -> Source {
    world.configure(
        "scheduler.audit_every = '2s'
         tenants.acme.upstreams.ai.timeout = '5s'
         tenants.acme.series.calls.slot = '1s'
         tenants.acme.series.calls.settle = '1s'",
    );
    add_acme(world, start)
}

/// Starts a replica, and gives it time to get ready.
async fn start(world: &'static World, role: Role) -> Replica {
    let replica = world.start(role);
    sleep(Duration::from_millis(100)).await;
    replica
}

async fn start_fleet(world: &'static World) {
    tokio::join!(start(world, Role::Scheduler), start(world, Role::SlotWorker), start(world, Role::Api));
}

fn seconds_ago(world: &World, seconds: i64) -> Timestamp {
    Timestamp::from_second(world.now().as_second() - seconds).unwrap()
}

/// Waits until what `look` sees is right, and returns it.
async fn eventually<T: Debug>(what: &str, look: impl AsyncFn() -> T, is_right: impl Fn(&T) -> bool) -> T {
    let deadline = tokio::time::Instant::now() + DEADLINE;
    loop {
        let seen = look().await;
        if is_right(&seen) {
            return seen;
        }
        assert!(
            tokio::time::Instant::now() < deadline,
            "it never came true that {what}; last seen: {seen:?}"
        );
        sleep(Duration::from_millis(500)).await;
    }
}

/// Waits until a replica has logged `text`, and returns when it did.
async fn logs(replica: &Replica, text: &str) -> Timestamp {
    eventually(&format!("{} logs {text}", replica.name), async || replica.logged(text), Option::is_some)
        .await
        .unwrap()
}

fn stored(world: &World, metric: &str) -> BTreeSet<Timestamp> {
    world.database.points().into_keys().filter(|(name, _)| name == metric).map(|(_, slot)| slot).collect()
}

/// Waits until every one-second slot from `start` to the present is stored.
async fn whole_since(world: &World, metric: &str, start: Timestamp) {
    let wanted =
        (start.as_second()..world.now().as_second()).map(|second| Timestamp::from_second(second).unwrap());
    let wanted: BTreeSet<_> = wanted.collect();
    let holes = async || &wanted - &stored(world, metric);
    eventually(&format!("{metric} has no holes"), holes, BTreeSet::is_empty).await;
}

/// The slots that the upstream was asked for more than once.
fn fetched_twice(source: &Source) -> BTreeSet<Timestamp> {
    let mut seen = BTreeSet::new();
    source.requests().iter().filter_map(Request::slot).filter(|slot| !seen.insert(*slot)).collect()
}

async fn depth(world: &World, queue: &str) -> Depth {
    world.broker.depth(&queue.parse().unwrap()).await.unwrap()
}
