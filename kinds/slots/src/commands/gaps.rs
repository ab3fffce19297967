//! `paceline gaps`

use paceline_cli::{
    Route,
    client::Api,
    output::{self, Change, Listing, cost},
};
use paceline_messages::{SeriesName, TenantId};

use super::{
    publish,
    targets::{Range, Target},
};
use crate::queries::gaps::{self, Gap, Gaps};

#[derive(clap::Args)]
pub struct Args {
    /// Whose series
    #[arg(long)]
    tenant: TenantId,
    /// Only this series [default: all]
    #[arg(long)]
    series: Option<SeriesName>,
    #[command(flatten)]
    range: Range,
    /// Ask for every hole, whatever its state
    #[arg(long)]
    repair: bool,
    /// With --repair, tell what would be queued, and do nothing
    #[arg(long, requires = "repair")]
    dry_run: bool,
    /// With --repair, do not ask first, however many calls it takes
    #[arg(long, short, requires = "repair")]
    yes: bool,
    #[command(flatten)]
    listing: Listing,
}

/// Returns whether the range is whole, or is being repaired.
pub async fn run(args: Args) -> anyhow::Result<bool> {
    let api = Api::from_environment()?;
    let targets =
        args.range.targets(&api.tenants().await?, Some(&args.tenant), args.series.as_ref(), api.env.now())?;
    let bar =
        output::progress(Some(targets.iter().map(|target| target.slots_from(target.from)).sum()), "slots");
    let (mut found, mut repairs) = (Vec::new(), Vec::new());
    for target in &targets {
        let (mut next, first) = (Some(target.from), found.len());
        while let Some(from) = next {
            let page: Gaps =
                api.get(&target.path(Some("gaps")), &[("from", from), ("to", target.to)]).await?;
            page.gaps.into_iter().for_each(|gap| gaps::extend(&mut found, gap));
            next = page.next;
            bar.inc(target.slots_from(from) - next.map_or(0, |next| target.slots_from(next)));
        }
        repairs.extend(to_repair(target, &found[first..]));
    }
    bar.finish_and_clear();
    args.listing.print(&found, "No holes.", ["SERIES", "FROM", "TO", "SLOTS", "STATE", "REASON"], |gap| {
        [
            gap.series.to_string(),
            gap.from.to_string(),
            gap.to.to_string(),
            gap.slots.to_string(),
            output::word(&gap.state),
            gap.reason.clone().unwrap_or_default(),
        ]
    })?;
    if args.repair {
        let route = Route::Api(api);
        if !args.dry_run && !args.yes {
            publish::confirm(&route, &repairs, false).await?;
        }
        let total = publish::queue(&route, &repairs, false, args.dry_run).await?;
        let what = format!("{}: {}", total.slots(), cost(&total.queued.estimate));
        let summary =
            Change { dry_run: args.dry_run, json: false }.summary(["Queued", "queue"], what, route.id());
        // The JSON array must be all that standard output holds.
        if args.listing.json { output::remark(summary) } else { output::say(summary) }
    }
    Ok(args.repair || found.is_empty())
}

/// One range over all the gaps, pending ones too. Stored slots are skipped, and none gets two jobs.
fn to_repair(target: &Target, gaps: &[Gap]) -> Option<Target> {
    Some(Target { from: gaps.first()?.from, to: gaps.last()?.to, ..target.clone() })
}
