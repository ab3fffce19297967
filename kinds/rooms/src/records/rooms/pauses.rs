//! The mailboxes that Graph has throttled, so that every worker leaves them alone.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::TenantId;
use paceline_store::{
    Result,
    revise::Revisable,
    state::{Key, Record},
};
use serde::{Deserialize, Serialize};

use crate::records::{Records, key};

/// How long a pause is remembered after its end, so that the next one can be longer.
const REMEMBERED: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MailboxPause {
    pub began_at: Timestamp,
    pub until: Timestamp,
    /// How many pauses there have been with no accepted call between them.
    pub strikes: u32,
}

impl Record for MailboxPause {
    const VERSION: u32 = 1;
}

impl Revisable for MailboxPause {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until + REMEMBERED)
    }
}

fn pause_key(tenant: &TenantId, mailbox: &str) -> Key {
    key(tenant, format!("pause#{mailbox}"))
}

impl Records<'_> {
    /// The mailbox's latest pause, which may be over.
    pub async fn mailbox_pause(self, tenant: &TenantId, mailbox: &str) -> Result<Option<MailboxPause>> {
        self.get(pause_key(tenant, mailbox)).await
    }

    pub async fn mailbox_pauses(self, tenant: &TenantId) -> Result<Vec<MailboxPause>> {
        self.query(pause_key(tenant, "")).try_collect().await
    }

    pub async fn revise_mailbox_pause<T>(
        self,
        tenant: &TenantId,
        mailbox: &str,
        change: impl FnMut(&mut Option<MailboxPause>) -> T,
    ) -> Result<T> {
        self.revise(pause_key(tenant, mailbox), change).await
    }
}
