//! The store's conditional writes, against two unrelated implementations of DynamoDB's API.

use std::time::Duration;

use axum::{Json, Router, http::HeaderMap, routing::post};
use futures::{TryStreamExt, future::join_all};
use jiff::{SignedDuration, Timestamp};
use paceline_config as config;
use paceline_messages::{CorrelationId, Lane, Priority, SlotRange, SlotWidth, TenantId, correlation};
use paceline_slots::records::{Decimal, StoreRecords, schedules::Schedule};
use paceline_store::{
    Insertion, Store, StoreError,
    dead_letters::DeadLetter,
    journal::Journal,
    state::{Key, Record},
};
use paceline_workers::pacing::{
    budgets::{self, BudgetRecord, Claim},
    throttle::Throttle,
};
use serde_json::{Value, json};

use crate::harness::{Rig, http, required_env, slot};

const WIDTH: SlotWidth = SlotWidth::from_secs(5).unwrap();

#[tokio::test]
async fn the_embedded_store_keeps_the_contract() {
    let rig = Rig::new().await;
    contract(&rig.store.url).await;
}

#[tokio::test]
async fn moto_keeps_the_contract() {
    contract(&required_env("PACELINE_TEST_MOTO_URL")).await;
}

async fn connect(url: &str) -> Store {
    let unique = format!("{:08x}", rand::random::<u32>());
    Store::connect(
        paceline_env::Env::real(),
        &config::Store {
            endpoint: Some(url.parse().unwrap()),
            region: Some("us-east-1".into()),
            metrics_table: format!("metrics-{unique}"),
            state_table: format!("state-{unique}"),
        },
    )
    .await
}

async fn contract(url: &str) {
    let store = connect(url).await;
    assert_eq!(store.check_tables().await, Err(StoreError::MissingTable));
    assert_eq!(store.create_tables().await.unwrap().len(), 2);
    the_first_write_of_a_point_wins(&store).await;
    assert!(store.create_tables().await.unwrap().is_empty());
    points_are_found_by_range_and_deleted_by_metric(&store).await;
    a_lease_has_one_holder_and_its_token_fences_the_last(&store).await;
    claims_on_a_budget_follow_one_another(&store).await;
    one_episode_is_opened_however_many_report_it(&store).await;
    a_marker_vouches_only_for_earlier_rounds(&store).await;
    dead_letters_are_kept_once_and_apart_by_tenant(&store).await;
    expired_records_are_hidden_and_newer_formats_refused(&store).await;
    the_journal_reads_back_in_order(&store).await;
}

fn range(from: i32, to: i32) -> SlotRange {
    WIDTH.slots(slot(from), slot(to))
}

fn number(text: &str) -> Decimal {
    text.parse().unwrap()
}

fn tenant(name: &str) -> TenantId {
    name.parse().unwrap()
}

async fn the_first_write_of_a_point_wins(store: &Store) {
    let (at, id, long) =
        (WIDTH.slot_at(slot(0)), CorrelationId::random(), number("12345678901234567890.125"));
    assert_eq!(store.records().insert_point("m", at, &long, &id).await, Ok(Insertion::Stored));
    assert_eq!(
        store.records().insert_point("m", at, &number("2"), &id).await,
        Ok(Insertion::Present(Some(long.clone())))
    );
    assert_eq!(store.records().points("m", range(0, 1), 9).await.unwrap()[0].value, long);
    store.records().overwrite_point("m", at, &number("3"), &id).await.unwrap();
    assert_eq!(store.records().points("m", range(0, 1), 9).await.unwrap()[0].value, number("3"));
}

async fn points_are_found_by_range_and_deleted_by_metric(store: &Store) {
    for (metric, n) in [("m", 2), ("m", 4), ("m2", 1)] {
        store
            .records()
            .insert_point(metric, WIDTH.slot_at(slot(n)), &number("1"), &CorrelationId::random())
            .await
            .unwrap();
    }
    let missing = store.records().missing_slots("m", range(0, 4)).await.unwrap();
    assert_eq!(missing.iter().map(|hole| hole.start()).collect::<Vec<_>>(), [slot(1), slot(3)]);
    assert_eq!(store.records().points("m", range(0, 9), 2).await.unwrap().len(), 2);
    assert_eq!(store.records().newest_slot("m").await, Ok(Some(slot(4))));
    let candidates = ["m", "m2", "m3"].map(|metric| range(0, 60).iter().map(move |slot| (metric, slot)));
    let newest = store.records().newest_among(&Vec::from_iter(candidates.into_iter().flatten())).await;
    assert_eq!(newest, Ok([("m".into(), slot(4)), ("m2".into(), slot(1))].into()));
    assert_eq!(store.records().delete_points("m").await, Ok(3));
    assert_eq!(store.records().has_point("m2", WIDTH.slot_at(slot(1))).await, Ok(true));
}

