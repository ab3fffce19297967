//! A whole config, and a tenant in it.

use std::{collections::BTreeMap, sync::Arc};

use jiff::tz::TimeZone;
use paceline_messages::{Lane, Queue, TenantId};

use crate::{Api, Broker, Budget, Scheduler, Settings, Store};

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub broker: Broker,
    /// `None` if the file has no `[store]`, which means AWS for a service and the embedded store for `dev`.
    pub store: Option<Store>,
    pub api: Api,
    pub scheduler: Scheduler,
    pub settings: Settings,
    pub tenants: BTreeMap<TenantId, Arc<Tenant>>,
}

impl Config {
    /// The queues of every tenant.
    pub fn queues(&self) -> impl Iterator<Item = Queue> {
        self.tenants.values().flat_map(|tenant| tenant.queues())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tenant {
    pub id: TenantId,
    pub time_zone: TimeZone,
    /// Each lane with the budget that it draws on.
    pub lanes: BTreeMap<Lane, Budget>,
    /// The names under which its values are kept in the metrics table.
    pub metric_names: Vec<String>,
    pub settings: Settings,
}

impl Tenant {
    pub fn queues(&self) -> impl Iterator<Item = Queue> {
        self.lanes.keys().flat_map(|lane| lane.queues(&self.id))
    }
}
