//! `paceline backfills`, and following backfills to their end.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use indicatif::HumanDuration;
use paceline_cli::{
    client::Api,
    output::{self, Listing, count},
    selection::find,
};
use paceline_messages::TenantId;
use serde::Serialize;

use crate::queries::backfills::{Backfills, Progress, State};

const POLL: Duration = Duration::from_secs(1);
/// A backfill outlives a restart of the API, so waiting for one does too.
const FAILED_POLLS: u32 = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Only this tenant's [default: all]
    #[arg(long)]
    tenant: Option<TenantId>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Row {
    tenant: TenantId,
    #[serde(flatten)]
    backfill: Progress,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let api = Api::from_environment()?;
    let (known, mut rows) = (api.tenants().await?, Vec::new());
    let chosen =
        args.tenant.as_ref().map_or(Ok(&known[..]), |id| find(&known, id).map(std::slice::from_ref))?;
    for info in chosen {
        let backfills = list(&api, &info.tenant, |_| false).await?;
        rows.extend(backfills.into_iter().map(|backfill| Row { tenant: info.tenant.clone(), backfill }));
    }
    let header = ["TENANT", "ID", "SERIES", "FROM", "TO", "STORED", "FAILED", "STATE", ""];
    args.listing.print(&rows, "No backfills in the last week.", header, |Row { tenant, backfill }| {
        let left =
            backfill.seconds_left.map(|seconds| HumanDuration(Duration::from_secs(seconds.ceil() as u64)));
        [
            tenant.to_string(),
            backfill.id.clone(),
            backfill.series.to_string(),
            backfill.from.to_string(),
            backfill.to.to_string(),
            format!("{}/{}", backfill.stored, backfill.slots),
            backfill.failed.to_string(),
            output::word(&backfill.state),
            backfill.problem.clone().or(left.map(|left| format!("about {left} left"))).unwrap_or_default(),
        ]
    })
}

/// Waits until these backfills have ended, and returns whether all their slots are stored.
pub(super) async fn wait(api: &Api, mut running: Vec<(TenantId, String)>) -> anyhow::Result<bool> {
    let (bar, mut ended, mut failed_polls) = (output::progress(Some(0), "slots"), Vec::new(), 0);
    let mut last_problem = None;
    while !running.is_empty() {
        tokio::time::sleep(POLL).await;
        let listed = match poll(api, &running).await {
            Ok(listed) => listed,
            Err(_) if failed_polls < FAILED_POLLS => {
                failed_polls += 1;
                continue;
            }
            Err(error) => return Err(error.context("stopped waiting; the backfills go on")),
        };
        failed_polls = 0;
        bar.set_length(listed.iter().chain(&ended).map(|backfill| backfill.slots).sum());
        bar.set_position(listed.iter().chain(&ended).map(|backfill| backfill.stored + backfill.failed).sum());
        let problem = listed.iter().find_map(|backfill| backfill.problem.clone());
        if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
            bar.suspend(|| output::remark(format_args!("Waiting: {problem}.")));
        }
        last_problem = problem;
        let states: HashMap<_, _> = listed.iter().map(|backfill| (&backfill.id, backfill.state)).collect();
        if let Some((_, id)) = running.iter().find(|(_, id)| !states.contains_key(id)) {
            anyhow::bail!(
                "backfill {id} has ended, and is no longer listed; `paceline gaps` shows what is missing"
            );
        }
        running.retain(|(_, id)| states[id] == State::Running);
        ended.extend(listed.into_iter().filter(|backfill| backfill.state != State::Running));
    }
    bar.finish_and_clear();

    let (stored, failed): (u64, u64) =
        (ended.iter().map(|it| it.stored).sum(), ended.iter().map(|it| it.failed).sum());
    let cancelled = ended.iter().filter(|backfill| backfill.state == State::Cancelled).count() as u64;
    let mut summary =
        format!("{}: {} stored.", if cancelled > 0 { "Ended" } else { "Done" }, count(stored, "slot"));
    if failed > 0 {
        summary += &format!(" {failed} failed; see `paceline dead list`.");
    }
    if cancelled > 0 {
        summary += &format!(" Cancelled: {}.", count(cancelled, "backfill"));
    }
    output::remark(summary);
    Ok(failed == 0 && cancelled == 0)
}

async fn poll(api: &Api, wanted: &[(TenantId, String)]) -> anyhow::Result<Vec<Progress>> {
    let mut found = Vec::new();
    for of_tenant in wanted.chunk_by(|a, b| a.0 == b.0) {
        let ids: HashSet<_> = of_tenant.iter().map(|(_, id)| id).collect();
        let has_all =
            |listed: &[Progress]| listed.iter().filter(|it| ids.contains(&it.id)).count() == ids.len();
        let listed = list(api, &of_tenant[0].0, has_all).await?;
        found.extend(listed.into_iter().filter(|backfill| ids.contains(&backfill.id)));
    }
    Ok(found)
}

/// Reads pages until they are `enough`.
async fn list(
    api: &Api,
    tenant: &TenantId,
    enough: impl Fn(&[Progress]) -> bool,
) -> anyhow::Result<Vec<Progress>> {
    let (mut listed, mut seen, mut after) = (Vec::new(), HashSet::new(), None);
    loop {
        let query = Vec::from_iter(after.map(|after| ("after", after)));
        let page: Backfills = api.get(&["tenants", tenant.as_str(), "backfills"], &query).await?;
        listed.extend(page.backfills.into_iter().filter(|backfill| seen.insert(backfill.id.clone())));
        after = page.next;
        if after.is_none() || enough(&listed) {
            return Ok(listed);
        }
    }
}
