//! `paceline publish`

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::Context;
use jiff::Timestamp;
use paceline_messages::{CorrelationId, RoomAddress, SeriesName, TenantId};
use paceline_platform::{config::Watched, telemetry::context};
use paceline_producer::{
    Error, Fleet,
    catalog::{self, TenantInfo},
    job_file::{self, Published},
    rooms::{self, publish::SyncRequest},
    slots::backfill::{self, Queued},
};
use serde_json::json;

use super::ConfigFlag;
use crate::{
    Usage,
    client::{self, Api},
    output::{self, Change, cost, count},
    selection::{Range, Target},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    what: What,
    /// Go straight to the broker in the config, for when the API is down
    #[arg(long, global = true)]
    direct: bool,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    change: Change,
}

#[derive(clap::Subcommand)]
enum What {
    /// Queue the missing slots of a range, as backfill
    Slots(SlotsArgs),
    /// Queue room syncs
    Rooms {
        /// Whose rooms
        #[arg(long)]
        tenant: TenantId,
        /// Only this room (repeatable) [default: all]
        #[arg(long = "room", value_name = "ROOM")]
        rooms: Vec<RoomAddress>,
        /// Read each whole calendar, not only what changed
        #[arg(long)]
        full: bool,
    },
    /// Queue the jobs in a file of JSON Lines or a JSON array. If one is bad, none is sent
    File {
        /// The file, or - for standard input
        path: PathBuf,
    },
}

#[derive(clap::Args)]
struct SlotsArgs {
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

/// The way to the broker.
pub enum Route {
    Api(Api),
    Direct { fleet: Fleet, id: CorrelationId, store_is_up: bool },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    // The variable is often set for the services' sake. The flag can only mean that the file's fleet is wanted.
    let is_typed = |path: &PathBuf| std::env::var_os("PACELINE_CONFIG").is_none_or(|given| given != *path);
    if !args.direct && args.config.path.as_ref().is_some_and(is_typed) {
        return Err(Usage(
            "--config needs --direct; without that, jobs go to the API at PACELINE_URL".into(),
        )
        .into());
    }
    let route =
        if args.direct { Route::direct(args.config).await? } else { Route::Api(Api::from_environment()?) };
    let result = context::begin(route.id().clone(), publish(&route, args.what, args.change)).await;
    if let Route::Direct { fleet, .. } = route {
        fleet.close().await;
    }
    result
}

async fn publish(route: &Route, what: What, change: Change) -> anyhow::Result<()> {
    match what {
        What::Slots(args) => {
            let targets =
                args.range.targets(&route.tenants().await?, args.tenant.as_ref(), args.series.as_ref())?;
            let total = slots(route, &targets, args.overwrite, change.dry_run).await?;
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
        What::Rooms { tenant, rooms, full } => {
            let published =
                route.rooms(&tenant, &SyncRequest { rooms, full, dry_run: change.dry_run }).await?;
            let what = format!("{}: {}", count(published.queued, "room job"), cost(&published.estimate));
            change.report(["Queued", "queue"], what, &published, route.id())
        }
        What::File { path } => {
            let published =
                route.file(read(&path)?, change.dry_run).await.with_context(|| path.display().to_string())?;
            let what = format!("{}: {}", count(published.queued, "job"), cost(&published.estimate));
            change.report(["Queued", "queue"], what, &published, route.id())
        }
    }
}

/// Queues the targets a page at a time.
pub async fn slots(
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
            let page = route.backfill(target, from, overwrite, dry_run).await;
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

fn read(path: &Path) -> Result<Vec<u8>, Usage> {
    let mut input = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut input).map(|_| input)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))
}

impl Route {
    async fn direct(config: ConfigFlag) -> anyhow::Result<Self> {
        let fleet = Fleet::connect(Watched::fixed(config.load()?), "paceline publish").await?;
        let store = fleet.store.check_tables().await;
        if let Err(error) = &store {
            output::remark(format_args!(
                "Going on without the store, so the workers will be the ones to skip stored slots: {error}"
            ));
        }
        Ok(Self::Direct { fleet, id: client::mint_id(), store_is_up: store.is_ok() })
    }

    pub fn id(&self) -> &CorrelationId {
        match self {
            Self::Api(api) => &api.id,
            Self::Direct { id, .. } => id,
        }
    }

    async fn tenants(&self) -> anyhow::Result<Vec<TenantInfo>> {
        match self {
            Self::Api(api) => api.tenants().await,
            Self::Direct { fleet, .. } => Ok(catalog::list(&fleet.config.current(), None)),
        }
    }

    async fn backfill(
        &self,
        target: &Target,
        from: Timestamp,
        overwrite: bool,
        dry_run: bool,
    ) -> anyhow::Result<Queued> {
        let to = target.to;
        match self {
            Self::Api(api) => {
                api.post(
                    &target.path(Some("backfill")),
                    &json!({"from": from, "to": to, "overwrite": overwrite, "dry_run": dry_run}),
                )
                .await
            }
            Self::Direct { fleet, store_is_up, .. } => {
                let tenant = catalog::tenant(&fleet.config.current(), &target.tenant)?;
                let request = backfill::Request { from, to, overwrite, dry_run, use_store: *store_is_up };
                backfill::publish(fleet, catalog::series(&tenant, &target.series)?, request)
                    .await
                    .map_err(as_the_api_would)
            }
        }
    }

    async fn rooms(&self, tenant: &TenantId, request: &SyncRequest) -> anyhow::Result<Published> {
        match self {
            Self::Api(api) => api.post(&["tenants", tenant.as_str(), "rooms", "sync"], request).await,
            Self::Direct { fleet, .. } => {
                let published = async {
                    let tenant = catalog::tenant(&fleet.config.current(), tenant)?;
                    rooms::publish::publish(fleet, rooms::graph_of(&tenant)?, request).await
                };
                published.await.map_err(as_the_api_would)
            }
        }
    }

    async fn file(&self, file: Vec<u8>, dry_run: bool) -> anyhow::Result<Published> {
        match self {
            Self::Api(api) => {
                api.send(
                    api.request(reqwest::Method::POST, &["jobs"]).query(&[("dry_run", dry_run)]).body(file),
                )
                .await
            }
            Self::Direct { fleet, .. } => {
                job_file::publish(fleet, file, None, dry_run).await.map_err(as_the_api_would)
            }
        }
    }
}

fn as_the_api_would(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid(message) | Error::NotFound(message) => Usage(message).into(),
        other => other.into(),
    }
}
