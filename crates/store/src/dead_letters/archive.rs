//! Adding, finding and removing dead letters.

use std::{cmp::Ordering, collections::BTreeMap, ops::Range, time::Duration};

use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use paceline_messages::{SeriesName, TenantId};

use super::letter::{self, DeadLetter, OLD_PARTITION, slot_prefix};
use crate::{Result, Store, state::Key};

/// A slot's letter outlives its expiry by this much, for the scheduler to note that the slot has failed.
const GRACE: Duration = Duration::from_hours(7 * 24);
const AT_ONCE: usize = 16;

impl Store {
    /// The letter is listed once this has succeeded. Until then, repeat it.
    pub async fn archive(&self, letter: &DeadLetter) -> Result<()> {
        if letter.is_old {
            return self.with_backoff(|| self.write(letter.key()).put(letter)).await.map(drop);
        }
        let is_new = self.put_letter(letter, true).await?;
        if !is_new {
            self.put_letter(letter, false).await?;
        }
        self.change_count(letter.owner(), is_new.into(), 0).await
    }

    pub async fn dead_letter(&self, id: &str) -> Result<Option<DeadLetter>> {
        if !(1..=1024).contains(&id.len()) {
            return Ok(None);
        }
        // In this order, so that a letter which is being moved is found.
        let old = self.get(Key::new(OLD_PARTITION, id)).await?.map(DeadLetter::in_old_partition);
        let new = self.get::<DeadLetter>(letter::key(id.split('.').next().unwrap_or_default(), id)).await?;
        Ok(new.or(old).filter(|letter| !letter.discarded))
    }

    /// The letters of one tenant or of all, in the order of their IDs from `after` on.
    pub fn dead_letters(
        &self,
        tenant: Option<&TenantId>,
        after: Option<&str>,
    ) -> impl Stream<Item = Result<DeadLetter>> + Send + use<> {
        let (store, only) = (self.clone(), tenant.map(TenantId::to_string));
        // `!` sorts before, and `~` after, every character of an ID.
        let first = format!("{}!", after.unwrap_or_default());
        let bounds =
            move |prefix: String| (first.clone().clamp(prefix.clone(), format!("{prefix}~")), prefix + "~");

        let (from, to) = bounds(only.as_ref().map(|tenant| format!("{tenant}.")).unwrap_or_default());
        let old = self.query_between(Key::new(OLD_PARTITION, from), to);
        let new = async move {
            let mut owners = match only {
                Some(tenant) => vec![tenant],
                None => store
                    .dead_letter_counts()
                    .await?
                    .into_iter()
                    .filter(|it| it.may_have_letters())
                    .map(|it| it.owner)
                    .collect(),
            };
            owners.sort_by_key(|owner| format!("{owner}."));
            Ok(stream::iter(owners).flat_map(move |owner| {
                let (from, to) = bounds(format!("{owner}."));
                store.query_between(letter::key(&owner, from), to)
            }))
        };
        merge(old, new.try_flatten_stream()).try_filter(|letter| future::ready(!letter.discarded))
    }

    /// The letters that are filed under these times, in order. Those that release 0.1.0 hid on discarding are among them.
    pub fn dead_slots(
        &self,
        tenant: &TenantId,
        series: &SeriesName,
        starts: Range<Timestamp>,
    ) -> impl Stream<Item = Result<DeadLetter>> + Send + use<> {
        let [first, last] = [starts.start, starts.end].map(|time| slot_prefix(tenant, series, time));
        let old = self.query_between(Key::new(OLD_PARTITION, &first), last.clone());
        merge(old, self.query_between(letter::key(tenant.as_str(), first), last))
    }

    /// Whether the series has any letter, leaving aside those that have yet to be moved.
    pub async fn has_dead_slots(&self, tenant: &TenantId, series: &SeriesName) -> Result<bool> {
        let letters =
            self.query_first::<DeadLetter>(letter::key(tenant.as_str(), format!("{tenant}.{series}.")), 1);
        Ok(std::pin::pin!(letters).try_next().await?.is_some())
    }

