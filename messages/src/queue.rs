//! Lanes, and the names of their queues.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{InvalidName, KindName, TenantId, UpstreamName};

/// One tenant's work against one upstream. It is written `slots.<upstream>`, `rooms` or `kinds.<name>`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Lane {
    /// The series of one metric API.
    Slots(UpstreamName),
    /// The tenant's room calendars.
    Rooms,
    /// The jobs of a kind that another program adds.
    Custom(KindName),
}

impl Lane {
    /// The name of its kind of job, such as `slots`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Slots(_) => "slots",
            Self::Rooms => "rooms",
            Self::Custom(name) => name.as_str(),
        }
    }

    /// The lane's queues: every lane has a live one, and slots have a backfill one too.
    pub fn queues(&self, tenant: &TenantId) -> Vec<Queue> {
        match self {
            Self::Slots(_) => {
                vec![self.queue(tenant, Priority::Live), self.queue(tenant, Priority::Backfill)]
            }
            Self::Rooms | Self::Custom(_) => vec![self.queue(tenant, Priority::Live)],
        }
    }

    /// The queue for work of one priority. Only slots have any but a live one.
    pub fn queue(&self, tenant: &TenantId, priority: Priority) -> Queue {
        let priority = if matches!(self, Self::Slots(_)) { priority } else { Priority::Live };
        Queue::Work { tenant: tenant.clone(), lane: self.clone(), priority }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slots(upstream) => write!(f, "slots.{upstream}"),
            Self::Rooms => f.write_str("rooms"),
            Self::Custom(name) => write!(f, "kinds.{name}"),
        }
    }
}

impl FromStr for Lane {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        match text.split_once('.') {
            Some(("slots", upstream)) => upstream.parse().map(Self::Slots),
            Some(("kinds", name)) => name.parse().map(Self::Custom),
            None if text == "rooms" => Ok(Self::Rooms),
            _ => Err(InvalidName::new("lane", text, "use slots.<upstream>, rooms or kinds.<name>")),
        }
    }
}

impl TryFrom<String> for Lane {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<Lane> for String {
    fn from(lane: Lane) -> Self {
        lane.to_string()
    }
}

/// Which of a lane's queues a job is in. Live work is served first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Priority {
    /// Work that has just become due.
    Live,
    /// History, repairs and replays.
    Backfill,
}

/// A queue that people may publish to. It displays as its name without the fleet's prefix.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Queue {
    /// `<tenant>.<lane>`, followed by `.backfill` for backfill.
    #[non_exhaustive]
    Work {
        /// Whose jobs it holds.
        tenant: TenantId,
        /// What they call.
        lane: Lane,
        /// How urgent they are.
        priority: Priority,
    },
    /// `dead`: failed jobs on their way to the archive.
    Dead,
}

impl Queue {
    /// The name on the broker, such as `paceline.acme.slots.ai`.
    pub fn name(&self, prefix: &str) -> String {
        format!("{prefix}.{self}")
    }

    /// The reverse of [`Queue::name`].
    pub fn from_name(prefix: &str, name: &str) -> Option<Self> {
        name.strip_prefix(prefix)?.strip_prefix('.')?.parse().ok()
    }

    /// Whose jobs the queue holds.
    pub fn tenant(&self) -> Option<&TenantId> {
        match self {
            Self::Work { tenant, .. } => Some(tenant),
            Self::Dead => None,
        }
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Work { tenant, lane, priority: Priority::Live } => write!(f, "{tenant}.{lane}"),
            Self::Work { tenant, lane, priority: Priority::Backfill } => {
                write!(f, "{tenant}.{lane}.backfill")
            }
            Self::Dead => f.write_str("dead"),
        }
    }
}

impl FromStr for Queue {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (tenant, lane, priority) = match text.split('.').collect::<Vec<_>>()[..] {
            ["dead"] => return Ok(Self::Dead),
            [tenant, "rooms"] => (tenant, Lane::Rooms, Priority::Live),
            [tenant, "kinds", name] => (tenant, Lane::Custom(name.parse()?), Priority::Live),
            [tenant, "slots", upstream] => (tenant, Lane::Slots(upstream.parse()?), Priority::Live),
            [tenant, "slots", upstream, "backfill"] => {
                (tenant, Lane::Slots(upstream.parse()?), Priority::Backfill)
            }
            _ => return Err(InvalidName::new("queue", text, "use <tenant>.<lane> or dead")),
        };
        Ok(lane.queue(&tenant.parse()?, priority))
    }
}

impl TryFrom<String> for Queue {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<Queue> for String {
    fn from(queue: Queue) -> Self {
        queue.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip_even_when_their_parts_look_like_keywords() {
        for name in
            ["p.acme.slots.ai", "p.acme.slots.ai.backfill", "p.dead.rooms", "p.dead", "p.a.slots.backfill"]
        {
            assert_eq!(Queue::from_name("p", name).unwrap().name("p"), name);
        }
        assert!(matches!("a.slots.backfill".parse(), Ok(Queue::Work { priority: Priority::Live, .. })));
        assert_eq!(Queue::from_name("p", "px.acme.rooms"), None);
        assert_eq!(Lane::Rooms.queue(&"a".parse().unwrap(), Priority::Backfill).to_string(), "a.rooms");
    }

    #[test]
    fn a_custom_lane_has_one_queue_and_cannot_pass_for_a_built_in_one() {
        let lane: Lane = "kinds.backfill".parse().unwrap();
        assert_eq!(lane.kind(), "backfill");
        assert_eq!(lane.queues(&"a".parse().unwrap()), ["a.kinds.backfill".parse().unwrap()]);
        for bad in ["a.kinds", "a.kinds.rooms", "a.kinds.slots", "a.kinds.x.backfill"] {
            assert!(bad.parse::<Queue>().is_err(), "{bad}");
        }
    }
}
