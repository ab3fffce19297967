//! Compares each series' `slot` with the width of its stored values.

use paceline_platform::config::Config;
use paceline_store::Store;

use super::Report;

pub async fn check(store: &Store, config: &Config, report: &mut Report) {
    for series in config.tenants.values().flat_map(|tenant| tenant.series.values()) {
        let what = format!("{}/{}", series.tenant, series.name);
        match store.width_conflict(series).await {
            Ok(None) => {}
            Ok(Some(conflict)) => report.fail(what, conflict, ""),
            Err(error) if error.is_transient() => return report.fail("store", error, ""),
            Err(error) => report.fail(what, error, ""),
        }
    }
}
