//! `paceline export`

use std::io::{BufWriter, ErrorKind, Write};

use paceline_cli::{client::Api, output};
use paceline_messages::{SeriesName, TenantId};

use super::targets::Range;
use crate::queries::points::{LARGEST_PAGE, Points};

#[derive(clap::Args)]
pub struct Args {
    /// Whose series
    #[arg(long)]
    tenant: TenantId,
    /// Which series
    #[arg(long)]
    series: SeriesName,
    #[command(flatten)]
    range: Range,
    /// How to write the values
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    match export(args).await {
        // The reader has seen enough, as `head` does.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        result => result,
    }
}

async fn export(args: Args) -> anyhow::Result<()> {
    let api = Api::from_environment()?;
    let targets =
        args.range.targets(&api.tenants().await?, Some(&args.tenant), Some(&args.series), api.env.now())?;
    let mut out = BufWriter::new(std::io::stdout());
    if args.format == Format::Csv {
        writeln!(out, "slot,value")?;
    }
    for target in targets {
        let mut next = Some(target.from);
        while let Some(from) = next {
            let query = [
                ("from", from.to_string()),
                ("to", target.to.to_string()),
                ("limit", LARGEST_PAGE.to_string()),
            ];
            let page: Points = api.get(&target.path(None), &query).await?;
            if from == target.from
                && args.format == Format::Csv
                && page.points.iter().any(|it| it.rows.is_some())
            {
                output::remark("This has each slot's total. `--format jsonl` has its rows too.");
            }
            for point in page.points {
                match args.format {
                    // A time and a checked number: nothing to quote, and nothing that a spreadsheet would run.
                    Format::Csv => writeln!(
                        out,
                        "{},{}",
                        point.slot,
                        point.value.map(|it| it.to_string()).unwrap_or_default()
                    )?,
                    Format::Jsonl => writeln!(out, "{}", serde_json::to_string(&point)?)?,
                }
            }
            next = page.next;
        }
    }
    Ok(out.flush()?)
}
