//! Read, decide, write back: for records whose changes are too rich for an update expression.

use serde::{Deserialize, Serialize};

use crate::{
    Result, Store, StoreError,
    state::{Key, Record},
};

/// A try fails only when another writer succeeds, so running out takes this many competing writes.
const TRIES: usize = 25;

/// A record that is only ever written through [`Store::revise`].
pub trait Revisable: Record + Clone + PartialEq + Sync {
    /// When the record vanishes by itself.
    fn expires(&self) -> Option<jiff::Timestamp> {
        None
    }
}

#[derive(Serialize, Deserialize)]
struct Revised<R> {
    revision: String,
    #[serde(flatten)]
    record: R,
}

impl<R: Record> Record for Revised<R> {
    const VERSION: u32 = R::VERSION;
}

impl Store {
    /// Lets `change` edit, create or delete a record, and stores the result unless somebody else has
    /// written in between, in which case `change` runs again. What it leaves as it was is not written.
    pub async fn revise<R: Revisable, T>(
        &self,
        key: Key,
        mut change: impl FnMut(&mut Option<R>) -> T,
    ) -> Result<T> {
        for _ in 0..TRIES {
            let found: Option<Revised<R>> = self.get(key.clone()).await?;
            let (seen, before) = found.map(|found| (found.revision, found.record)).unzip();
            let mut after = before.clone();
            let answer = change(&mut after);
            if after == before || self.replace(key.clone(), seen, after).await? {
                return Ok(answer);
            }
        }
        Err(StoreError::Refused(format!("too many processes are writing {}", key.sk)))
    }

    async fn replace<R: Revisable>(&self, key: Key, seen: Option<String>, record: Option<R>) -> Result<bool> {
        let revision = self.env.uuid().simple().to_string();
        // Our own revision passes too, because a request that is sent twice meets its own first try.
        let write = self.write(key).value(":ours", &revision);
        let write = match seen {
            Some(seen) => write.when("#revision IN (:seen, :ours)").value(":seen", seen),
            None => write
                .when("attribute_not_exists(#revision) OR #revision = :ours OR #expires <= :now")
                .value(":now", self.now().as_second()),
        };
        let Some(record) = record else { return write.delete().await };
        let write = match record.expires() {
            Some(time) => write.expiring(time),
            None => write,
        };
        write.put(&Revised { revision, record }).await
    }
}