async fn a_lease_has_one_holder_and_its_token_fences_the_last(store: &Store) {
    let (key, hour) = (Key::new("test", "lease"), Duration::from_hours(1));
    let mut first = store.acquire_lease(key.clone(), hour).await.unwrap().unwrap();
    assert!(store.acquire_lease(key.clone(), hour).await.unwrap().is_none());
    store.release_lease(first.clone()).await.unwrap();
    let second = store.acquire_lease(key, hour).await.unwrap().unwrap();
    assert_eq!(store.renew_lease(&mut first, hour).await, Ok(false));

    let save = async |fence| {
        store.records().save_schedule(&tenant("a"), &Schedule { fence, ..Schedule::default() }).await.unwrap()
    };
    assert_eq!(
        [save(second.token).await, save(first.token).await, save(second.token).await],
        [true, false, true]
    );
}

async fn claims_on_a_budget_follow_one_another(store: &Store) {
    let (key, second) = (Key::new("test", "budget"), SignedDuration::from_secs(1));
    let claim = Claim { earliest: slot(0), latest: slot(0) + second, length: second, implausible: slot(9) };
    let idle = BudgetRecord::default();
    let first = budgets::claim(store, key.clone(), &idle, claim).await.unwrap().applied().unwrap();
    assert_eq!(first.next_free(), slot(0) + second);
    assert!(budgets::claim(store, key.clone(), &idle, claim).await.unwrap().applied().is_none());
    let next = budgets::claim(store, key.clone(), &first, claim).await.unwrap().applied().unwrap();
    assert_eq!(next.next_free(), slot(0) + second * 2);
    assert_eq!(
        budgets::claim(store, key, &next, claim).await.unwrap().current(),
        Some(next),
        "it is out of reach"
    );
}

async fn one_episode_is_opened_however_many_report_it(store: &Store) {
    let key = Key::new("test", "throttled");
    for wait in [5, 9, 2] {
        budgets::report_throttle(
            store,
            key.clone(),
            0,
            &Throttle::new(None, None, slot(0), Duration::from_secs(wait)),
        )
        .await
        .unwrap();
    }
    for (episode, share) in [(1, 30.0), (1, 20.0), (0, 999.0)] {
        budgets::report_accepted(store, key.clone(), episode, share).await.unwrap();
    }
    let record = budgets::read(store, key.clone()).await.unwrap();
    assert_eq!((record.episode, record.throttle.as_ref().unwrap().accepted), (1, 50.0));
    assert_eq!(record.paused_until(slot(0)).unwrap().as_second(), slot(0).as_second() + 9);
    budgets::lift_throttle(store, key.clone(), None).await.unwrap();
    assert_eq!(budgets::read(store, key).await.unwrap().paused_until(slot(0)), None);
}

async fn a_marker_vouches_only_for_earlier_rounds(store: &Store) {
    let (a, lane) = (tenant("a"), Lane::Rooms);
    for sent in [2, 1] {
        store.note_marker(&a, &lane, Priority::Live, slot(sent)).await.unwrap();
    }
    store.set_paused(&a, &lane, true).await.unwrap();
    let record = store.lane(&a, &lane).await.unwrap();
    assert_eq!([2, 3].map(|sent| record.has_seen_marker(Priority::Live, slot(sent))), [true, false]);
    assert!(!record.has_seen_marker(Priority::Backfill, slot(1)) && record.paused_at.is_some());
}

