//! Every lane and metric name that a tenant has ever had. A purge comes after the tenant has left the
//! config, and neither queues nor metric names can be listed, so this is how it finds them.

use futures::{Stream, TryStreamExt, future};
use paceline_config::Tenant;
use paceline_messages::TenantId;
use serde::{Deserialize, Serialize};
use serde_dynamo::string_set::StringSet;

use crate::{
    Result, Store,
    client::Item,
    state::{Key, Record, decode},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub lanes: Vec<String>,
    pub metrics: Vec<String>,
}

impl Record for Inventory {
    const VERSION: u32 = 1;
}

const PARTITION: &str = "inventories";

/// Outside the tenant's partition, so that its metrics can still be purged after its state has been.
fn key(tenant: &TenantId) -> Key {
    Key::new(PARTITION, tenant.as_str())
}

impl Store {
    /// Adds what the tenant has now.
    pub async fn take_inventory(&self, tenant: &Tenant) -> Result<()> {
        let lanes: Vec<_> = tenant.lanes.keys().map(ToString::to_string).collect();
        let metrics = &tenant.metric_names;
        let write = self.write(key(&tenant.id)).value(":lanes", StringSet(&lanes));
        // DynamoDB has no empty sets.
        let (write, expression) = match (lanes.is_empty(), metrics.is_empty()) {
            (true, _) => return Ok(()),
            (false, true) => (write, "ADD #lanes :lanes"),
            (false, false) => {
                (write.value(":metrics", StringSet(metrics)), "ADD #lanes :lanes, #metrics :metrics")
            }
        };
        write.update::<Inventory>(expression).await.map(drop)
    }

    pub async fn inventory(&self, tenant: &TenantId) -> Result<Option<Inventory>> {
        self.with_backoff(|| self.get(key(tenant))).await
    }

    /// The tenants that have ever had this metric name.
    pub fn owners(&self, metric: &str) -> impl Stream<Item = Result<TenantId>> + Send + use<> {
        let metric = metric.to_owned();
        let owner = move |item: Item| {
            let tenant = Key::of(&item).sk.parse().ok();
            let has_it = decode::<Inventory>(item).is_ok_and(|inventory| inventory.metrics.contains(&metric));
            future::ready(Ok(tenant.filter(|_| has_it)))
        };
        self.items(self.by_prefix(Key::new(PARTITION, ""))).try_filter_map(owner)
    }

    pub async fn delete_inventory(&self, tenant: &TenantId) -> Result<()> {
        self.with_backoff(|| self.write(key(tenant)).delete()).await.map(drop)
    }
}
