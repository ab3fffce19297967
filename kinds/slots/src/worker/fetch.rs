//! The paced calls for one range: one for each page.

use std::time::Duration;

use paceline_messages::Reason;
use paceline_upstream::{self as upstream, UpstreamError};
use paceline_workers::{Context, Outcome};
use tokio::time::{Instant, sleep};

use crate::{
    config::Series,
    grid::SlotRange,
    source::{Answer, Pages, Source},
};

/// Between pages, a pause or a wait for a permit is sat out for this long, since to give up loses the pages so far.
const SAT_OUT: Duration = Duration::from_secs(200);
const ASK_AGAIN: Duration = Duration::from_millis(250);
/// The pages of one range must be done within this long, which leaves time to store them before the job's deadline.
pub const LONGEST_RANGE: Duration = Duration::from_mins(10);

pub enum Failure {
    /// A smaller range may get through. If there is none, this is the job's outcome.
    TooMuch(Outcome),
    Other(Outcome),
}

impl From<Outcome> for Failure {
    fn from(outcome: Outcome) -> Self {
        Self::Other(outcome)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let (Failure::TooMuch(outcome) | Failure::Other(outcome)) = failure;
        outcome
    }
}

pub async fn fetch(
    source: &Source,
    series: &Series,
    range: SlotRange,
    context: &Context,
) -> Result<Answer, Failure> {
    let mut pages = Pages::new(series, range);
    page(source, &mut pages, context).await.map_err(|(failure, _)| failure)?;
    if pages.has_more() {
        Box::pin(later_pages(source, &mut pages, context)).await?;
    }
    pages.finish().map_err(|error| failed(error, context))
}

async fn later_pages(source: &Source, pages: &mut Pages<'_>, context: &Context) -> Result<(), Failure> {
    let (began, mut last_page_at) = (Instant::now(), Instant::now());
    while pages.has_more() {
        let number = pages.count + 1;
        match page(source, pages, context).await {
            Ok(()) => last_page_at = Instant::now(),
            Err((Failure::Other(Outcome::Wait(cause, delay)), named))
                if cause.reason == Reason::Throttled =>
            {
                if last_page_at.elapsed() + delay.max(named) > SAT_OUT {
                    let detail = format_args!("the quota ran out at page {number}: {}", cause.detail);
                    return Err(Failure::TooMuch(Outcome::retry(Reason::Throttled, detail)));
                }
                sleep(ASK_AGAIN).await;
            }
            Err((failure, _)) => return Err(failure),
        }
        if pages.has_more() && began.elapsed() > LONGEST_RANGE {
            let detail = format_args!("{number} pages took over ten minutes, and there are more");
            return Err(Failure::TooMuch(Outcome::retry(Reason::Timeout, detail)));
        }
    }
    Ok(())
}

/// A failure comes with the wait that the upstream named.
async fn page(source: &Source, pages: &mut Pages<'_>, context: &Context) -> Result<(), (Failure, Duration)> {
    let series = pages.series;
    let stopped = |outcome: Outcome| (outcome.into(), Duration::ZERO);
    let refused = |error: UpstreamError| {
        let named = if let UpstreamError::Throttled(Some(wait)) = error { wait } else { Duration::ZERO };
        (failed(error, context), named)
    };
    // Sign in first, so that nothing comes between the permit and the call.
    context.admit(series.name.as_str()).map_err(stopped)?;
    let credentials = source.sign_in().await.map_err(refused)?;
    context.permit(series.name.as_str()).await.map_err(stopped)?;

    let (lane, call) = (series.lane(), std::pin::pin!(source.fetch(pages, &credentials)));
    let reply = upstream::observe(&series.tenant, &lane, call).await.map_err(refused)?;
    context.succeeded(reply.quotas());
    Ok(())
}

fn failed(error: UpstreamError, context: &Context) -> Failure {
    Failure::Other(match error {
        UpstreamError::Transient(Reason::TooLarge, detail) => {
            return Failure::TooMuch(Outcome::dead(Reason::TooLarge, detail));
        }
        UpstreamError::Throttled(retry_after) => context.throttled(retry_after),
        UpstreamError::Denied(detail) => Outcome::wait(Reason::Denied, detail, Duration::from_secs(2)),
        UpstreamError::Transient(reason, detail) => Outcome::retry(reason, detail),
        UpstreamError::Rejected(detail) => Outcome::dead(Reason::Rejected, detail),
    })
}
