//! What `paceline status` would say, as gauges.

use std::collections::{BTreeMap, BTreeSet};

use paceline_messages::Lane;
use paceline_platform::{
    config::{Graph, Tenant},
    telemetry::Sample,
};

use crate::{
    Fleet, Result,
    rooms::roster::{Member, roster},
    scheduler::leadership::Term,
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
    let (dead, processes) =
        tokio::try_join!(status::count_dead(&fleet.store, None), fleet.store.processes())?;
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

pub async fn tenant(term: &Term, tenant: &Tenant) -> Result<Vec<Sample>> {
    let circuits: Vec<_> = term
        .circuits
        .lock()
        .iter()
        .filter(|circuit| circuit.queue.tenant() == Some(&tenant.id))
        .cloned()
        .collect();
    let circuits: Vec<_> = circuits.iter().collect();
    let lanes: Vec<_> = tenant.lanes().collect();
    let mut samples = Vec::new();
    for (lane, budget) in lanes {
        let (lane, _) = status::lane::inspect(&term.fleet, tenant, lane, budget, &circuits).await?;
        let states = STATES.map(|(state, word)| {
            Sample::flag("paceline_lane_state", lane.state == state).with("state", word)
        });
        // Rooms have a gauge of their own for this.
        let lag = lane.lag_seconds.filter(|_| lane.lane != Lane::Rooms);
        let lag = lag.map(|lag| Sample::new("paceline_lane_lag_seconds", lag as f64));
        let rate = lane.rate.map(|rate| Sample::new("paceline_lane_allowed_rate", rate));
        samples
            .extend(states.into_iter().chain(lag).chain(rate).map(|sample| sample.with("lane", &lane.lane)));
    }
    if let Some(graph) = &tenant.graph {
        samples.extend(rooms(&term.fleet, graph).await?);
    }
    Ok(samples.into_iter().map(|sample| sample.with("tenant", &tenant.id)).collect())
}

async fn rooms(fleet: &Fleet, graph: &Graph) -> Result<Vec<Sample>> {
    let (members, _) = roster(graph, fleet.store.rooms(&graph.tenant).await?);
    let now = fleet.store.now();
    let unknown = members.iter().filter(|member| member.doubt(graph, now).is_some()).count();
    let mut samples = vec![
        Sample::new("paceline_rooms", (members.len() - unknown) as f64).with("state", "known"),
        Sample::new("paceline_rooms", unknown as f64).with("state", "unknown"),
    ];
    if let Some(oldest) = members.iter().filter_map(Member::synced_at).min() {
        let age = now.duration_since(oldest).as_secs().max(0);
        samples.push(Sample::new("paceline_room_staleness_seconds", age as f64));
    }
    Ok(samples)
}
