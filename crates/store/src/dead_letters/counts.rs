//! How many letters each tenant has, so that `status` reads none of them.
//!
//! A count is changed after its letters are, and not in one transaction with them. A crash in between, or a letter
//! that expires, leaves it wrong until the scheduler counts again.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_messages::TenantId;
use serde::{Deserialize, Serialize};

use super::letter::{self, DeadLetter, OLD_PARTITION};
use crate::{
    Result, Store,
    state::{Key, Record},
};

const PARTITION: &str = "dead counts";
/// The most letters that are read to count them.
const READ: u16 = 1000;
const RECOUNT_EVERY: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Count {
    /// A tenant, or the stand-in for none.
    pub owner: String,
    letters: i64,
    /// How many have ever been removed.
    pub removals: u64,
    changes: u64,
    /// `changes` when the letters were last counted, and when that was.
    counted: (u64, Timestamp),
}

impl Record for Count {
    const VERSION: u32 = 1;
}

impl Count {
    pub fn may_have_letters(&self) -> bool {
        self.letters > 0 || self.changes != self.counted.0
    }

    pub fn needs_recount(&self, now: Timestamp) -> bool {
        self.changes != self.counted.0 || self.letters != 0 && now >= self.counted.1 + RECOUNT_EVERY
    }
}

impl Store {
    /// One for each tenant that has ever had a letter.
    pub async fn dead_letter_counts(&self) -> Result<Vec<Count>> {
        self.query(Key::new(PARTITION, "")).try_collect().await
    }

    /// The letters of one tenant or of all. Of those that have yet to be moved, only the first thousand are looked at.
    pub async fn count_dead_letters(&self, tenant: Option<&TenantId>) -> Result<u64> {
        let counts = async {
            match tenant {
                Some(tenant) => {
                    Ok(Vec::from_iter(self.get::<Count>(Key::new(PARTITION, tenant.as_str())).await?))
                }
                None => self.dead_letter_counts().await,
            }
        };
        let prefix = tenant.map(|tenant| format!("{tenant}.")).unwrap_or_default();
        let old = self.query_first(Key::new(OLD_PARTITION, prefix), READ);
        let old = old.try_fold(0, async |count, letter: DeadLetter| Ok(count + u64::from(!letter.discarded)));
        let (counts, old) = tokio::try_join!(counts, old)?;
        Ok(counts.iter().map(|count| count.letters.max(0) as u64).sum::<u64>() + old)
    }

    /// Corrects a count by reading the letters, unless it has changed meanwhile or there are too many to read.
    pub async fn recount_dead_letters(&self, count: &Count) -> Result<()> {
        let letters = self.query_first::<DeadLetter>(letter::key(&count.owner, ""), READ);
        let found: i64 = letters.try_fold(0, async |count, _| Ok(count + 1)).await?;
        let letters = if found < READ.into() { found } else { found.max(count.letters) };
        let write = self
            .write(Key::new(PARTITION, &count.owner))
            .when("#changes = :seen")
            .value(":seen", count.changes);
        let write = write.value(":letters", letters).value(":counted", (count.changes, self.now()));
        write.update::<Count>("SET #letters = :letters, #counted = :counted").await.map(drop)
    }

    pub(super) async fn change_count(&self, owner: &str, added: u64, removed: u64) -> Result<()> {
        let write = || {
            let write = self.write(Key::new(PARTITION, owner)).value(":owner", owner).value(":one", 1);
            let write = write.value(":change", added as i64 - removed as i64).value(":removed", removed);
            write.update::<Count>(
                "SET #owner = :owner ADD #letters :change, #removals :removed, #changes :one",
            )
        };
        self.with_backoff(write).await.map(drop)
    }

    pub(super) async fn delete_count(&self, owner: &str) -> Result<()> {
        self.with_backoff(|| self.write(Key::new(PARTITION, owner)).delete()).await.map(drop)
    }
}
