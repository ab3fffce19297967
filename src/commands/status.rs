//! `paceline status`

use std::collections::BTreeMap;

use paceline_cli::{
    client::Api,
    output::{self, Listing, count, or_dash, say},
};
use paceline_config::Rate;
use paceline_messages::TenantId;
use paceline_producer::status::{LaneStatus, Status};

#[derive(clap::Args)]
pub struct Args {
    /// Only this tenant's lanes
    #[arg(long)]
    tenant: Option<TenantId>,
    #[command(flatten)]
    listing: Listing,
}

/// Returns whether there is nothing to mend.
pub async fn run(args: Args) -> anyhow::Result<bool> {
    let query: Vec<_> = args.tenant.iter().map(|tenant| ("tenant", tenant)).collect();
    let status: Status = Api::from_environment()?.get(&["status"], &query).await?;
    let header = ["TENANT", "LANE", "STATE", "LAG", "LIVE", "BACKFILL", "RATE", "LIMIT", "REASON"];
    args.listing.print(&status.lanes, "No lanes.", header, cells)?;

    let mut remarks = Vec::new();
    let mut replicas = BTreeMap::<&str, u32>::new();
    status.processes.iter().for_each(|process| *replicas.entry(&process.service).or_default() += 1);
    if !replicas.is_empty() {
        let services: Vec<_> =
            replicas.iter().map(|(service, number)| format!("{number} {service}")).collect();
        remarks.push(format!("Running: {}", services.join(", ")));
    }
    if status.dead_letters > 0 {
        remarks.push(format!("{}; see `paceline dead list`.", count(status.dead_letters, "dead letter")));
    }
    for problem in &status.problems {
        let whose = problem.tenant.as_ref().map(|tenant| format!("{tenant}: ")).unwrap_or_default();
        remarks.push(format!("Problem: {whose}{}", problem.message));
    }
    match (remarks.join("\n"), args.listing.json) {
        (remarks, _) if remarks.is_empty() => {}
        (remarks, true) => paceline_cli::output::remark(remarks),
        (remarks, false) => say(format_args!("\n{remarks}")),
    }
    Ok(status.problems.is_empty())
}

fn cells(lane: &LaneStatus) -> [String; 9] {
    [
        lane.tenant.to_string(),
        lane.lane.to_string(),
        output::word(&lane.state),
        or_dash(lane.lag_seconds.map(|seconds| format!("{:#}", jiff::SignedDuration::from_secs(seconds)))),
        or_dash(lane.depth),
        or_dash(lane.backfill_depth),
        or_dash(lane.rate.map(Rate::describe)),
        or_dash(lane.limit.map(Rate::describe)),
        lane.reason.clone().unwrap_or_default(),
    ]
}
