//! A series that the upstream refuses altogether opens its circuit. Slots that it refuses one by one are dead letters.

use paceline_simulator::metrics::{Failure, Reply};

use super::{ranges::*, *};

async fn opens_its_circuit(world: &'static World, failure: Failure, reason: &str) {
    let since = seconds_ago(world, 0);
    let source = add_paced_acme(world, since, "10/s");
    world.configure(&format!(
        "tenants.acme.upstreams.ai.max_attempts = 2
         tenants.acme.series.right = {{ upstream = 'ai', slot = '1m', start = '{since}', path = '/response_count?right&from={{from}}&to={{to}}' }}
         tenants.acme.series.calls.path = '/response_count?wrong&from={{from}}&to={{to}}'"
    ));
    source.fail(failure.matching("wrong"));
    tokio::join!(fleet(world), start(world, Role::SlotWorker));
    pass(300).await;
    let (letters, calls) = (world.dead_letters().await.len(), source.request_count());
    pass(600).await;

    // Unchecked, ten minutes would make 120 letters. Ten of the calls are the other series'.
    let more = (world.dead_letters().await.len() - letters, source.request_count() - calls);
    assert!(
        letters <= 10 && more.0 == 0 && more.1 <= 35,
        "{letters} letters, and then {more:?} more and calls"
    );
    assert!(stored(world, "acme#right").len() >= 14);
    let problems = world.get("/v1/status").await["problems"].to_string();
    assert!(problems.contains("calls failing since"), "{problems}");
    let refused = seconds_ago(world, 400)..seconds_ago(world, 100);
    assert_eq!(gaps(world, &refused).await, [format!("60 missing: {reason}")]);

    source.heal();
    whole(world, &refused, 600).await;
}

pub async fn a_wrong_path_makes_a_few_letters_and_then_gets_only_probes(world: &'static World) {
    opens_its_circuit(world, Failure::status(404), "rejected").await;
}

pub async fn a_wrong_pointer_makes_a_few_letters_and_then_gets_only_probes(world: &'static World) {
    opens_its_circuit(world, Failure::reply(Reply::NoValue), "unreadable_reply").await;
}

pub async fn refused_history_fails_slot_by_slot_and_its_backfill_ends(world: &'static World) {
    let since = seconds_ago(world, 0);
    add_paced_acme(world, since, "10/s").fail(Failure::status(400).matching("from=2026-01-01T00:00"));
    fleet(world).await;
    let done = ends(world, &ask(world, &past(0..30)).await, "done", 60).await;
    assert_eq!((done["stored"].as_u64(), done["failed"].as_u64()), (Some(18), Some(12)));
    assert_eq!(gaps(world, &past(0..30)).await, ["12 dead: rejected"]);
    whole(world, &(since..world.now()), 15).await;
}
