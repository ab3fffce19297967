//! The slots whose dead letters were discarded or have expired. They stay failed, so nothing fetches them unasked.

use std::collections::BTreeMap;

use paceline_messages::{Reason, SeriesName, TenantId};
use paceline_store::{Result, revise::Revisable, state::Record};
use serde::{Deserialize, Serialize};

use crate::{
    intervals::Intervals,
    records::{Records, ledgers},
};

/// For each reason. Beyond it, the slots between the nearest failures count as failed too, unless they are stored.
const MOST_INTERVALS: usize = 400;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Discards {
    /// By the reason of their letters.
    pub slots: BTreeMap<String, Intervals>,
}

impl Record for Discards {
    const VERSION: u32 = 1;
}

impl Revisable for Discards {}

impl Discards {
    pub fn add(&mut self, reason: &str, slots: &Intervals) {
        // Anyone can write a reason into a header, and the record must stay small.
        let reason = Reason::from_word(reason).unwrap_or(Reason::Broker);
        self.slots.values_mut().for_each(|others| *others -= slots);
        *self.slots.entry(reason.to_string()).or_default() |= slots;
        self.slots.values_mut().for_each(|slots| slots.coalesce(MOST_INTERVALS));
        self.slots.retain(|_, slots| !slots.is_empty());
    }
}

impl Records<'_> {
    pub async fn discards(self, tenant: &TenantId, series: &SeriesName) -> Result<Discards> {
        Ok(self.get(ledgers::key(tenant, format!("discards#{series}"))).await?.unwrap_or_default())
    }

    /// `by_reason` holds slots to add.
    pub async fn add_discards(
        self,
        tenant: &TenantId,
        series: &SeriesName,
        by_reason: &BTreeMap<&str, Intervals>,
    ) -> Result<()> {
        self.revise(ledgers::key(tenant, format!("discards#{series}")), |record: &mut Option<Discards>| {
            by_reason.iter().for_each(|(reason, slots)| record.get_or_insert_default().add(reason, slots));
        })
        .await
    }
}
