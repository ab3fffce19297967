//! The subjects of a lane that the upstream has throttled and not served since, so that the whole fleet can
//! tell a limit on one subject from a limit on the lane.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use paceline_messages::{Lane, TenantId};
use paceline_store::{
    Result, Store,
    revise::Revisable,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

/// A subject that has not been refused for this long after its wait is forgotten.
pub const REMEMBERED_FOR: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    pub subjects: BTreeMap<String, Streak>,
}

/// One subject's refusals in a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub since: Timestamp,
    /// The budget's throttling episodes in which the first and the latest refused call began.
    pub first_episode: u64,
    pub last_episode: u64,
    /// Calls that began in the same episode count as one.
    pub length: u32,
    /// Whether the subject now waits by itself, while the rest of its lane goes on.
    pub set_aside: bool,
    /// The end of the latest wait.
    pub until: Timestamp,
}

impl Record for Refusals {
    const VERSION: u32 = 1;
}

impl Revisable for Refusals {
    fn expires(&self) -> Option<Timestamp> {
        self.subjects.values().map(|streak| streak.until + REMEMBERED_FOR).max()
    }
}

/// The topic of the hint that a lane's refusals have changed.
pub fn topic(tenant: &TenantId, lane: &Lane) -> String {
    format!("refusals {tenant}.{lane}")
}

/// Applies `change`, and returns the record before and after. If nothing changes, this only reads.
pub async fn revise(
    store: &Store,
    tenant: &TenantId,
    lane: &Lane,
    change: impl Fn(&mut Refusals),
) -> Result<(Refusals, Refusals)> {
    store
        .revise(Key::of_tenant(tenant, format!("refusals#{lane}")), |stored: &mut Option<Refusals>| {
            let before = stored.take().unwrap_or_default();
            let mut after = before.clone();
            change(&mut after);
            *stored = Some(after.clone()).filter(|after| !after.subjects.is_empty());
            (before, after)
        })
        .await
}
