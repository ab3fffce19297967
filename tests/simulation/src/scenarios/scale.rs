//! A series has a record of its own, so a tenant may have any number.

use serde_json::json;

use super::{ranges::*, *};

/// Runs `count` hourly series beside a fast one, until that has moved its checkpoint.
pub async fn many_series(world: &'static World, count: usize) {
    let now = seconds_ago(world, 0);
    let (since, hour) = (now - Duration::from_hours(1), Duration::from_hours(1));
    add_acme(world, now);
    // Its checkpoint moves first after 25 minutes.
    world.configure("tenants.acme.series.calls.slot = '1m'");
    let series = (0..count).map(|number| {
        format!(
            "tenants.acme.series.s{number} = {{ upstream = 'ai', slot = '{}s', start = '{since}' }}",
            hour.as_secs()
        )
    });
    world.configure(&Vec::from_iter(series).join("\n"));
    fleet(world).await;
    let written = async || world.history().writes.len();
    within(300, "each has its slot", written, |written| *written > count + 3).await;
    pass(120).await;
    assert_eq!(world.database.points().keys().filter(|(_, slot)| *slot == since).count(), count);

    let writes = || {
        let mut others = world.history().ledger_writes.clone();
        (others.remove(&format!("series#{METRIC}")).unwrap().count, others)
    };
    let before = writes();
    let after = within(1800, "the fast one is saved", async || writes(), |now| now.0 > before.0).await;
    assert!(after.1 == before.1 && after.1.len() == count, "the records of others were written");
    assert!(
        after.1.values().all(|it| it.count <= 3 && it.most_bytes < 1000),
        "{:?}",
        after.1.first_key_value()
    );
    assert_eq!(world.get("/v1/status").await["problems"], json!([]));
}

pub async fn a_fast_series_rewrites_no_record_of_the_many_beside_it(world: &'static World) {
    many_series(world, 100).await;
}
