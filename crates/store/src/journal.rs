//! What happened under each correlation ID, kept for two weeks.
//!
//! The journal explains work and never steers it. So entries are written in the background, in batches,
//! and are dropped rather than allowed to hold work up. The log has all of them too.

use std::time::Duration;

use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paceline_messages::{CorrelationId, TenantId};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Result, Store,
    state::{Key, Record, encode},
};

const KEPT_FOR: Duration = Duration::from_hours(14 * 24);
const BUFFERED: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub event: String,
    pub tenant: Option<TenantId>,
    pub subject: String,
    pub detail: String,
}

impl Record for Entry {
    const VERSION: u32 = 1;
}

enum Command {
    Write(CorrelationId, Entry),
    Flush(oneshot::Sender<()>),
}

/// The writing end. It is cheap to clone.
#[derive(Clone)]
pub struct Journal {
    store: Store,
    commands: mpsc::Sender<Command>,
}

impl Journal {
    pub fn start(store: Store) -> Self {
        let (commands, receiver) = mpsc::channel(BUFFERED);
        count_dropped(0);
        store.env.spawn(write_batches(store.clone(), receiver));
        Self { store, commands }
    }

    /// Notes an event under the current correlation ID.
    pub fn record(
        &self,
        event: &str,
        tenant: Option<&TenantId>,
        subject: impl ToString,
        detail: impl ToString,
    ) {
        let (subject, detail) = (subject.to_string(), detail.to_string());
        let entry =
            Entry { at: self.store.now(), event: event.into(), tenant: tenant.cloned(), subject, detail };
        if self.commands.try_send(Command::Write(self.store.env.correlation_id(), entry)).is_err() {
            count_dropped(1);
        }
    }

    /// Waits, for a few seconds at most, until what has been recorded is written.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async { self.commands.send(Command::Flush(done)).await.is_ok() && flushed.await.is_ok() };
        let _ = tokio::time::timeout(Duration::from_secs(3), flush).await;
    }
}

async fn write_batches(store: Store, mut receiver: mpsc::Receiver<Command>) {
    let mut commands = Vec::new();
    while receiver.recv_many(&mut commands, 25).await > 0 {
        let (mut writes, mut waiting) = (Vec::new(), Vec::new());
        for command in commands.drain(..) {
            match command {
                Command::Write(id, entry) => writes.push(put(&id, &entry, store.env.random() as u32)),
                Command::Flush(done) => waiting.push(done),
            }
        }
        let count = writes.len();
        let written =
            async { store.write_all(&store.state_table, writes.into_iter().collect::<Result<_>>()?).await };
        if let Err(error) = written.await {
            count_dropped(count);
            tracing::warn!(%error, "some journal entries were not written");
        }
        waiting.into_iter().for_each(|done| done.send(()).unwrap_or_default());
    }
}

/// Adding nothing makes the series exist, so that its first rise is seen as one.
fn count_dropped(entries: usize) {
    metrics::counter!("paceline_journal_dropped_total").increment(entries as u64);
}

fn put(id: &CorrelationId, entry: &Entry, tiebreak: u32) -> Result<WriteRequest> {
    let key = Key::new(partition(id), format!("{:.6}#{tiebreak:08x}", entry.at));
    let put = PutRequest::builder().set_item(Some(encode(key, entry, Some(entry.at + KEPT_FOR))?)).build()?;
    Ok(WriteRequest::builder().put_request(put).build())
}

fn partition(id: &CorrelationId) -> String {
    format!("journal#{id}")
}

impl Store {
    /// The first `limit` entries of an ID, oldest first.
    pub async fn journal(&self, id: &CorrelationId, limit: usize) -> Result<Vec<Entry>> {
        self.query(Key::new(partition(id), "")).take(limit).try_collect().await
    }
}
