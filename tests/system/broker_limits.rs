//! The fleet works within Amazon MQ's default limit of ten consumers on a channel.

use paceline_broker::{Broker as _, Message, Rabbit};
use paceline_config::{self as config, Template};
use paceline_messages::{Headers, Queue};
use tokio::sync::mpsc;

use crate::harness::*;

#[tokio::test]
async fn ten_consumers_on_a_channel_are_enough() {
    let broker = Broker::running_version_4(&["consumer_max_per_channel = 10"]).await;
    channels_are_opened_as_needed_and_closed_once_unused(&broker).await;
    many_tenants_and_a_backfill_cause_no_reconnect(&broker).await;
}

/// The number of consumers on each channel of the node.
async fn channels(broker: &Broker) -> Vec<u32> {
    let listed = broker.ctl(&["list_channels", "consumer_count", "--silent"]).await;
    let mut counts: Vec<u32> = listed.lines().map(|line| line.trim().parse().unwrap()).collect();
    counts.sort_unstable();
    counts
}

async fn channels_are_opened_as_needed_and_closed_once_unused(broker: &Broker) {
    let config = config::Broker { url: vec![Template::literal(&broker.url)], ..Default::default() };
    let client = Rabbit::start(&config, "test").unwrap();
    let (queue, (sink, mut deliveries)): (Queue, _) = ("a.rooms".parse().unwrap(), mpsc::unbounded_channel());
    let consume = || client.consume(&queue, 1, sink.clone());
    let has_consumers = async |count| {
        eventually("the consumers are there", async || client.depth(&queue).await.unwrap().consumers == count)
            .await
    };

    let mut subscriptions: Vec<_> = (0..25).map(|_| consume()).collect();
    has_consumers(25).await;
    let busy: Vec<_> = channels(broker).await.into_iter().filter(|count| *count > 0).collect();
    assert_eq!(busy, [1, 5, 10, 10], "one is for hints");

    // Each new consumer races with the cancel of an old one.
    for round in 0..200 {
        subscriptions[round % 25] = consume();
        client.depth(&queue).await.unwrap();
    }
    has_consumers(25).await;
    client.publish(&queue, &[Message { body: Vec::new(), headers: Headers::default() }]).await.unwrap();
    let held = tokio::time::timeout(PATIENCE, deliveries.recv()).await.unwrap().unwrap();
    subscriptions.clear();

    let only = async |expected: &[u32]| {
        eventually("idle channels are closed", async || {
            let open = channels(broker).await;
            if open == expected { Ok(()) } else { Err(open) }
        })
        .await
    };
    only(&[0, 1]).await;
    assert!(held.ack().await, "its channel was closed under it");
    client.close().await;
}

async fn many_tenants_and_a_backfill_cause_no_reconnect(broker: &Broker) {
    let rig = Rig::on(broker).await;
    let tenants: Vec<_> = (0..45).map(|number| format!("t{number}")).collect();
    tenants.iter().for_each(|tenant| rig.add_tenant(tenant));
    rig.setup().await;
    let (worker, amqp) = (rig.start(Program::SlotWorker).await, rig.amqp().await);
    for tenant in &tenants {
        amqp.consumed_by(&slot_queue(tenant), 1).await;
        amqp.consumed_by(&backfill_queue(tenant), 1).await;
    }

    amqp.publish_slots_to(&backfill_queue("t0"), "t0", slots(500)).await;
    amqp.publish_slots("t44", slots(1)).await;
    assert_true_counts(&rig.stored("t0", 500).await);
    assert_true_counts(&rig.stored("t44", 1).await);
    let log = worker.log();
    assert_eq!(log.matches("connected to the broker").count(), 1, "{log}");
}
