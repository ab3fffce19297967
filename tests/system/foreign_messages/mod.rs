//! Whatever another client puts in a message, it ends stored or dead, and no connection drops.

mod raw;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use self::raw::{FRAME_MAX, Properties, Publisher, entry, long, property::*, short, sized};
use crate::harness::*;

/// A UUID's 16 bytes, as pika sends them.
const BINARY: &[u8] = b"\x9f\x1c\xe2\x00\xff\x83\x4a\x11\xb7\xc0\xfe\x01\x80\x7d\xd3\x5e";

fn headers(entries: &[Vec<u8>]) -> Properties {
    [(HEADERS, long(&entries.concat()))].into()
}

fn cases() -> Vec<(&'static str, Properties)> {
    let text = |name: &str, value: &[u8]| entry(name.as_bytes(), &sized(b'S', value));
    let binary_name = entry(BINARY, &sized(b'S', BINARY));
    let strings =
        [CONTENT_TYPE, CONTENT_ENCODING, CORRELATION_ID, REPLY_TO, MESSAGE_ID, TYPE, APP_ID, CLUSTER_ID];
    let nested =
        |kind, wrap: fn(&[u8]) -> Vec<u8>| (0..2000).fold(vec![b'V'], |inner, _| sized(kind, &wrap(&inner)));
    let types = [("V", 0), ("tbB", 1), ("su", 2), ("Iif", 4), ("D", 5), ("ldT", 8)].map(|(kinds, width)| {
        kinds.bytes().flat_map(|kind| entry(&[kind], &[vec![kind], vec![0xfe; width]].concat())).collect()
    });
    let ours = [
        "x-correlation-id",
        "traceparent",
        "x-published-at",
        "x-attempts",
        "x-reason",
        "x-detail",
        "x-queue",
        "x-body-size",
    ];
    let death = [text("reason", BINARY), text("queue", BINARY), binary_name.clone()];
    vec![
        ("a binary correlation ID", [(CORRELATION_ID, short(BINARY))].into()),
        ("a NUL in the correlation ID", [(CORRELATION_ID, short(b"a\0b"))].into()),
        ("every short string binary", strings.map(|bit| (bit, short(&[0xff; 255]))).into()),
        (
            "a user, a priority and a time",
            [(USER_ID, short(b"guest")), (PRIORITY, vec![255]), (TIMESTAMP, vec![0xff; 8])].into(),
        ),
        ("a binary header name", headers(std::slice::from_ref(&binary_name))),
        ("a nested binary name", headers(&[entry(b"a", &sized(b'A', &sized(b'F', &binary_name)))])),
        ("deep tables", headers(&[entry(b"a", &nested(b'F', |inner| entry(b"a", inner)))])),
        ("deep arrays", headers(&[entry(b"a", &nested(b'A', <[u8]>::to_vec))])),
        ("every type of field", headers(&types)),
        ("a header that fills a frame", headers(&[text("a", &[b'x'; FRAME_MAX - 40])])),
        ("our headers, huge and binary", headers(&ours.map(|name| text(name, &BINARY.repeat(1000))))),
        ("our headers, empty", headers(&ours.map(|name| text(name, b"")))),
        (
            "our headers, as tables",
            headers(&ours.map(|name| entry(name.as_bytes(), &sized(b'F', &binary_name)))),
        ),
        (
            "the most attempts",
            headers(&[text("x-attempts", b"4294967295"), text("x-published-at", b"-009999-01-03T00:00:00Z")]),
        ),
        ("a death that is text", headers(&[text("x-death", BINARY)])),
        (
            "a death that is binary",
            headers(&[entry(b"x-death", &sized(b'A', &sized(b'F', &death.concat())))]),
        ),
    ]
}

fn assert_never_reconnected(fleet: &Fleet) {
    for process in [&fleet.scheduler, &fleet.worker, &fleet.api] {
        let log = process.log();
        assert_eq!(log.matches("connected to the broker").count(), 1, "{log}");
        assert!(!log.contains("the subscription ended"), "{log}");
    }
}

fn count(letters: &[Value], reason: &str) -> usize {
    letters.iter().filter(|letter| letter["reason"] == reason && letter["tenant"] == "acme").count()
}

