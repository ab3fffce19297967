//! What the active scheduler does for the archive: it corrects the counts, and moves the letters of release 0.1.0.

use std::time::Duration;

use futures::TryStreamExt;

use crate::{Kinds, Result, Term};

const BATCH: usize = 500;
/// How soon it looks again while a process of that release is running.
const DURING_UPGRADE: Duration = Duration::from_secs(5);

pub async fn run(term: &Term, kinds: &Kinds) {
    loop {
        let mut pause = term.fleet.config.current().scheduler.audit_every;
        match Box::pin(round(term, kinds)).await {
            Ok(true) => {}
            Ok(false) => pause = pause.min(DURING_UPGRADE),
            Err(error) => tracing::warn!(%error, "cannot count or move dead letters now"),
        }
        tokio::time::sleep(pause).await;
    }
}

/// `false` if old letters cannot be moved yet.
async fn round(term: &Term, kinds: &Kinds) -> Result<bool> {
    let store = &term.repairs;
    // An older process would no longer see a letter that has been moved.
    let may_move = !term.workers().has_older_process();
    if may_move {
        let mut batches = std::pin::pin!(store.old_dead_letters().try_chunks(BATCH));
        while let Some(letters) = batches.try_next().await.map_err(|error| error.1)? {
            let discarded: Vec<_> = letters.iter().filter(|letter| letter.discarded).cloned().collect();
            for kind in kinds.iter() {
                kind.discard(store, &term.fleet.config.current(), &discarded).await?;
            }
            store.move_old_letters(&letters).await?;
            tracing::info!(letters = letters.len(), "moved dead letters of an older release");
        }
    }
    let counts = store.dead_letter_counts().await?;
    *term.dead_letters.lock() = counts.iter().map(|count| (count.owner.clone(), count.clone())).collect();
    for count in counts.iter().filter(|count| count.needs_recount(store.now())) {
        store.recount_dead_letters(count).await?;
    }
    Ok(may_move)
}
