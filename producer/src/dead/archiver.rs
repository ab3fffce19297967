//! Moves the dead queue into the store, where letters can be searched without spending deliveries.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use paceline_messages::{CorrelationId, Job, Queue, Reason, codec, correlation::Traceparent};
use paceline_platform::{
    broker::{Delivery, Message},
    config::Config,
    supervise, text,
};
use paceline_store::dead_letters::{BODY_KEPT, DeadLetter};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::Fleet;

const PREFETCH: u16 = 16;
const RETRY_AFTER: Duration = Duration::from_secs(3);

pub async fn run(fleet: &Fleet, stop: &CancellationToken) {
    let (sink, mut deliveries) = mpsc::unbounded_channel();
    let subscription = fleet.broker.consume(&Queue::Dead, PREFETCH, sink);
    let deliveries = futures::stream::poll_fn(|context| deliveries.poll_recv(context));
    let unsubscribe = async {
        stop.cancelled().await;
        drop(subscription);
    };
    tokio::join!(
        unsubscribe,
        deliveries.for_each_concurrent(None, |delivery| archive(fleet, delivery, stop))
    );
}

async fn archive(fleet: &Fleet, delivery: Delivery, stop: &CancellationToken) {
    let letter = letter(&delivery.message, &fleet.config.current(), fleet.store.now());
    while let Err(error) = fleet.store.archive(&letter).await {
        tracing::warn!(%error, "cannot archive a dead letter yet");
        if !supervise::sleep(RETRY_AFTER, stop).await {
            return;
        }
        // The store may never take this letter, so it goes to the back of the queue and holds up no other.
        // It takes its correlation ID along, which keeps its ID the same if the write did get through.
        let mut message = delivery.message.clone();
        message.headers.correlation_id = Some(letter.correlation_id.to_string());
        if fleet.broker.publish(&Queue::Dead, &[message]).await.is_ok() {
            delivery.ack().await;
            return;
        }
    }
    // A worker has already logged the letters that it made.
    if matches!(
        Reason::from_word(&letter.reason),
        Some(Reason::DeliveryLimit | Reason::QueueMissing | Reason::Broker)
    ) {
        super::replay::note(fleet, &letter, "dead", &format!("{}: {}", letter.reason, letter.detail)).await;
    }
    // Anyone can write a reason into a header, and a label's values must stay few.
    let reason = Reason::from_word(&letter.reason).map_or("other", Reason::as_str);
    metrics::counter!("paceline_dead_letters_total", "reason" => reason).increment(1);
    delivery.ack().await;
}

/// Anyone can publish to the dead queue, so every field is cut to a size that the store will take.
fn letter(message: &Message, config: &Config, now: Timestamp) -> DeadLetter {
    let Message { body, headers } = message;
    let queue = headers.queue.as_ref().and_then(|name| name.parse::<Queue>().ok());
    let slot = match codec::decode(body) {
        Ok(Job::CollectSlot(job)) if queue.as_ref().and_then(Queue::tenant) == Some(&job.tenant) => {
            let series = config.tenants.get(&job.tenant).and_then(|tenant| tenant.series.get(&job.series));
            Some((job.series, series.map_or(job.slot, |series| series.slot.slot_at(job.slot).start())))
        }
        _ => None,
    };
    DeadLetter {
        queue,
        slot,
        reason: text::excerpt(headers.reason.as_deref().unwrap_or(Reason::Broker.as_str()), 64),
        detail: text::excerpt(
            headers.detail.as_deref().unwrap_or("it was published straight to the dead queue"),
            1000,
        ),
        correlation_id: CorrelationId::accept(
            headers.correlation_id.clone().or_else(|| codec::correlation_id(body)).as_deref(),
        )
        .id,
        traceparent: headers.traceparent.clone().filter(|text| Traceparent::parse(text).is_some()),
        attempts: headers.attempts,
        published_at: headers.published_at,
        died_at: now,
        body: body[..body.len().min(BODY_KEPT)].to_vec(),
        size: message.size(),
        discarded: false,
    }
}
