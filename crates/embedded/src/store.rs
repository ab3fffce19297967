//! A DynamoDB-compatible server on one SQLite file.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow};
use dynoxide::Database;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const SWEEP_EVERY: Duration = Duration::from_secs(300);

pub struct EmbeddedStore(Database);

impl EmbeddedStore {
    /// Opens the data in `folder`, which is made if need be.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let open = || {
            std::fs::create_dir_all(folder)?;
            anyhow::Ok(Database::new(
                folder.join("store.sqlite").to_str().context("the path is not Unicode")?,
            )?)
        };
        open().map(Self).with_context(|| format!("cannot open the data in {}", folder.display()))
    }

    /// Serves until `shutdown`. It checks no credentials.
    #[expect(clippy::disallowed_methods, reason = "this is a server on a real file and socket")]
    pub async fn serve(self, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                let database = self.0.clone();
                if let Ok(Err(error)) = tokio::task::spawn_blocking(move || database.sweep_ttl()).await {
                    tracing::warn!(%error, "cannot remove expired items");
                }
            }
        };
        tokio::select! {
            result = dynoxide::server::serve_with_shutdown(listener, self.0.clone(), shutdown.cancelled_owned()) => result.map_err(|e| anyhow!(e)),
            never = sweep => never,
        }
    }
}
