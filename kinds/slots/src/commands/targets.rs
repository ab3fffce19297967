//! Turns `--tenant`, `--series`, `--from` and `--to` into series and UTC ranges.

use jiff::Timestamp;
use paceline_messages::{SeriesName, SlotWidth, TenantId};
use paceline_producer::catalog::{self, TenantInfo};

use paceline_cli::{
    Usage, output,
    selection::{find, read_time},
};

#[derive(Debug, clap::Args)]
pub struct Range {
    /// RFC 3339, a date, "2025/12/03 10:23", Unix seconds, now or -2h. With no offset, in the tenant's zone
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: String,
    /// The slots that start before this
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: String,
}

/// One series over one range.
#[derive(Debug, Clone)]
pub struct Target {
    pub tenant: TenantId,
    pub series: SeriesName,
    pub from: Timestamp,
    pub to: Timestamp,
    pub width: Option<SlotWidth>,
}

impl Target {
    /// The API path of the series, or of something below it.
    pub fn path<'a>(&'a self, below: Option<&'a str>) -> Vec<&'a str> {
        ["tenants", self.tenant.as_str(), "series", self.series.as_str()].into_iter().chain(below).collect()
    }

    /// How many slots there are from `from` to the end of the range.
    pub fn slots_from(&self, from: Timestamp) -> u64 {
        self.width.map_or(0, |width| width.slots(from, self.to).len())
    }
}

impl Range {
    /// `None` for the tenant or the series means all. It prints each range as it was understood.
    pub fn targets(
        &self,
        known: &[TenantInfo],
        tenant: Option<&TenantId>,
        series: Option<&SeriesName>,
        now: Timestamp,
    ) -> Result<Vec<Target>, Usage> {
        let chosen = tenant.map_or(Ok(known), |id| find(known, id).map(std::slice::from_ref))?;
        let mut targets = Vec::new();
        for info in chosen {
            let (from, to) = (
                read_time("--from", &self.from, Some(info), now)?,
                read_time("--to", &self.to, Some(info), now)?,
            );
            if from > to {
                return Err(Usage(format!("--from ({from}) is after --to ({to})")));
            }
            let before = targets.len();
            targets.extend(
                info.series.iter().filter(|one| series.is_none_or(|name| *name == one.series)).map(|one| {
                    Target {
                        tenant: info.tenant.clone(),
                        series: one.series.clone(),
                        from,
                        to,
                        width: SlotWidth::from_secs(one.slot_seconds),
                    }
                }),
            );
            if targets.len() > before {
                output::remark(format_args!("{}: from {from:.0} to {to:.0}", info.tenant));
            }
        }
        match (chosen, series) {
            _ if !targets.is_empty() => Ok(targets),
            ([info], Some(name)) => Err(Usage(
                catalog::not_among(&info.tenant, "series", name, info.series.iter().map(|one| &one.series))
                    .to_string(),
            )),
            _ => Err(Usage("no series matches".into())),
        }
    }
}
