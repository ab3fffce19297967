//! What a request will cost the upstreams.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use paceline_config::Config;
use paceline_messages::Queue;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    /// One for each job.
    pub calls: u64,
    /// How long it takes until they are made, for each budget that has a rate: at what live work leaves of that
    /// rate, and with the work that is ahead of them.
    pub seconds: BTreeMap<String, f64>,
    /// The part of those seconds that goes to the work ahead.
    #[serde(default)]
    pub seconds_ahead: BTreeMap<String, f64>,
    /// The budgets whose rate is all taken by live work, so that the calls may never be made.
    #[serde(default)]
    pub exhausted: BTreeSet<String>,
}

impl Estimate {
    pub fn add(&mut self, config: &Config, queue: &Queue, calls: u64, now: Timestamp) {
        self.calls += calls;
        match spare_rate(config, queue, now) {
            Some((budget, 0.0)) => self.exhausted.extend((calls > 0).then_some(budget)),
            Some((budget, rate)) => *self.seconds.entry(budget).or_default() += calls as f64 / rate,
            None => {}
        }
    }

    /// Counts `calls` of other work that will be made first.
    pub fn add_ahead(&mut self, config: &Config, queue: &Queue, calls: u64, now: Timestamp) {
        if let Some((budget, rate)) = spare_rate(config, queue, now).filter(|(_, rate)| *rate > 0.0) {
            *self.seconds.entry(budget.clone()).or_default() += calls as f64 / rate;
            *self.seconds_ahead.entry(budget).or_default() += calls as f64 / rate;
        }
    }

    /// Adds a later request's. What is ahead of that one is this one, and what is ahead of this.
    pub fn merge(&mut self, later: Self) {
        self.calls += later.calls;
        self.exhausted.extend(later.exhausted);
        for (budget, seconds) in later.seconds {
            let ahead = later.seconds_ahead.get(&budget).copied().unwrap_or_default();
            match self.seconds.get_mut(&budget) {
                Some(total) => *total += seconds - ahead,
                None => {
                    self.seconds.insert(budget.clone(), seconds);
                    self.seconds_ahead.insert(budget, ahead);
                }
            }
        }
    }

    /// Budgets are spent side by side, so the slowest decides. `None` if no rate applies.
    pub fn longest(&self) -> Option<f64> {
        self.seconds.values().copied().reduce(f64::max)
    }
}

/// The queue's budget, and the calls a second that it has for the queue.
fn spare_rate(config: &Config, queue: &Queue, now: Timestamp) -> Option<(String, f64)> {
    let Queue::Work { tenant, lane, .. } = queue else { return None };
    let tenant = config.tenants.get(tenant)?;
    let budget = tenant.lanes.get(lane)?;
    Some((budget.name.clone(), config.spare_rate(tenant, budget, now)?))
}
