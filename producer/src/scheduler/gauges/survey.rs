//! What `paceline status` would say, as gauges.

use std::collections::{BTreeMap, BTreeSet};

use paceline_config::Tenant;
use paceline_service::Fleet;
use paceline_telemetry::Sample;

use crate::{
    Kinds, Result, Term,
    status::{self, LaneState},
};

const STATES: [(LaneState, &str); 6] = [
    (LaneState::Running, "running"),
    (LaneState::Paused, "paused"),
    (LaneState::Throttled, "throttled"),
    (LaneState::Failing, "failing"),
    (LaneState::Unserved, "unserved"),
    (LaneState::Unknown, "unknown"),
];

pub async fn fleet(fleet: &Fleet) -> Result<Vec<Sample>> {
    let (dead, processes) = tokio::try_join!(fleet.store.count_dead_letters(None), fleet.store.processes())?;
    // Replicas report the same problems.
    let problems: BTreeSet<_> = processes.iter().flat_map(|process| &process.report.problems).collect();
    let mut counts = BTreeMap::from([("", 0.0)]);
    for problem in problems {
        *counts.entry(problem.tenant.as_ref().map_or("", |tenant| tenant.as_str())).or_default() += 1.0;
    }
    let mut samples = vec![Sample::new("paceline_dead_letters_waiting", dead as f64)];
    for (tenant, count) in counts {
        samples.push(Sample::new("paceline_config_problems", count).with("tenant", tenant));
    }
    Ok(samples)
}

pub async fn tenant(term: &Term, kinds: &Kinds, tenant: &Tenant) -> Result<Vec<Sample>> {
    let workers = term.workers();
    let circuits: Vec<_> = tenant.queues().flat_map(|queue| workers.circuits_of(&queue)).collect();
    let mut samples = Vec::new();
    for (lane, budget) in &tenant.lanes {
        let (lane, health) =
            status::lane::inspect(&term.fleet, kinds, tenant, lane, budget, &circuits).await?;
        let states = STATES.map(|(state, word)| {
            Sample::flag("paceline_lane_state", lane.state == state).with("state", word)
        });
        let rate = lane.rate.map(|rate| Sample::new("paceline_lane_allowed_rate", rate));
        samples.extend(states.into_iter().chain(rate).map(|sample| sample.with("lane", &lane.lane)));
        samples.extend(health.gauges);
    }
    Ok(samples.into_iter().map(|sample| sample.with("tenant", &tenant.id)).collect())
}
