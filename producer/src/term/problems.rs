//! What keeps the scheduler from doing its work, for its heartbeat and so for `status`.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use paceline_messages::TenantId;
use paceline_store::processes::Problem;
use parking_lot::Mutex;

/// For each tenant, the things that cannot be done, each with its cause. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Problems(Arc<Mutex<BTreeMap<TenantId, BTreeMap<String, String>>>>);

impl Problems {
    /// Notes how the latest try to do `what` went. A failure stands until a try succeeds, and is logged once.
    pub fn track<T>(&self, tenant: &TenantId, what: impl Display, result: &Result<T, impl Display>) {
        let mut tenants = self.0.lock();
        match (result, tenants.get_mut(tenant)) {
            (Ok(_), Some(problems)) => problems.retain(|other, _| *other != what.to_string()),
            (Ok(_), None) => {}
            (Err(error), _) => {
                let problems = tenants.entry(tenant.clone()).or_default();
                if problems.insert(what.to_string(), error.to_string()).is_none() {
                    tracing::warn!(%tenant, %error, "cannot {what}");
                }
            }
        }
    }

    pub fn forget(&self, tenant: &TenantId) {
        self.0.lock().remove(tenant);
    }

    pub fn list(&self) -> Vec<Problem> {
        let mut list = Vec::new();
        for (tenant, problems) in self.0.lock().iter() {
            list.extend(problems.iter().map(|(what, cause)| Problem {
                tenant: Some(tenant.clone()),
                message: format!("the scheduler cannot {what}: {cause}"),
            }));
        }
        list
    }
}
