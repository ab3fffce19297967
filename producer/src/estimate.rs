//! What a request will cost the upstreams.

use std::collections::BTreeMap;

use paceline_config::Config;
use paceline_messages::Queue;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    /// One for each job.
    pub calls: u64,
    /// How long the calls take at the configured rate, for each budget that has one.
    pub seconds: BTreeMap<String, f64>,
}

impl Estimate {
    pub fn add(&mut self, config: &Config, queue: &Queue, calls: usize) {
        self.calls += calls as u64;
        if let Queue::Work { tenant, lane, .. } = queue
            && let Some(budget) = config.tenants.get(tenant).and_then(|tenant| tenant.lanes.get(lane))
            && let Some(rate) = budget.rate
        {
            *self.seconds.entry(budget.name.clone()).or_default() += calls as f64 / rate.per_second();
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.calls += other.calls;
        other
            .seconds
            .into_iter()
            .for_each(|(budget, seconds)| *self.seconds.entry(budget).or_default() += seconds);
    }

    /// Budgets are spent side by side, so the slowest decides. `None` if no rate applies.
    pub fn longest(&self) -> Option<f64> {
        self.seconds.values().copied().reduce(f64::max)
    }
}
