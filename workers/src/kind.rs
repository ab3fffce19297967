//! What a kind of job gives a worker process.

use async_trait::async_trait;
use paceline_service::{Fleet, Service};

use crate::Pool;

#[async_trait]
pub trait Kind: Send + Sync {
    /// Serves the kind's lanes until shutdown, by giving them to [`run`](crate::run).
    async fn work(&self, fleet: Fleet, service: Service, pool: Pool) -> anyhow::Result<()>;
}
