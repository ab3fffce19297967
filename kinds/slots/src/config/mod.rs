//! A tenant's `upstreams` and `series`.

pub mod placeholders;
mod reading;
mod series;
#[cfg(test)]
mod tests;
mod upstream;

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use paceline_config::{Config, ConfigError, Keys, LiveWork, Table, Tenant};
use paceline_messages::{Lane, SeriesName, UpstreamName};
use paceline_producer::catalog::not_among;
pub use reading::{Missing, Reading, Rows, SOLE_VALUE};
pub use series::{Method, Series};
pub use upstream::*;

use self::series::SeriesSection;

/// A slot that fell due within this long is still live. Older ones are backfill.
pub(crate) const LIVE_SPAN: Duration = Duration::from_secs(15);

const ANY_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub(crate) const KEYS: Keys = Keys {
    templates: &[
        "tenants.*.upstreams.*.base_url",
        "tenants.*.upstreams.*.headers.*",
        "tenants.*.upstreams.*.oauth.*",
        "tenants.*.upstreams.*.oauth.params.*",
        "tenants.*.upstreams.*.basic.*",
        "tenants.*.upstreams.*.aws.*",
        "tenants.*.upstreams.*.google.*",
        "tenants.*.series.*.path",
        "tenants.*.series.*.query.*",
        "tenants.*.series.*.body",
    ],
    files: &["tenants.*.upstreams.*.ca_file"],
};

#[derive(Debug, Default, PartialEq)]
struct Settings {
    upstreams: BTreeMap<UpstreamName, Upstream>,
    series: BTreeMap<SeriesName, Series>,
}

static NONE: Settings = Settings { upstreams: BTreeMap::new(), series: BTreeMap::new() };

/// A tenant's part of this kind's settings.
pub trait TenantSlots {
    fn upstreams(&self) -> &BTreeMap<UpstreamName, Upstream>;

    fn series(&self) -> &BTreeMap<SeriesName, Series>;

    /// The series that are fetched from `upstream`.
    fn series_of<'a>(&'a self, upstream: &UpstreamName) -> impl Iterator<Item = &'a Series> {
        self.series().values().filter(move |series| series.upstream == *upstream)
    }
}

impl TenantSlots for Tenant {
    fn upstreams(&self) -> &BTreeMap<UpstreamName, Upstream> {
        &self.settings.get().unwrap_or(&NONE).upstreams
    }

    fn series(&self) -> &BTreeMap<SeriesName, Series> {
        &self.settings.get().unwrap_or(&NONE).series
    }
}

/// The series that a request names, or the error that lists the others.
pub fn find_series<'a>(tenant: &'a Tenant, name: &SeriesName) -> paceline_producer::Result<&'a Series> {
    tenant.series().get(name).ok_or_else(|| not_among(&tenant.id, "series", name, tenant.series().keys()))
}

pub fn all_series(config: &Config) -> impl Iterator<Item = &Series> {
    config.tenants.values().flat_map(|tenant| tenant.series().values())
}

pub(crate) fn read(table: &mut Table<'_>, tenant: &mut Tenant) -> Result<(), ConfigError> {
    let upstreams = table.take::<BTreeMap<UpstreamName, UpstreamSection>>("upstreams");
    let series = table.take::<BTreeMap<SeriesName, SeriesSection>>("series");
    let (upstreams, series) = (upstreams?.unwrap_or_default(), series?.unwrap_or_default());
    let (id, mut settings) = (tenant.id.clone(), Settings::default());
    for (name, section) in upstreams {
        let built = section.build(&id, &name);
        let (upstream, budget) =
            built.map_err(|e| table.blame(e, format_args!("tenants.{id}.upstreams.{name}")))?;
        tenant.lanes.insert(Lane::Slots(name.clone()), budget);
        settings.upstreams.insert(name, upstream);
    }
    for (name, section) in series {
        let built = section.build(tenant, &name);
        let series = built.map_err(|e| table.blame(e, format_args!("tenants.{id}.series.{name}")))?;
        tenant.metric_names.push(series.metric_name.clone());
        // Local days begin off the epoch's grid. An hour of daylight saving time hardly changes a count of calls.
        let offset =
            series.slot.slot_at(ANY_TIME).start().as_second().rem_euclid(series.slot.as_secs().into());
        tenant.live_work.push(LiveWork {
            lane: series.lane(),
            every: series.slot.duration(),
            delay: series.settle + Duration::from_secs(offset.unsigned_abs()),
            from: series.start,
        });
        settings.series.insert(name, series);
    }
    tenant.settings.insert(settings);
    Ok(())
}

pub(crate) fn check_metric_names(config: &Config) -> Result<(), ConfigError> {
    let mut owners = HashMap::new();
    for series in all_series(config) {
        if let Some(other) = owners.insert(&series.metric_name, series) {
            return Err(ConfigError::new(format!(
                "{} and {} have the same metric_name, {:?}; each series needs its own",
                other.key(),
                series.key(),
                series.metric_name
            )));
        }
    }
    Ok(())
}
