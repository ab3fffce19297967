//! `paceline init`: prints one of the configs in `recipes/`, or lists them.

use jiff::{SignedDuration, Timestamp};
use paceline_cli::{Usage, output};
use paceline_env::Env;
use paceline_messages::time;

macro_rules! recipes {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../recipes/", $name, ".toml")))),*]
    };
}

/// Each recipe's name and text. Its first line is a comment that says what it collects.
const RECIPES: &[(&str, &str)] = recipes![
    "anthropic",
    "azure-monitor",
    "cloudwatch",
    "cost-explorer",
    "datadog",
    "elasticsearch",
    "github",
    "google-analytics",
    "graphite",
    "influxdb",
    "openai",
    "prometheus",
    "stripe",
];

/// How far `start` lies inside `catch_up`. It is rounded down to a date, and the config is not run at once.
const MARGIN: SignedDuration = SignedDuration::from_hours(48);

#[derive(clap::Args)]
pub struct Args {
    /// The API to collect from. Without it, the recipes are listed
    recipe: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Some(wanted) = args.recipe else {
        output::say(list());
        output::remark("\nTo start from one: paceline init openai > paceline.toml");
        return Ok(());
    };
    let (_, recipe) = RECIPES
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&wanted))
        .ok_or_else(|| Usage(format!("there is no recipe {wanted:?}; the recipes are:\n{}", list())))?;
    output::say(with_start(recipe, Env::real().now()));
    Ok(())
}

fn list() -> String {
    let line = |(name, recipe): &(&str, &str)| {
        format!("{name:18}{}", recipe.lines().next().unwrap_or_default().trim_start_matches("# "))
    };
    RECIPES.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Puts a `start` before each `catch_up`, so that the first run fetches that much history.
fn with_start(recipe: &str, now: Timestamp) -> String {
    let extend = |line: &str| {
        let catch_up =
            line.strip_prefix("catch_up = ").and_then(|text| time::duration(text.trim_matches('"')));
        match catch_up {
            Some(length) => format!(
                "start = \"{}\"\n{line}  # how far back missing slots are fetched unasked",
                (now - length + MARGIN).strftime("%F")
            ),
            None => line.to_owned(),
        }
    };
    recipe.lines().map(extend).collect::<Vec<_>>().join("\n")
}
