//! `paceline dead`

use paceline_cli::{
    Usage,
    client::Api,
    output::{self, Change, Listing, cost, count, or_dash, say},
    selection,
};
use paceline_messages::{CorrelationId, Reason, SeriesName, TenantId};
use paceline_producer::dead::{Filter, Handled, Letter, LetterInFull, Letters, Selection};
use paceline_text as text;
use serde_json::json;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List dead letters
    List {
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show one, with its body
    Show {
        id: String,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Publish them again, each under its own correlation ID
    Replay(ChangeArgs),
    /// Give up on them. Their slots become abandoned
    Discard(ChangeArgs),
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    change: Change,
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only these letters
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Only this tenant's
    #[arg(long)]
    tenant: Option<TenantId>,
    /// Only this series'
    #[arg(long)]
    series: Option<SeriesName>,
    /// Only those with this reason, as `dead list` shows it
    #[arg(long)]
    reason: Option<String>,
    /// Only those that died at or after this
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Only those that died before this
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// Only those with this correlation ID
    #[arg(long, value_name = "ID")]
    correlation_id: Option<CorrelationId>,
    /// All of them. Replaying and discarding need this or a filter
    #[arg(long)]
    all: bool,
}

/// Returns whether everything that was asked for could be done.
pub async fn run(command: Command) -> anyhow::Result<bool> {
    match command {
        Command::List { filter, listing } => list(filter, listing).await.map(|()| true),
        Command::Show { id, json } => show(&id, json).await.map(|()| true),
        Command::Replay(args) => change(args, ["Replayed", "replay"]).await,
        Command::Discard(args) => change(args, ["Discarded", "discard"]).await,
    }
}

async fn list(filter: FilterArgs, listing: Listing) -> anyhow::Result<()> {
    let api = Api::from_environment()?;
    let filter = filter.read(&api).await?;
    let mut query = serde_json::to_value(&filter)?;
    query["ids"] = json!(Some(filter.ids.join(",")).filter(|ids| !ids.is_empty()));
    let mut letters = Vec::new();
    loop {
        let given: Vec<_> =
            query.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()).collect();
        let page: Letters = api.get(&["dead"], &given).await?;
        letters.extend(page.letters);
        let Some(after) = page.next else { break };
        query["after"] = after.into();
    }
    if letters.is_empty() {
        point_out_typos(&api, &filter).await?;
    }
    letters.sort_by_key(|letter| letter.died_at);
    listing.print(
        &letters,
        "No dead letters.",
        ["ID", "TENANT", "REASON", "DIED", "CORRELATION ID", "DETAIL"],
        |letter| {
            let Letter { id, tenant, reason, died_at, correlation_id, detail, .. } = letter;
            [
                id.clone(),
                or_dash(tenant.as_ref()),
                reason.clone(),
                format!("{died_at:.0}"),
                correlation_id.to_string(),
                text::excerpt(detail, 60),
            ]
        },
    )
}

async fn show(id: &str, json: bool) -> anyhow::Result<()> {
    let full: LetterInFull = Api::from_environment()?.get(&["dead", id], &()).await?;
    if json {
        say(serde_json::to_string_pretty(&full)?);
        return Ok(());
    }
    let Letter { id, queue, reason, detail, correlation_id, attempts, died_at, .. } = full.letter;
    let body = full.job.map_or_else(
        || format!("{} bytes, in base64: {}", full.size, text::excerpt(&full.body_base64, 2000)),
        |job| job.to_string(),
    );
    say(format_args!(
        "ID              {id}\nQueue           {}\nReason          {reason}\nDetail          {detail}\nCorrelation ID  {correlation_id}\n\
         Failed attempts {attempts}\nDied            {died_at:.0}\nBody            {body}",
        or_dash(queue)
    ));
    Ok(())
}

async fn change(ChangeArgs { filter, change }: ChangeArgs, verb: [&str; 2]) -> anyhow::Result<bool> {
    let (api, all) = (Api::from_environment()?, filter.all);
    let mut selection =
        Selection { filter: filter.read(&api).await?, all, after: None, dry_run: change.dry_run };
    selection
        .check()
        .map_err(|_| Usage(format!("say which letters to {}: give IDs, a filter, or --all", verb[1])))?;
    let (mut total, bar) = (Handled::default(), output::progress(None, "dead letters"));
    loop {
        let page: Handled = api.post(&["dead", verb[1]], &selection).await?;
        bar.inc(page.count);
        total.count += page.count;
        total.skipped.extend(page.skipped);
        total.why_skipped.extend(page.why_skipped);
        total.estimate.merge(page.estimate);
        selection.after = page.next;
        if selection.after.is_none() {
            break;
        }
    }
    bar.finish_and_clear();
    if total.count == 0 {
        point_out_typos(&api, &selection.filter).await?;
    }
    let cost = if total.estimate.calls > 0 { format!(": {}", cost(&total.estimate)) } else { String::new() };
    change.report(verb, count(total.count, "dead letter") + &cost, &total, &api.id)?;
    for id in &total.skipped {
        let why = total.why_skipped.get(id).map_or("the API gave no cause", String::as_str);
        output::remark(format_args!("Cannot replay {id}: {why}."));
    }
    Ok(total.skipped.is_empty())
}

/// For a filter that matched nothing. It is no error, since letters outlive their tenant and series.
async fn point_out_typos(api: &Api, filter: &Filter) -> anyhow::Result<()> {
    let tenants = api.tenants().await?;
    let series = || tenants.iter().flat_map(|tenant| &tenant.series);
    if let Some(reason) = filter.reason.as_ref().filter(|word| Reason::from_word(word).is_none()) {
        output::remark(format_args!("There is no such reason as {reason}."));
    }
    if let Some(tenant) = filter.tenant.as_ref().filter(|id| selection::find(&tenants, id).is_err()) {
        output::remark(format_args!("The config has no tenant {tenant}."));
    }
    if let Some(name) = filter.series.as_ref().filter(|name| series().all(|known| known.series != **name)) {
        output::remark(format_args!("The config has no series {name}."));
    }
    Ok(())
}

impl FilterArgs {
    async fn read(self, api: &Api) -> anyhow::Result<Filter> {
        let needs_zone = self.tenant.is_some() && (self.since.is_some() || self.until.is_some());
        let known = if needs_zone { api.tenants().await? } else { Vec::new() };
        // The tenant may have left the config, and then its letters' times are read in UTC.
        let (tenant, now) =
            (self.tenant.as_ref().and_then(|id| selection::find(&known, id).ok()), api.env.now());
        let time = |flag, text: Option<String>| {
            let time = text.map(|text| selection::read_time(flag, &text, tenant, now)).transpose();
            time.inspect(|time| time.iter().for_each(|time| output::remark(format_args!("{flag} {time:.0}"))))
        };
        let (since, until) = (time("--since", self.since)?, time("--until", self.until)?);
        Ok(Filter {
            ids: self.ids,
            tenant: self.tenant,
            series: self.series,
            reason: self.reason,
            since,
            until,
            correlation_id: self.correlation_id,
        })
    }
}
