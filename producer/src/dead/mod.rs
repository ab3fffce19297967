//! Dead letters: moving them from the broker to the store, and listing, replaying and discarding them.

pub(crate) mod archiver;
mod filter;
mod replay;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use paceline_messages::{CorrelationId, Queue, SeriesName, TenantId, codec};
use paceline_service::Fleet;
use paceline_store::dead_letters::DeadLetter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Result;

pub use filter::Filter;
pub use replay::{Handled, Selection, discard, replay, resend};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Letter {
    pub id: String,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    #[schema(value_type = Option<String>)]
    pub queue: Option<Queue>,
    #[schema(value_type = Option<String>)]
    pub series: Option<SeriesName>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub slot: Option<Timestamp>,
    pub reason: String,
    pub detail: String,
    #[schema(value_type = String)]
    pub correlation_id: CorrelationId,
    pub attempts: u32,
    #[schema(value_type = String, format = DateTime)]
    pub died_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Letters {
    pub letters: Vec<Letter>,
    /// If there may be more, the `after` of the next page.
    pub next: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LetterInFull {
    #[serde(flatten)]
    pub letter: Letter,
    /// The body, if it is MessagePack or JSON.
    #[schema(value_type = Option<Object>)]
    pub job: Option<serde_json::Value>,
    /// The first 256 KiB of the body.
    pub body_base64: String,
    /// The body's whole length.
    pub size: u64,
}

impl From<&DeadLetter> for Letter {
    fn from(letter: &DeadLetter) -> Self {
        let (series, slot) = letter.slot.clone().unzip();
        Self {
            id: letter.id(),
            tenant: letter.tenant().cloned(),
            queue: letter.queue.clone(),
            series,
            slot,
            reason: letter.reason.clone(),
            detail: letter.detail.clone(),
            correlation_id: letter.correlation_id.clone(),
            attempts: letter.attempts,
            died_at: letter.died_at,
        }
    }
}

pub async fn list(fleet: &Fleet, filter: &Filter, after: Option<&str>) -> Result<Letters> {
    let (letters, next) = filter.page(&fleet.store, after).await?;
    Ok(Letters { letters: letters.iter().map(Letter::from).collect(), next })
}

pub async fn show(fleet: &Fleet, id: &str, scope: Option<&TenantId>) -> Result<LetterInFull> {
    let letter = filter::find(&fleet.store, id, scope).await?;
    let (job, body_base64) = (codec::to_value(&letter.body).ok(), BASE64_STANDARD.encode(&letter.body));
    Ok(LetterInFull { letter: Letter::from(&letter), job, body_base64, size: letter.size })
}
