//! What the scenarios about rows share: a series of usage by model, and the truth to compare it with.

use std::collections::BTreeMap;

use paceline_simulator::metrics::Usage;
use serde_json::{Value, json};

use super::{ranges::*, *};

pub const HOUR: Duration = Duration::from_hours(1);

/// Configures `calls` as usage by model, in slots of `width`. `keys` are further lines about the series.
pub fn add_usage(world: &World, start: Timestamp, width: Duration, keys: &[&str], usage: Usage) -> Source {
    let (seconds, source) = (width.as_secs(), add_acme(world, start));
    let own = [
        "path = '/organization/usage/completions?start_time={from_unix}&end_time={to_unix}'",
        &format!("query = {{ bucket_width = '{seconds}s', limit = 168, group_by = 'model' }}"),
        &format!("slot = '{seconds}s'"),
        "total = 'requests'",
        "rows = '.data[] as $b | $b.results[] | {from: $b.start_time, labels: {model}, values: {requests: .num_model_requests}}'",
        "next = 'select(.has_more) | {page: .next_page}'",
    ];
    own.iter().chain(keys).for_each(|line| world.configure(&format!("tenants.acme.series.calls.{line}")));
    source.set_usage(usage);
    source
}

pub fn in_pages_of(buckets: u32) -> Usage {
    Usage { buckets_in_a_page: Some(buckets), ..Usage::default() }
}

/// So many hours from the start of 2026.
pub fn hours(count: u32) -> Times {
    past(0..count * 720)
}

pub async fn points(world: &'static World, times: &Times) -> Vec<Value> {
    let path = format!("{TENANT}/series/calls?from={:.0}&to={:.0}&limit=10000", times.start, times.end);
    serde_json::from_value(world.get(&path).await["points"].take()).unwrap()
}

pub async fn changes(world: &'static World, times: &Times) -> Vec<Value> {
    let path = format!("{TENANT}/series/calls/revisions?from={:.0}&to={:.0}", times.start, times.end);
    serde_json::from_value(world.get(&path).await["revisions"].take()).unwrap()
}

/// Asserts that every slot is stored with exactly the rows and the total that the upstream has now.
pub async fn assert_whole(world: &'static World, source: &Source, times: &Times, width: Duration) {
    let points = points(world, times).await;
    assert_eq!(points.len(), slots(times, width).len());
    for (point, slot) in points.iter().zip(slots(times, width)) {
        let truth = source.true_usage(slot, width, world.now());
        let row = |row: &Value| {
            (row["labels"]["model"].as_str().unwrap().to_owned(), row["values"]["requests"].as_u64().unwrap())
        };
        let rows: BTreeMap<_, _> = point["rows"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(
            (&point["slot"], &point["value"], &rows),
            (&json!(slot), &json!(truth.values().sum::<u64>()), &truth)
        );
    }
}

/// Waits until the upstream's log is right. It looks often enough to stop a worker before its next step.
pub async fn called(source: &Source, is_right: impl Fn(&[Request]) -> bool) {
    let wait = async {
        while !is_right(&source.requests()) {
            sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(DEADLINE, wait).await.expect("the calls never came");
}
