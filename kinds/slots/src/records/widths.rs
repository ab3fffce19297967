//! The grid of each metric name: the width of its slots, and the zone of its days.
//!
//! A point does not say how wide its slot is, so values of two widths under one name could never be told apart.
//! The first write pins the width. The pin belongs to the name, and holds whichever series or tenant has it next.

use futures::TryStreamExt;
use paceline_messages::TenantId;
use paceline_store::{
    Result, StoreError,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::{config::Series, grid::Grid, records::Records};

#[derive(Serialize, Deserialize)]
pub struct Pin {
    width: Grid,
}

impl Record for Pin {
    const VERSION: u32 = 1;
}

/// The config gives a series another width than its stored values have.
#[derive(Debug, thiserror::Error)]
#[error(
    "{key}: its values were stored in {stored} slots, so a slot of {configured} needs a new metric_name; \
     give it one, or set {}",
    self.way_back()
)]
pub struct WidthConflict {
    key: String,
    stored: Grid,
    configured: Grid,
}

impl WidthConflict {
    fn way_back(&self) -> String {
        match self.stored.width == self.configured.width {
            true => format!("time_zone back to \"{}\"", self.stored.zone().unwrap_or("UTC")),
            false => format!("slot back to \"{}\"", self.stored.width),
        }
    }

    pub fn between(series: &Series, stored: Grid) -> Option<Self> {
        (stored != series.slot).then(|| Self { key: series.key(), stored, configured: series.slot })
    }
}

fn key(metric: &str) -> Key {
    Key::new(format!("metric#{metric}"), "width")
}

impl Records<'_> {
    /// Why the series must not be collected as it is configured, if it must not. This writes nothing.
    pub async fn width_conflict(self, series: &Series) -> Result<Option<WidthConflict>> {
        let stored = self.stored_width(&series.tenant, &series.metric_name).await?;
        Ok(stored.and_then(|stored| WidthConflict::between(series, stored)))
    }

    /// The width of the values under a name that `tenant` has, or had. `None` if it may still take any.
    pub async fn stored_width(self, tenant: &TenantId, metric: &str) -> Result<Option<Grid>> {
        if let Some(Pin { width }) = self.get(key(metric)).await? {
            return Ok(Some(width));
        }
        if self.newest_slot(metric).await?.is_none() {
            return Ok(None);
        }
        // Release 0.1.0 pinned nothing. It kept the width in the schedule of the tenant that had the name then.
        if let Some(width) = self.scheduled_width(tenant, metric).await? {
            return Ok(Some(width));
        }
        let mut owners = std::pin::pin!(self.owners(metric));
        while let Some(owner) = owners.try_next().await? {
            if let Some(width) = self.scheduled_width(&owner, metric).await? {
                return Ok(Some(width));
            }
        }
        Ok(None)
    }

    /// Pins `width` unless one is pinned already, and returns the one that holds.
    pub async fn pin_width(self, metric: &str, width: Grid) -> Result<Grid> {
        let set = "SET #width = if_not_exists(#width, :width)";
        let pin =
            self.with_backoff(|| self.write(key(metric)).value(":width", width).update::<Pin>(set)).await?;
        let missing = || StoreError::Format(format!("the width of {metric} was not kept"));
        pin.current().map(|pin| pin.width).ok_or_else(missing)
    }

    /// Pins a width that only a ledger or an old schedule records. Call it before those are deleted.
    pub async fn keep_width(self, tenant: &TenantId, metric: &str) -> Result<()> {
        match self.with_backoff(|| self.stored_width(tenant, metric)).await? {
            Some(width) => self.pin_width(metric, width).await.map(drop),
            None => Ok(()),
        }
    }

    /// Frees a name whose values have all been deleted.
    pub async fn unpin_width(self, metric: &str) -> Result<()> {
        self.with_backoff(|| self.write(key(metric)).delete()).await.map(drop)
    }

    async fn scheduled_width(self, tenant: &TenantId, metric: &str) -> Result<Option<Grid>> {
        if let Some(ledger) = self.ledger(tenant, metric).await? {
            return Ok(Some(ledger.width));
        }
        Ok(self.schedule(tenant).await?.series.get(metric).map(|progress| progress.width))
    }
}
