//! `paceline pause`, `resume` and `cancel`

use paceline_cli::{
    client::Api,
    output::{Change, count},
};
use paceline_messages::{Lane, TenantId};
use paceline_producer::lanes::{Cancelled, LaneRequest, Steered};
use serde::de::DeserializeOwned;

#[derive(clap::Args)]
pub struct Args {
    /// Whose lanes
    #[arg(long)]
    tenant: TenantId,
    /// Only this lane: slots.<upstream>, rooms or kinds.<name>
    #[arg(long)]
    lane: Option<Lane>,
    #[command(flatten)]
    change: Change,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    lanes: Args,
    /// Also end a pause that the upstream asked for, and forget the lowered rate
    #[arg(long)]
    lift_throttle: bool,
}

pub async fn pause(args: Args) -> anyhow::Result<()> {
    args.steer(["Paused", "pause"], false).await
}

pub async fn resume(args: ResumeArgs) -> anyhow::Result<()> {
    args.lanes.steer(["Resumed", "resume"], args.lift_throttle).await
}

pub async fn cancel(args: Args) -> anyhow::Result<()> {
    let api = Api::from_environment()?;
    let cancelled: Cancelled = args.post(&api, "cancel", false).await?;
    args.change.report(
        ["Dropped", "drop"],
        count(cancelled.dropped, "waiting backfill job"),
        &cancelled,
        &api.id,
    )
}

impl Args {
    async fn steer(&self, verb: [&str; 2], lift_throttle: bool) -> anyhow::Result<()> {
        let api = Api::from_environment()?;
        let steered: Steered = self.post(&api, verb[1], lift_throttle).await?;
        let lanes: Vec<_> = steered.lanes.iter().map(Lane::to_string).collect();
        self.change.report(verb, format_args!("{}: {}", self.tenant, lanes.join(", ")), &steered, &api.id)
    }

    async fn post<T: DeserializeOwned>(
        &self,
        api: &Api,
        action: &str,
        lift_throttle: bool,
    ) -> anyhow::Result<T> {
        let request = LaneRequest { lane: self.lane.clone(), lift_throttle, dry_run: self.change.dry_run };
        api.post(&["tenants", self.tenant.as_str(), action], &request).await
    }
}
