//! `paceline publish slots`

use anyhow::Context;
use jiff::Timestamp;
use paceline_cli::{
    Route, Usage,
    output::{self, Change, cost, count},
};
use paceline_messages::{SeriesName, TenantId};
use paceline_producer::catalog;
use serde_json::json;

use super::targets::{Range, Target};
use crate::{
    config::find_series,
    queries::{
        backfill::{self, Queued},
        direct,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Whose slots
    #[arg(long, required_unless_present = "all_tenants")]
    tenant: Option<TenantId>,
    /// Every tenant's
    #[arg(long, conflicts_with = "tenant")]
    all_tenants: bool,
    /// Only this series [default: all]
    #[arg(long)]
    series: Option<SeriesName>,
    #[command(flatten)]
    range: Range,
    /// Fetch stored slots again too, and replace their values
    #[arg(long)]
    overwrite: bool,
}

pub async fn run(args: Args, route: &Route, change: Change) -> anyhow::Result<()> {
    let targets = args.range.targets(
        &route.tenants().await?,
        args.tenant.as_ref(),
        args.series.as_ref(),
        route.env().now(),
    )?;
    let total = queue(route, &targets, args.overwrite, change.dry_run).await?;
    if total.in_future > 0 {
        output::remark(format_args!(
            "Left to the scheduler: {} in the future.",
            count(total.in_future, "slot")
        ));
    }
    let what = format!(
        "{} ({} already stored): {}",
        count(total.queued, "slot"),
        total.already_stored,
        cost(&total.estimate)
    );
    change.report(["Queued", "queue"], what, &total, route.id())
}

/// Queues the targets a page at a time.
pub(super) async fn queue(
    route: &Route,
    targets: &[Target],
    overwrite: bool,
    dry_run: bool,
) -> anyhow::Result<Queued> {
    let bar =
        output::progress(Some(targets.iter().map(|target| target.slots_from(target.from)).sum()), "slots");
    let mut total = Queued::default();
    for target in targets {
        let mut next = Some(target.from);
        while let Some(from) = next {
            let page = queue_page(route, target, from, overwrite, dry_run).await;
            let page = page.with_context(|| {
                format!(
                    "stopped at {from} in {}/{}, with {} queued",
                    target.tenant, target.series, total.queued
                )
            })?;
            bar.inc(page.queued + page.already_stored + page.in_future);
            next = page.next;
            total.merge(page);
        }
    }
    bar.finish_and_clear();
    Ok(total)
}

async fn queue_page(
    route: &Route,
    target: &Target,
    from: Timestamp,
    overwrite: bool,
    dry_run: bool,
) -> anyhow::Result<Queued> {
    let to = target.to;
    match route {
        Route::Api(api) => {
            api.post(
                &target.path(Some("backfill")),
                &json!({"from": from, "to": to, "overwrite": overwrite, "dry_run": dry_run}),
            )
            .await
        }
        Route::Direct { fleet, store_is_up, .. } => {
            let tenant = catalog::tenant(&fleet.config.current(), &target.tenant)?;
            let request = backfill::Request { from, to, overwrite, dry_run };
            direct::publish(fleet, find_series(&tenant, &target.series)?, request, *store_is_up)
                .await
                .map_err(Usage::or_failure)
        }
    }
}