    /// Removes each letter, unless its job has died again since it was read.
    pub async fn remove_dead_letters<'a>(
        &self,
        letters: impl IntoIterator<Item = &'a DeadLetter>,
    ) -> Result<()> {
        let (letters, mut removed, mut result) = (Vec::from_iter(letters), BTreeMap::<_, u64>::new(), Ok(()));
        for batch in letters.chunks(AT_ONCE) {
            let deleted = future::join_all(batch.iter().map(|letter| self.delete_letter(letter))).await;
            for (letter, deleted) in batch.iter().zip(deleted) {
                *removed.entry(letter.owner()).or_default() +=
                    u64::from(matches!(deleted, Ok(true)) && !letter.is_old);
                result = result.and(deleted.map(drop));
            }
            if result.is_err() {
                break;
            }
        }
        for (owner, count) in removed {
            self.change_count(owner, 0, count).await?;
        }
        result
    }

    /// Every letter that is still where release 0.1.0 kept it, hidden ones too.
    pub fn old_dead_letters(&self) -> impl Stream<Item = Result<DeadLetter>> + Send + use<> {
        self.query(Key::new(OLD_PARTITION, "")).map_ok(DeadLetter::in_old_partition)
    }

    /// Moves such letters to their tenants' partitions, and drops the hidden ones. It can be repeated.
    pub async fn move_old_letters(&self, letters: &[DeadLetter]) -> Result<()> {
        let shown = Vec::from_iter(letters.iter().filter(|letter| !letter.discarded));
        for batch in shown.chunk_by(|a, b| a.owner() == b.owner()).flat_map(|owned| owned.chunks(AT_ONCE)) {
            let added =
                future::try_join_all(batch.iter().map(|letter| self.put_letter(letter, true))).await?;
            self.change_count(batch[0].owner(), added.into_iter().map(u64::from).sum(), 0).await?;
        }
        self.delete_keys(letters.iter().map(DeadLetter::key)).await
    }

    pub async fn delete_dead_letters(&self, tenant: &TenantId) -> Result<u64> {
        let old = self.delete_all(Key::new(OLD_PARTITION, format!("{tenant}."))).await?;
        let new = self.delete_all(letter::key(tenant.as_str(), "")).await?;
        self.delete_count(tenant.as_str()).await?;
        Ok(old + new)
    }

    async fn put_letter(&self, letter: &DeadLetter, only_if_new: bool) -> Result<bool> {
        let put = || {
            let mut write = self.write(letter::key(letter.owner(), letter.id()));
            if let Some(end) = letter.kept_until {
                write = write.expiring(if letter.slot.is_some() { end + GRACE } else { end });
            }
            if only_if_new { write.when("attribute_not_exists(#pk)").put(letter) } else { write.put(letter) }
        };
        self.with_backoff(put).await
    }

    async fn delete_letter(&self, letter: &DeadLetter) -> Result<bool> {
        let write = || self.write(letter.key()).when("#died_at = :died_at").value(":died_at", letter.died_at);
        self.with_backoff(|| write().delete()).await
    }
}

/// Merges two streams that are in the order of IDs. A letter that is in both comes once.
fn merge(
    old: impl Stream<Item = Result<DeadLetter>> + Send + 'static,
    new: impl Stream<Item = Result<DeadLetter>> + Send + 'static,
) -> impl Stream<Item = Result<DeadLetter>> + Send {
    let sides = (
        Box::pin(old.map_ok(DeadLetter::in_old_partition).boxed().peekable()),
        Box::pin(new.boxed().peekable()),
    );
    stream::unfold(sides, |(mut old, mut new)| async {
        let order = match (old.as_mut().peek().await, new.as_mut().peek().await) {
            (Some(Ok(old)), Some(Ok(new))) => old.id().cmp(&new.id()),
            (None, _) | (_, Some(Err(_))) => Ordering::Greater,
            _ => Ordering::Less,
        };
        let from_old = if order.is_le() { old.next().await } else { None };
        let from_new = if order.is_ge() { new.next().await } else { None };
        Some((from_new.or(from_old)?, (old, new)))
    })
}
