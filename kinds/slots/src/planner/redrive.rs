//! Replays, once an hour, the slots that died of a transient error. Other letters wait for a person.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use paceline_config::Tenant;
use paceline_messages::{Priority, Reason};
use paceline_producer::{Result, Term, dead};
use paceline_store::dead_letters::DeadLetter;

use crate::config::{Series, TenantSlots};

/// In audit intervals, which makes an hour by default.
const REPLAY_AFTER: u32 = 60;
const LOOK_EVERY: u32 = 5;

pub async fn run(term: &Term, tenant: &Tenant) {
    loop {
        let every = term.fleet.config.current().scheduler.audit_every;
        tokio::time::sleep(every * LOOK_EVERY).await;
        if let Err(error) = replay_transient(term, tenant, every * REPLAY_AFTER).await {
            tracing::warn!(tenant = %tenant.id, %error, "cannot retry dead letters now");
        }
    }
}

async fn replay_transient(term: &Term, tenant: &Tenant, age: Duration) -> Result<()> {
    let (fleet, now) = (&term.fleet, term.fleet.store.now());
    let mut letters = std::pin::pin!(fleet.store.dead_letters(Some(&tenant.id), None));
    while let Some(letter) = letters.try_next().await? {
        if let Some(series) = replayable_series(&letter, tenant, now - age, now) {
            term.check_lease()?;
            dead::resend(
                fleet,
                &letter,
                series.queue(Priority::Backfill),
                "by the audit, as its cause may have passed",
            )
            .await?;
        }
    }
    Ok(())
}

fn replayable_series<'a>(
    letter: &DeadLetter,
    tenant: &'a Tenant,
    died_before: Timestamp,
    now: Timestamp,
) -> Option<&'a Series> {
    let (name, slot) = letter.slot.as_ref()?;
    let is_transient = Reason::from_word(&letter.reason).is_some_and(Reason::is_transient);
    tenant
        .series()
        .get(name)
        .filter(|series| is_transient && letter.died_at <= died_before && *slot >= now - series.catch_up)
}