#[tokio::test]
async fn no_property_or_header_drops_a_connection_or_blocks_a_queue() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let [lane, dead, hints] =
        [&slot_queue("acme"), "dead", "control"].map(|name| format!("{}.{name}", rig.prefix));
    let (mut publisher, cases) = (Publisher::connect(&rig.broker_url).await, cases());

    // With no worker yet, these expire, and the broker adds its own headers as it dead-letters them.
    for (what, mut properties) in cases.clone() {
        properties.insert(EXPIRATION, short(b"1"));
        publisher
            .publish(what, "", lane.as_bytes(), &properties, format!("expired: {what}").as_bytes())
            .await;
    }
    let amqp = rig.amqp().await;
    eventually("they have expired", async || {
        let depth = amqp.depth("dead").await as usize;
        if depth == cases.len() { Ok(()) } else { Err(depth) }
    })
    .await;

    let fleet = rig.start_fleet().await;
    for ((what, properties), slot) in cases.iter().zip(slots(100)) {
        publisher.publish(what, &hints, BINARY, properties, BINARY).await;
        publisher.publish(what, &dead, BINARY, properties, what.as_bytes()).await;
        publisher.publish(what, "", lane.as_bytes(), properties, what.as_bytes()).await;
        publisher
            .publish(what, "", lane.as_bytes(), properties, slot_job("acme", slot).to_string().as_bytes())
            .await;
    }
    // A copy reaches the lane's queue under a routing key that is not the queue's name.
    let copied = headers(&[entry(b"CC", &sized(b'A', &sized(b'S', lane.as_bytes())))]);
    publisher
        .publish("a copy", "", BINARY, &copied, slot_job("acme", slot(100)).to_string().as_bytes())
        .await;

    assert_true_counts(&rig.stored("acme", cases.len() + 1).await);
    let letters = rig.dead_letters(3 * cases.len()).await;
    assert_eq!(letters.len(), 3 * cases.len());
    assert_eq!([count(&letters, "undecodable"), count(&letters, "broker")], [cases.len(); 2], "{letters:#?}");
    assert_never_reconnected(&fleet);
}

#[tokio::test]
async fn a_body_of_any_size_is_dead_with_its_true_size() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let fleet = rig.start_fleet().await;
    let [lane, dead, hints] =
        [&slot_queue("acme"), "dead", "control"].map(|name| format!("{}.{name}", rig.prefix));
    let mut publisher = Publisher::connect(&rig.broker_url).await;
    // Each large letter costs the unoptimised store seconds, so there are only two.
    let sizes = [0, 15_000_000];
    for size in sizes {
        for (exchange, key) in [(hints.as_str(), ""), (dead.as_str(), ""), ("", lane.as_str())] {
            publisher
                .publish("a body", exchange, key.as_bytes(), &Properties::new(), &vec![0xff; size])
                .await;
        }
    }
    rig.amqp().await.publish_slots("acme", slots(1)).await;

    assert_true_counts(&rig.stored("acme", 1).await);
    let (letters, mut found) = (rig.dead_letters(2 * sizes.len()).await, Vec::new());
    for letter in &letters {
        let whole = rig.api().get(&format!("/v1/dead/{}", letter["id"].as_str().unwrap())).await.expect(200);
        found.push(whole["size"].as_u64().unwrap() as usize);
    }
    found.sort_unstable();
    assert_eq!(found, sizes.map(|size| [size; 2]).concat());
    assert!(letters.iter().any(|letter| letter["detail"].as_str().unwrap().contains("15000000 bytes")));
    assert_never_reconnected(&fleet);
}

#[tokio::test]
async fn letters_that_the_store_refuses_hold_up_no_other_and_are_not_lost() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let (port, store) = (Port::reserve(), rig.store.url.clone());
    let refuse_some = move |headers: HeaderMap, body: Bytes| {
        let store = store.clone();
        async move {
            if String::from_utf8_lossy(&body).contains("unwanted") {
                let error =
                    json!({"__type": "com.amazon.coral.validate#ValidationException", "message": "no"});
                return (StatusCode::BAD_REQUEST, Bytes::from(error.to_string()));
            }
            let reply = http().post(store).headers(headers).body(body).send().await.unwrap();
            (reply.status(), reply.bytes().await.unwrap())
        }
    };
    let listener = tokio::net::TcpListener::bind(port.address()).await.unwrap();
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(refuse_some)).await });

    // More of them than the archiver holds at once.
    let amqp = rig.amqp().await;
    amqp.publish_all("dead", (0..20).map(|n| (vec![n], with_header("x-detail", "unwanted")))).await;
    amqp.publish("dead", "last", with_header("x-detail", "welcome")).await;
    let _api = rig.start(Program::Api).await;
    rig.set("store.endpoint", port.url());
    let mut scheduler = rig.start(Program::Scheduler).await;
    assert_eq!(rig.dead_letters(1).await[0]["detail"], "welcome");

    assert!(scheduler.terminate().await.success());
    rig.set("store.endpoint", rig.store.url.clone());
    let _scheduler = rig.start(Program::Scheduler).await;
    assert_eq!(rig.dead_letters(21).await.len(), 21);
}
