//! A third kind of job: it keeps a copy of GitHub issues in a folder, within each tenant's quota.
//!
//! Publish a job whenever an issue may have changed, such as from a webhook. `docs/library.md` shows how to run it.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    io::ErrorKind,
    path::PathBuf,
    process::ExitCode,
};

use paceline::{
    Context, Failure, Kind, Program,
    http::{Request, StatusCode},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::fs;

fn main() -> ExitCode {
    Program::new().register(Issues).run(std::env::args_os())
}

struct Issues;

/// `[tenants.<name>.kinds.issues]`
#[derive(Deserialize)]
struct Settings {
    /// For GitHub Enterprise Server.
    api_url: Option<String>,
    token: String,
    /// Each tenant gets a folder in this one.
    folder: PathBuf,
}

/// `{"type": "kinds.issues", "tenant": "acme", "repo": "rust-lang/rust", "number": 1}`
#[derive(Deserialize)]
struct CopyIssue {
    repo: String,
    number: u64,
}

impl fmt::Display for CopyIssue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

impl Kind for Issues {
    const NAME: &str = "issues";
    type Settings = Settings;
    type Job = CopyIssue;

    async fn handle(
        &self,
        job: CopyIssue,
        settings: &Settings,
        context: &Context<'_>,
    ) -> Result<(), Failure> {
        // It becomes part of a URL and of a path.
        if !job.repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
            return Err(Failure::permanent("write the repo as owner/name"));
        }
        let folder = settings.folder.join(context.tenant()).join(&job.repo);
        let file = folder.join(format!("{}.json", job.number));

        let api = settings.api_url.as_deref().unwrap_or("https://api.github.com");
        let request = Request::get(format!("{api}/repos/{}/issues/{}", job.repo, job.number))
            .header("accept", "application/vnd.github+json")
            .header("authorization", format!("Bearer {}", settings.token))
            .body(Vec::new())?;
        let issue: Value = match context.send(request).await {
            Ok(reply) => serde_json::from_slice(reply.body())?,
            // The issue was deleted, so its copy goes too.
            Err(failure) if failure.status() == Some(StatusCode::GONE) => {
                return match fs::remove_file(file).await {
                    Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                    _ => Ok(()),
                };
            }
            Err(failure) => return Err(failure),
        };

        // A job may run twice, even at the same time. Each run writes a draft of its own, and a rename is atomic.
        let copy = json!({"issue": issue, "correlation_id": context.correlation_id()});
        let draft = folder.join(format!(".{:016x}", RandomState::new().hash_one(job.number)));
        fs::create_dir_all(&folder).await?;
        fs::write(&draft, copy.to_string()).await?;
        Ok(fs::rename(draft, file).await?)
    }
}

fn is_name(text: &str) -> bool {
    !["", ".", ".."].contains(&text) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
