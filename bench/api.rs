//! The API's memory, and how long tenant B's reads take, while tenant A or a stranger overloads it.

use std::collections::BTreeMap;

use clap::ValueEnum;
use futures::future::join_all;

use crate::harness::{overload::*, *};
use crate::report::{millis, row, table};

#[derive(clap::Args)]
pub struct Options {
    /// By default, each in turn
    #[arg(value_enum)]
    loads: Vec<Load>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Load {
    /// 200 requests at once for the gaps of two days
    Gaps,
    /// 200 requests at once for 10,000 points
    Pages,
    /// 300 notifications of 1 MB that stall before their last byte
    StalledUploads,
    /// A job file of 32 MiB, with one digit on each line
    BadFile,
    /// A job file of 32 MiB of good jobs, as a dry run
    GoodFile,
}

pub async fn run(options: Options) {
    table("One API process", &["Load", "Peak memory", "B's slowest read", "Replies to the load"]);
    let loads = if options.loads.is_empty() { Load::value_variants() } else { &options.loads };
    for &load in loads {
        let api = CappedApi::start().await;
        if matches!(load, Load::Pages) {
            api.store_a_page().await;
        }
        let (statuses, slowest) = api.beside_reads(apply(&api, load)).await;
        let mut counts = BTreeMap::<_, u32>::new();
        statuses.into_iter().for_each(|status| *counts.entry(status).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(status, count)| format!("{count} × {status}")).collect();
        row(&[
            &load.to_possible_value().unwrap().get_name(),
            &format!("{} MiB", api.peak_memory()),
            &millis(slowest.try_into().unwrap()),
            &counts.join(", "),
        ]);
    }
}

/// Gives the status of each reply.
async fn apply(api: &CappedApi, load: Load) -> Vec<String> {
    let replies = match load {
        Load::Gaps => api.flood_with_gaps().await,
        Load::Pages => api.flood_with_pages().await,
        Load::BadFile => vec![api.dry_run(largest_file("", "7\n", "")).await],
        Load::GoodFile => {
            vec![api.dry_run(largest_file("", format!("{}\n", slot_job("a", slot(0))), "")).await]
        }
        Load::StalledUploads => {
            let stalled = api.stall_uploads("/graph/notifications", "none", 1_000_000).await;
            let replies = join_all(stalled.into_iter().map(closed)).await;
            return replies
                .iter()
                .map(|reply| reply.split(' ').nth(1).unwrap_or("dropped").to_owned())
                .collect();
        }
    };
    replies.iter().map(|reply| reply.status.to_string()).collect()
}
