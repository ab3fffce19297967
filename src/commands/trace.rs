//! `paceline trace`

use paceline_cli::{
    client::Api,
    output::{self, Listing, or_dash},
};
use paceline_messages::CorrelationId;
use paceline_producer::trace::Timeline;

const NOTHING: &str =
    "Nothing is recorded under that ID. The journal keeps two weeks; the logs may have more.";

#[derive(clap::Args)]
pub struct Args {
    /// The correlation ID
    id: CorrelationId,
    #[command(flatten)]
    listing: Listing,
}

/// Returns whether anything was found.
pub async fn run(args: Args) -> anyhow::Result<bool> {
    let Timeline { entries, truncated } =
        Api::from_environment()?.get(&["trace", args.id.as_str()], &()).await?;
    args.listing.print(&entries, NOTHING, ["AT", "EVENT", "TENANT", "SUBJECT", "DETAIL"], |entry| {
        [
            format!("{:.3}", entry.at),
            entry.event.clone(),
            or_dash(entry.tenant.as_ref()),
            entry.subject.clone(),
            entry.detail.clone(),
        ]
    })?;
    if truncated {
        output::remark(format_args!(
            "These are the first {} entries; the logs have the rest.",
            entries.len()
        ));
    }
    Ok(!entries.is_empty())
}
