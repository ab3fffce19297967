//! Reads `--tenant`, and times in that tenant's zone.

use jiff::Timestamp;
use paceline_config::zone;
use paceline_messages::{TenantId, time};
use paceline_producer::catalog::TenantInfo;

use crate::Usage;

pub fn find<'a>(known: &'a [TenantInfo], id: &TenantId) -> Result<&'a TenantInfo, Usage> {
    known
        .iter()
        .find(|info| info.tenant == *id)
        .ok_or_else(|| Usage(format!("there is no tenant {id}, or this token may not see it")))
}

/// Reads a time in the tenant's zone, or in UTC if there is no tenant.
pub fn read_time(
    flag: &str,
    text: &str,
    tenant: Option<&TenantInfo>,
    now: Timestamp,
) -> Result<Timestamp, Usage> {
    let zone = zone::parse(tenant.map_or("UTC", |info| &info.time_zone)).map_err(Usage)?;
    time::parse(text, &zone, now).map_err(|error| Usage(format!("{flag}: {error}")))
}
