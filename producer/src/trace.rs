//! One correlation ID's timeline.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use paceline_messages::{CorrelationId, TenantId, correlation::Format};
use paceline_service::Fleet;
use paceline_store::journal::Entry;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Kinds, Result, catalog};

const LONGEST: usize = 2000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    /// Oldest first.
    pub entries: Vec<JournalEntry>,
    /// Whether there are more entries than are listed.
    pub truncated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct JournalEntry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// One word: `request`, `published`, `wait`, `retry`, `dead`, `replay`, `discard`, `abandoned` or `done`.
    pub event: String,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    /// What it happened to, such as a series and slot.
    pub subject: String,
    pub detail: String,
}

pub async fn timeline(
    fleet: &Fleet,
    kinds: &Kinds,
    id: &CorrelationId,
    scope: Option<&TenantId>,
) -> Result<Timeline> {
    let mut entries = fleet.store.journal(id, LONGEST).await?;
    let truncated = entries.len() == LONGEST;
    entries.retain(|entry| scope.is_none_or(|only| entry.tenant.as_ref() == Some(only)));
    if let Format::Minted(tick) = id.format()
        && entries.iter().all(|entry| entry.event != "request")
    {
        let config = fleet.config.current();
        let asked =
            catalog::in_scope(&config, scope).flat_map(|tenant| kinds.iter().map(move |kind| (tenant, kind)));
        let searches: Vec<_> =
            asked.map(|(tenant, kind)| kind.trace(&fleet.store, tenant, id, tick)).collect();
        let found: Vec<_> = stream::iter(searches).buffered(16).try_concat().await?;
        entries.splice(..0, found);
    }
    let shown =
        |Entry { at, event, tenant, subject, detail }| JournalEntry { at, event, tenant, subject, detail };
    Ok(Timeline { entries: entries.into_iter().map(shown).collect(), truncated })
}
