//! One paced call for one slot.

use std::time::Duration;

use paceline_messages::{Lane, Reason, Slot};
use paceline_upstream::{self as upstream, UpstreamError};
use paceline_workers::{Context, Outcome};

use crate::{config::Series, records::Decimal, source::Source};

pub async fn fetch(
    source: &Source,
    series: &Series,
    slot: Slot,
    context: &Context,
) -> Result<Decimal, Outcome> {
    let failed = |error| match error {
        UpstreamError::Throttled(retry_after) => context.throttled(retry_after),
        UpstreamError::Denied(detail) => Outcome::wait(Reason::Denied, detail, Duration::from_secs(2)),
        UpstreamError::Transient(reason, detail) => Outcome::retry(reason, detail),
        UpstreamError::Rejected(detail) => Outcome::dead(Reason::Rejected, detail),
    };
    // Sign in first, so that nothing comes between the permit and the call.
    context.admit(series.name.as_str())?;
    let token = source.sign_in().await.map_err(failed)?;
    context.permit(series.name.as_str()).await?;

    let lane = Lane::Slots(series.upstream.clone());
    let call = upstream::observe(&series.tenant, &lane, source.fetch(&series.name, slot, token));
    let (value, quotas) = call.await.map_err(failed)?;
    context.succeeded(quotas);
    Ok(value)
}
