//! `paceline probe`: a health check for containers, whose image has no curl.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use paceline_cli::output::say;
use paceline_env::Env;
use paceline_http::{CallError, Certificates};
use paceline_text as text;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// What to get, such as http://127.0.0.1:9090/readyz
    url: Url,
}

pub async fn run(Args { url }: Args) -> anyhow::Result<()> {
    let http = Env::real().http(&Certificates::default())?;
    let unreachable = |error: CallError| anyhow!("no answer: {error}");
    let response = http.send(http.get(url).timeout(PATIENCE)).await.map_err(unreachable)?;
    let (status, body) =
        (response.status(), response.text().await.map_err(|error| unreachable(error.into()))?);
    let answer = format!("{status}: {}", text::excerpt(body.trim(), 200));
    ensure!(status.is_success(), answer);
    say(answer);
    Ok(())
}