async fn dead_letters_are_kept_once_and_apart_by_tenant(store: &Store) {
    let letter = |tenant: &str, n| DeadLetter {
        queue: format!("{tenant}.slots.ai").parse().ok(),
        slot: Some(("s".parse().unwrap(), slot(n))),
        reason: "rejected".into(),
        detail: String::new(),
        correlation_id: "id".parse().unwrap(),
        traceparent: None,
        attempts: 1,
        published_at: None,
        died_at: slot(100),
        body: vec![0, 255, n as u8],
        size: 3,
        discarded: false,
    };
    for letter in [letter("a", 0), letter("a", 0), letter("a", 1), letter("a-b", 0), letter("ab", 0)] {
        store.archive(&letter).await.unwrap();
    }
    let list = async |after: Option<&str>| {
        store.dead_letters(Some(&tenant("a")), after).try_collect::<Vec<_>>().await.unwrap()
    };
    assert_eq!(list(None).await, [letter("a", 0), letter("a", 1)]);
    assert_eq!(list(Some(&letter("a", 0).id())).await, [letter("a", 1)]);

    store.remove_dead_letter(&DeadLetter { died_at: slot(99), ..letter("a", 1) }).await.unwrap();
    store.discard(&letter("a", 0)).await.unwrap();
    assert_eq!(list(None).await, [letter("a", 1)], "a job that has died again keeps its letter");
    let first = store.dead_slots(&tenant("a"), &"s".parse().unwrap(), range(0, 1)).await.unwrap();
    assert_eq!(first, [DeadLetter { discarded: true, ..letter("a", 0) }]);
}

async fn expired_records_are_hidden_and_newer_formats_refused(store: &Store) {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Version<const N: u32> {}
    impl<const N: u32> Record for Version<N> {
        const VERSION: u32 = N;
    }
    let key = Key::new("test", "versioned");
    store.write(key.clone()).put(&Version::<2> {}).await.unwrap();
    assert_eq!(store.get(key.clone()).await, Ok(Some(Version::<3> {})));
    assert!(store.get::<Version<1>>(key.clone()).await.unwrap_err().to_string().contains("upgrade"));
    let update =
        store.write(key.clone()).value(":yes", true).update::<Version<1>>("SET #touched = :yes").await;
    assert!(update.unwrap_err().to_string().contains("upgrade"));
    let untouched =
        store.write(key.clone()).when("attribute_not_exists(#touched)").put(&Version::<2> {}).await;
    assert_eq!(untouched, Ok(true));
    store
        .write(key.clone())
        .expiring(Timestamp::now() - Duration::from_secs(5))
        .put(&Version::<2> {})
        .await
        .unwrap();
    assert_eq!(store.get::<Version<2>>(key).await, Ok(None));
}

async fn the_journal_reads_back_in_order(store: &Store) {
    let (journal, id) = (Journal::start(store.clone()), CorrelationId::random());
    for step in 0..30 {
        correlation::scope(id.clone(), async { journal.record("wait", None, step, "") }).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let entries = crate::harness::eventually("the journal is written", async || {
        Some(store.journal(&id, 99).await.unwrap()).filter(|entries| entries.len() == 30)
    });
    assert!(entries.await.iter().map(|entry| entry.subject.parse::<i32>().unwrap()).eq(0..30));
}

#[tokio::test]
async fn what_a_batch_write_left_unprocessed_is_sent_again() {
    let rig = Rig::new().await;
    let real = rig.store.url.clone();
    // A throttled table: it takes ten writes of each batch, and answers 200 with the rest.
    let throttle = async move |mut headers: HeaderMap, body: String| {
        let (mut input, mut left): (Value, _) = (serde_json::from_str(&body).unwrap(), json!({}));
        for (table, writes) in
            input.get_mut("RequestItems").and_then(Value::as_object_mut).into_iter().flatten()
        {
            let writes = writes.as_array_mut().unwrap();
            if writes.len() > 10 {
                left[table] = writes.split_off(10).into();
            }
        }
        headers.remove("content-length");
        let reply = http().post(real).headers(headers).body(input.to_string()).send().await.unwrap();
        let (status, mut output) = (reply.status(), reply.json::<Value>().await.unwrap());
        if input.get("RequestItems").is_some() {
            output["UnprocessedItems"] = left;
        }
        (status, Json(output))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = connect(&format!("http://{}", listener.local_addr().unwrap())).await;
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(throttle))).into_future());

    store.create_tables().await.unwrap();
    let (one, id) = (number("1"), CorrelationId::random());
    for some in range(0, 30).iter().collect::<Vec<_>>().chunks(5) {
        join_all(
            some.iter().map(async |slot| store.records().insert_point("m", *slot, &one, &id).await.unwrap()),
        )
        .await;
    }
    assert_eq!(store.records().delete_points("m").await, Ok(30));
    assert_eq!(store.records().newest_slot("m").await, Ok(None));
}
