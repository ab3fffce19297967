//! Which dead letters a request means.

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::{CorrelationId, SeriesName, TenantId};
use paceline_store::{Store, dead_letters::DeadLetter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Result};

/// A page ends after this many matches, or this many bytes of their bodies.
const PAGE: usize = 1000;
const PAGE_BYTES: usize = 16 << 20;

/// A letter must meet every condition that is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = DeadFilter)]
pub struct Filter {
    pub ids: Vec<String>,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<TenantId>,
    #[schema(value_type = Option<String>)]
    pub series: Option<SeriesName>,
    pub reason: Option<String>,
    /// Died at or after this.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// Died before this.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    #[schema(value_type = Option<String>)]
    pub correlation_id: Option<CorrelationId>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn matches(&self, letter: &DeadLetter) -> bool {
        self.series
            .as_ref()
            .is_none_or(|wanted| letter.slot.as_ref().is_some_and(|(series, _)| series == wanted))
            && self.reason.as_ref().is_none_or(|reason| *reason == letter.reason)
            && self.since.is_none_or(|since| letter.died_at >= since)
            && self.until.is_none_or(|until| letter.died_at < until)
            && self.correlation_id.as_ref().is_none_or(|id| *id == letter.correlation_id)
    }

    /// The matches whose IDs come after `after`, and the `after` of the next page.
    pub(super) async fn page(
        &self,
        store: &Store,
        after: Option<&str>,
    ) -> Result<(Vec<DeadLetter>, Option<String>)> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        if !self.ids.is_empty() {
            for id in self.ids.iter().collect::<std::collections::BTreeSet<_>>() {
                page.extend(
                    Some(find(store, id, self.tenant.as_ref()).await?).filter(|letter| self.matches(letter)),
                );
            }
            return Ok((page, None));
        }
        let mut letters = std::pin::pin!(store.dead_letters(self.tenant.as_ref(), after));
        while let Some(letter) = letters.try_next().await? {
            if self.matches(&letter) {
                bytes += letter.body.len();
                page.push(letter);
            }
            if page.len() == PAGE || bytes > PAGE_BYTES {
                let next = page.last().map(DeadLetter::id);
                return Ok((page, next));
            }
        }
        Ok((page, None))
    }
}

pub(super) async fn find(store: &Store, id: &str, scope: Option<&TenantId>) -> Result<DeadLetter> {
    let letter =
        store.dead_letter(id).await?.filter(|letter| scope.is_none_or(|only| letter.tenant() == Some(only)));
    letter.ok_or_else(|| Error::NotFound(format!("there is no dead letter {id}")))
}
