//! `paceline publish`

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::Context;
use paceline_cli::{
    ConfigFlag, Route, Usage,
    client::Api,
    output::{Change, cost, count},
};
use paceline_producer::job_file::{self, Published};
use paceline_rooms::commands as rooms;
use paceline_slots::commands as slots;

use crate::kinds::Kinds;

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
    /// Ask for the missing slots of a range, as a backfill
    Slots(slots::publish::Args),
    /// Queue room syncs
    Rooms(rooms::publish::Args),
    /// Queue the jobs in a file of JSON Lines or a JSON array. If one is bad, none is sent
    File {
        /// The file, or - for standard input
        path: PathBuf,
    },
}

/// Returns whether all went well.
pub async fn run(args: Args, kinds: &Kinds) -> anyhow::Result<bool> {
    // The variable is often set for the services' sake. The flag can only mean that the file's fleet is wanted.
    let is_typed = |path: &PathBuf| std::env::var_os("PACELINE_CONFIG").is_none_or(|given| given != *path);
    if !args.direct && args.config.path.as_ref().is_some_and(is_typed) {
        return Err(Usage(
            "--config needs --direct; without that, jobs go to the API at PACELINE_URL".into(),
        )
        .into());
    }
    let route = if args.direct {
        Route::direct(args.config.load(&kinds.for_config())?, kinds.for_producer()).await?
    } else {
        Route::Api(Api::from_environment()?)
    };
    let result = route.env().begin(route.id().clone(), publish(&route, args.what, args.change)).await;
    if let Route::Direct { fleet, .. } = route {
        fleet.close().await;
    }
    result
}

async fn publish(route: &Route, what: What, change: Change) -> anyhow::Result<bool> {
    match what {
        What::Slots(args) => slots::publish::run(args, route, change).await,
        What::Rooms(args) => rooms::publish::run(args, route, change).await.map(|()| true),
        What::File { path } => {
            let published = file(route, read(&path)?, change.dry_run)
                .await
                .with_context(|| path.display().to_string())?;
            let what = format!("{}: {}", count(published.queued, "job"), cost(&published.estimate));
            change.report(["Queued", "queue"], what, &published, route.id()).map(|()| true)
        }
    }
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

async fn file(route: &Route, file: Vec<u8>, dry_run: bool) -> anyhow::Result<Published> {
    match route {
        Route::Api(api) => {
            api.send(api.request(reqwest::Method::POST, &["jobs"]).query(&[("dry_run", dry_run)]).body(file))
                .await
        }
        Route::Direct { fleet, kinds, .. } => {
            job_file::publish(fleet, kinds, file, None, dry_run).await.map_err(Usage::or_failure)
        }
    }
}
