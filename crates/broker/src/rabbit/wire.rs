//! Between our [`Headers`] and AMQP's message properties.

use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable},
};
use paceline_messages::{CorrelationId, Headers, Queue, Reason, codec, headers::DETAIL};

use super::topology::{table, text};
use crate::Message;

const PERSISTENT: u8 = 2;

/// The broker's record of dead-lettering, newest first, and the fields of it that we read.
pub const DEATHS: &str = "x-death";
pub const DEATH_FIELDS: [&str; 2] = ["reason", "queue"];

/// How many bytes of a header's value are sent or read. Together they fit the smallest frame that AMQP allows, and
/// only a detail can be valid and longer.
pub fn value_limit(name: &str) -> usize {
    match name {
        DETAIL => 1750,
        "queue" => 255,
        _ => 160,
    }
}

pub fn properties(message: &Message) -> BasicProperties {
    let bounded = |(name, value): (&'static str, String)| {
        (name, text(&value[..value.floor_char_boundary(value_limit(name))]))
    };
    let headers = table(message.headers.to_pairs().map(bounded));
    let mut properties = BasicProperties::default().with_delivery_mode(PERSISTENT).with_headers(headers);
    // A body that someone typed is republished as it came, and may not be MessagePack.
    if codec::is_message_pack(&message.body) {
        properties = properties.with_content_type(codec::CONTENT_TYPE.into());
    }
    match message.headers.correlation_id.as_deref().map(str::parse::<CorrelationId>) {
        Some(Ok(id)) => properties.with_correlation_id(id.as_str().into()),
        _ => properties,
    }
}

/// The headers of a delivery from `queue`, whose properties have been through the filter.
pub fn headers(properties: &BasicProperties, routing_key: &str, queue: &Queue, prefix: &str) -> Headers {
    let received = properties.headers().as_ref().map(FieldTable::inner);
    let pairs =
        received.into_iter().flatten().filter_map(|(name, value)| Some((name.as_str(), scalar(value)?)));
    let mut headers = Headers::from_pairs(pairs);
    if *queue == Queue::Dead
        && let Some(AMQPValue::FieldArray(deaths)) = received.and_then(|fields| fields.get(DEATHS))
        && let Some(AMQPValue::FieldTable(latest)) = deaths.as_slice().first()
    {
        explain_death(&mut headers, latest, routing_key, prefix);
    }
    headers
}

/// Gives what the broker dead-lettered by itself the headers that a worker would have.
fn explain_death(headers: &mut Headers, death: &FieldTable, routing_key: &str, prefix: &str) {
    let [why, died_in] =
        DEATH_FIELDS.map(|name| death.inner().get(name).and_then(scalar).unwrap_or_default());
    // A delay queue is not where the job belongs, but the routing key is.
    let lane_queue = Queue::from_name(prefix, &died_in);
    let (reason, detail) = match why.as_str() {
        "delivery_limit" => {
            (Reason::DeliveryLimit, "the broker gave up after too many consumers went down holding it".into())
        }
        "expired" if lane_queue.is_none() && died_in.contains(".delay.") => {
            (Reason::QueueMissing, "its queue was deleted while it waited".into())
        }
        other => (Reason::Broker, format!("the broker dead-lettered it: {other}")),
    };
    headers.reason = Some(reason.to_string());
    headers.detail = Some(detail);
    headers.queue = lane_queue.or_else(|| Queue::from_name(prefix, routing_key)).map(String::from);
}

fn scalar(value: &AMQPValue) -> Option<String> {
    Some(match value {
        AMQPValue::LongString(text) => text.to_string(),
        AMQPValue::ByteArray(bytes) => String::from_utf8_lossy(bytes.as_slice()).into_owned(),
        AMQPValue::LongInt(number) => number.to_string(),
        AMQPValue::LongLongInt(number) => number.to_string(),
        _ => return None,
    })
}
