//! How a record names a queue, so that replicas of every version can read it.
//!
//! In release 0.1.0, one record whose `queue` is of a lane that it does not know fails the whole listing, and with
//! it `status`. So `queue` always holds a name that it can parse. For a newer lane that is a stand-in of the same
//! tenant, and the real name is beside it as text. A reader that cannot parse the real name keeps the stand-in.

use paceline_messages::{Lane, Queue};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

const STAND_IN: &str = "slots.another-kind";

#[derive(Serialize, Deserialize)]
struct Stored {
    queue: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    real_queue: Option<String>,
}

pub fn serialize<'a, S: Serializer>(queue: impl Into<Option<&'a Queue>>, to: S) -> Result<S::Ok, S::Error> {
    let queue = queue.into();
    let name = queue.map(Queue::to_string);
    let stored = match queue {
        Some(Queue::Work { tenant, lane: Lane::Custom(_), .. }) => {
            Stored { queue: Some(format!("{tenant}.{STAND_IN}")), real_queue: name }
        }
        _ => Stored { queue: name, real_queue: None },
    };
    stored.serialize(to)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Queue, D::Error> {
    optional(from)?.ok_or_else(|| D::Error::missing_field("queue"))
}

pub fn optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Queue>, D::Error> {
    let Stored { queue, real_queue } = Stored::deserialize(from)?;
    match real_queue.and_then(|name| name.parse().ok()) {
        Some(real) => Ok(Some(real)),
        None => queue.map(|name| name.parse()).transpose().map_err(D::Error::custom),
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_dynamodb::types::AttributeValue::S;

    use crate::{Item, processes::QueueLoad};

    fn load(queue: &str) -> QueueLoad {
        QueueLoad { queue: queue.parse().unwrap(), held: 1, budget: "b".into(), rate: 0.5 }
    }

    #[test]
    fn a_record_of_a_lane_that_its_reader_does_not_know_is_still_read() {
        let mut item: Item = serde_dynamo::to_item(load("acme.kinds.issues")).unwrap();
        assert_eq!(item["queue"], S("acme.slots.another-kind".into()));
        assert_eq!(serde_dynamo::from_item::<_, QueueLoad>(item.clone()).unwrap(), load("acme.kinds.issues"));

        item.insert("real_queue".into(), S("acme.of.a.later.release".into()));
        assert_eq!(serde_dynamo::from_item::<_, QueueLoad>(item).unwrap(), load("acme.slots.another-kind"));
    }
}
