//! The exchanges and queues, and their arguments. RabbitMQ refuses to redeclare a queue with other
//! arguments, so a change here needs new queue names.
//!
//! ```text
//! publish ──────────────────────────────────────────────▶ <prefix>.<tenant>.<lane> ─ delivery limit ─┐
//! publish later ─▶ <prefix>.delay.<n>s ─ TTL ─▶ <prefix>.return ─ by queue name ─▲                   │
//!                                                      └─ no such queue ─▶ <prefix>.dead ◀───────────┘
//! ```

use std::time::Duration;

use lapin::{
    Channel, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use paceline_messages::Queue;

use crate::{BrokerError, DELAYS, Depth};

/// How often a message may go down with its consumer before the broker dead-letters it. It is well
/// above RabbitMQ's default of 20, since prefetched jobs are charged for crashes that others cause.
const DELIVERY_LIMIT: i32 = 50;
/// For queues that must never drop a message. "No limit" has no spelling that is safe on RabbitMQ 3 and 4.
const NO_DELIVERY_LIMIT: i32 = i32::MAX;

/// The names of one fleet. Prefix and tenant names are short enough for every one to be a `ShortString`.
pub struct Topology {
    pub prefix: String,
}

impl Topology {
    /// The fan-out exchange for hints.
    pub fn control(&self) -> String {
        format!("{}.control", self.prefix)
    }

    /// Both a delay queue and the exchange in front of it.
    pub fn delay(&self, delay: Duration) -> String {
        format!("{}.delay.{}s", self.prefix, delay.as_secs())
    }

    fn returns(&self) -> String {
        format!("{}.return", self.prefix)
    }

    /// Declares what all lanes share.
    pub async fn declare_shared(&self, channel: &Channel) -> lapin::Result<()> {
        let dead = Queue::Dead.name(&self.prefix);
        exchange(channel, &self.control(), ExchangeKind::Fanout, FieldTable::default()).await?;
        exchange(channel, &dead, ExchangeKind::Fanout, FieldTable::default()).await?;
        self.declare(channel, &Queue::Dead).await?;
        // Without this catch-all, one job for a deleted queue would stall a delay queue for every tenant.
        exchange(
            channel,
            &self.returns(),
            ExchangeKind::Direct,
            table([("alternate-exchange", text(&dead))]),
        )
        .await?;

        for delay in DELAYS.map(Duration::from_secs) {
            let name = self.delay(delay);
            let mut arguments = dead_lettering(&self.returns(), NO_DELIVERY_LIMIT);
            arguments.insert("x-message-ttl".into(), AMQPValue::LongInt(delay.as_millis() as i32));
            exchange(channel, &name, ExchangeKind::Fanout, FieldTable::default()).await?;
            quorum_queue(channel, &name, arguments).await?;
            bind(channel, &name, &name).await?;
        }
        Ok(())
    }

    pub async fn declare(&self, channel: &Channel, queue: &Queue) -> lapin::Result<()> {
        let (name, dead) = (queue.name(&self.prefix), Queue::Dead.name(&self.prefix));
        let (arguments, source) = match queue {
            Queue::Dead => (table([("x-delivery-limit", AMQPValue::LongInt(NO_DELIVERY_LIMIT))]), dead),
            _ => (dead_lettering(&dead, DELIVERY_LIMIT), self.returns()),
        };
        quorum_queue(channel, &name, arguments).await?;
        bind(channel, &name, &source).await
    }

    /// How many messages are in the delay queues. It fails as [`measure`] does.
    pub async fn delayed(&self, channel: &Channel) -> Result<u64, BrokerError> {
        let mut delayed = 0;
        for delay in DELAYS.map(Duration::from_secs) {
            delayed += measure(channel, &self.delay(delay)).await?.ready;
        }
        Ok(delayed)
    }
}

/// A missing queue is [`BrokerError::Unroutable`], and closes the channel.
pub async fn measure(channel: &Channel, name: &str) -> Result<Depth, BrokerError> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    match channel.queue_declare(name.into(), passive, FieldTable::default()).await {
        Ok(queue) => Ok(Depth { ready: queue.message_count().into(), consumers: queue.consumer_count() }),
        Err(error) if is_missing(&error) => Err(BrokerError::Unroutable(name.into())),
        Err(error) => Err(error.into()),
    }
}

/// A queue that exists but does not answer also gives a 404, but with another message.
fn is_missing(error: &lapin::Error) -> bool {
    matches!(error.kind(), lapin::ErrorKind::ProtocolError(error) if error.get_id() == 404 && error.get_message().as_str().contains("no queue"))
}

fn dead_lettering(exchange: &str, delivery_limit: i32) -> FieldTable {
    table([
        ("x-dead-letter-exchange", text(exchange)),
        // Unless both of these are set, the broker silently falls back to at-most-once.
        ("x-dead-letter-strategy", text("at-least-once")),
        ("x-overflow", text("reject-publish")),
        ("x-delivery-limit", AMQPValue::LongInt(delivery_limit)),
    ])
}

async fn quorum_queue(channel: &Channel, name: &str, mut arguments: FieldTable) -> lapin::Result<()> {
    arguments.insert("x-queue-type".into(), text("quorum"));
    let options = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(name.into(), options, arguments).await.map(drop)
}

async fn exchange(
    channel: &Channel,
    name: &str,
    kind: ExchangeKind,
    arguments: FieldTable,
) -> lapin::Result<()> {
    channel
        .exchange_declare(
            name.into(),
            kind,
            ExchangeDeclareOptions { durable: true, ..Default::default() },
            arguments,
        )
        .await
}

pub async fn bind(channel: &Channel, queue: &str, exchange: &str) -> lapin::Result<()> {
    channel
        .queue_bind(
            queue.into(),
            exchange.into(),
            queue.into(),
            QueueBindOptions::default(),
            FieldTable::default(),
        )
        .await
}

pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, AMQPValue)>) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert(name.into(), value);
    }
    table
}

pub fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}
