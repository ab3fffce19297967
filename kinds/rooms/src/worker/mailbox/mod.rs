//! One job's calls to one mailbox, paced by the lane's budget and by the mailbox's own limits and pause.

mod pause;

use std::{
    hash::Hash,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use paceline_messages::Lane;
use paceline_store::Store;
use paceline_upstream as upstream;
use paceline_workers::Context;
use serde::de::DeserializeOwned;

use super::{directory::Directory, error::MailboxError, limits::InFlight, paging::PageGuard};
use crate::{
    graph::{BATCH_LIMIT, Error, ErrorKind, Page, Request},
    records::StoreRecords,
};

/// A job waits through a pause up to this long, because a round that is given up must start again from its first
/// page. Pauses in a row grow, so a job cannot wait like this for ever.
const SHORT_PAUSE: Duration = Duration::from_secs(5);

pub struct Mailbox<'a> {
    pub directory: &'a Directory,
    pub context: &'a Context,
    /// How Graph knows it. Calls that concern no mailbox go under a made-up name.
    pub name: &'a str,
    /// Whether the stored pause has strikes, which the next accepted call clears.
    has_strikes: AtomicBool,
}

impl<'a> Mailbox<'a> {
    /// Fails if any worker has found the mailbox throttled, and the pause is not over.
    pub async fn open(
        directory: &'a Directory,
        context: &'a Context,
        name: &'a str,
    ) -> Result<Self, MailboxError> {
        let pause = context.store().records().mailbox_pause(&directory.settings.tenant, name).await?;
        if let Some(left) = pause.as_ref().and_then(|pause| pause::left(pause, context.now())) {
            return Err(MailboxError::Paused(left));
        }
        Ok(Self {
            directory,
            context,
            name,
            has_strikes: pause.is_some_and(|pause| pause.strikes > 0).into(),
        })
    }

    pub fn store(&self) -> &'a Store {
        self.context.store()
    }

    pub async fn send<T: DeserializeOwned>(&self, request: &Request<T>) -> Result<T, MailboxError> {
        loop {
            let in_flight = self.admit(1).await?;
            let result = self.observed(self.directory.client.send(request)).await;
            drop(in_flight);
            match result {
                Err(Error { kind: ErrorKind::Throttled(asked), .. }) => self.back_off(asked).await?,
                result => {
                    self.accepted().await?;
                    return Ok(result?);
                }
            }
        }
    }

    /// Sends reads in batches, and gives each its own result. Only throttled parts are sent again.
    pub async fn send_all<T: DeserializeOwned>(
        &self,
        requests: &[Request<T>],
    ) -> Result<Vec<Result<T, Error>>, MailboxError> {
        let mut results: Vec<_> = requests.iter().map(|_| None).collect();
        loop {
            let open: Vec<_> =
                (0..requests.len()).filter(|&i| results[i].is_none()).take(BATCH_LIMIT).collect();
            if open.is_empty() {
                return Ok(results.into_iter().flatten().collect());
            }
            let in_flight = self.admit(open.len()).await?;
            let batch = Vec::from_iter(open.iter().map(|&i| &requests[i]));
            let parts = self.observed(self.directory.client.batch(&batch)).await;
            drop(in_flight);

            let mut asked_waits = Vec::new();
            match parts {
                Err(Error { kind: ErrorKind::Throttled(asked), .. }) => asked_waits.push(asked),
                parts => {
                    for (&i, part) in open.iter().zip(parts?) {
                        match part {
                            Err(Error { kind: ErrorKind::Throttled(asked), .. }) => asked_waits.push(asked),
                            part => results[i] = Some(part),
                        }
                    }
                }
            }
            if open.iter().any(|&i| results[i].is_some()) {
                self.accepted().await?;
            }
            if let Some(longest) = asked_waits.into_iter().max() {
                self.back_off(longest).await?;
            }
        }
    }

    /// Follows next links from `page` to the last one, and returns that with the items of them all.
    pub async fn rest<T: DeserializeOwned + Hash>(&self, mut page: Page<T>) -> Result<Page<T>, MailboxError> {
        let (mut items, mut guard) = (Vec::new(), PageGuard::new(self.directory.settings.max_pages));
        while let Some(link) = page.next_link {
            guard.admit(&page.value)?;
            items.extend(page.value);
            page = self.send(&Request::follow(&link)).await?;
        }
        items.append(&mut page.value);
        Ok(Page { value: items, ..page })
    }

    async fn observed<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        upstream::observe(&self.directory.settings.tenant, &Lane::Rooms, call).await
    }

    /// Graph counts each part of a batch as a call, so the limits do too.
    async fn admit(&self, calls: usize) -> Result<InFlight, MailboxError> {
        // Signing in comes first: a permit must be used at once, and an outage should stop sign-ins too.
        self.context.admit(self.name)?;
        self.directory.client.sign_in().await?;
        let in_flight = self.directory.limits.enter(self.name, calls).await;
        self.context.permits(self.name, calls).await?;
        Ok(in_flight)
    }

    /// Pauses the mailbox on every worker. `Ok` once a short pause is over.
    async fn back_off(&self, asked: Option<Duration>) -> Result<(), MailboxError> {
        let (store, tenant, now) = (self.store(), &self.directory.settings.tenant, self.context.now());
        let wait = store
            .records()
            .revise_mailbox_pause(tenant, self.name, |pause| pause::extend(pause, asked, now))
            .await?;
        self.has_strikes.store(true, Ordering::Relaxed);
        tracing::warn!(mailbox = self.name, ?asked, ?wait, "Graph throttled the mailbox");
        metrics::counter!("paceline_mailbox_throttles_total", "tenant" => tenant.to_string()).increment(1);

        if let Some(wait) =
            pause::of_tenant(&store.records().mailbox_pauses(tenant).await?, self.context.now())
        {
            return Err(self.context.pause_lane(Some(wait)).into());
        }
        if wait > SHORT_PAUSE {
            return Err(MailboxError::Paused(wait));
        }
        tokio::time::sleep(wait).await;
        Ok(())
    }

    async fn accepted(&self) -> Result<(), MailboxError> {
        if self.has_strikes.swap(false, Ordering::Relaxed) {
            let clear = |pause: &mut Option<_>| pause::clear(pause, self.context.now());
            self.store()
                .records()
                .revise_mailbox_pause(&self.directory.settings.tenant, self.name, clear)
                .await?;
        }
        Ok(())
    }
}
