//! The part of `paceline check` that is about series.

use std::time::Duration;

use paceline_cli::{check::Report, client::mint_id, output::say};
use paceline_config::{Config, Tenant};
use paceline_messages::{Lane, Reason, UpstreamName};
use paceline_store::Store;
use paceline_upstream::UpstreamError;

use crate::{
    config::{Series, TenantSlots, all_series},
    records::StoreRecords,
    source::{Reading, Source},
};

/// Compares each series' `slot` with the width of its stored values.
pub async fn widths(store: &Store, config: &Config, report: &mut Report) {
    for series in all_series(config) {
        let what = format!("{}/{}", series.tenant, series.name);
        match store.records().width_conflict(series).await {
            Ok(None) => {}
            Ok(Some(conflict)) => report.fail(what, conflict, ""),
            Err(error) if error.is_transient() => return report.fail("store", error, ""),
            Err(error) => report.fail(what, error, ""),
        }
    }
}

pub async fn tenant(tenant: &Tenant, report: &mut Report) {
    let env = report.env.clone();
    for name in tenant.upstreams().keys() {
        match Source::new(report.http.clone(), tenant, name) {
            Ok(source) => env.begin(mint_id(&env), upstream(&source, tenant, name, report)).await,
            Err(error) => report.unresolved(&error),
        }
    }
}

/// Fetches the newest slot that is due of each series, and stores nothing.
async fn upstream(source: &Source, tenant: &Tenant, name: &UpstreamName, report: &mut Report) {
    let interval = tenant.lanes[&Lane::Slots(name.clone())]
        .rate
        .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate.per_second()));
    for (index, series) in tenant.series_of(name).enumerate() {
        let what = format!("{}/{}", tenant.id, series.name);
        let warnings = source.warnings(&series.name);
        warnings.iter().for_each(|warning| report.warn(&what, warning));
        if report.offline {
            continue;
        }
        if index > 0 {
            tokio::time::sleep(interval.min(Duration::from_secs(5))).await;
        }
        let slot = series.slot.slot_at(series.due_until(report.env.now()) - Duration::from_secs(1));
        match source.sample(&series.name, slot).await {
            Ok((reading, reply)) => {
                report.pass(&what, format_args!("{} at {slot}", reading.value));
                explain(&reading, &reply, series, &what, report);
            }
            Err(error @ UpstreamError::Throttled(_)) => return report.fail(what, &error, advice(&error)),
            Err(error @ (UpstreamError::Denied(_) | UpstreamError::Rejected(_))) if !warnings.is_empty() => {
                report.fail(what, error, "Start with the warning above.")
            }
            Err(error) => report.fail(what, &error, advice(&error)),
        }
    }
}

/// Points out a value that may not be the one that was meant.
fn explain(reading: &Reading, reply: &str, series: &Series, what: &str, report: &Report) {
    let pointer = &series.value;
    if reading.was_absent {
        report.warn(
            what,
            format_args!(
                "the value at {pointer} is absent, and was taken as 0. If that window was not empty, check \
                 `value` and the request"
            ),
        );
    }
    if let Some((list, length)) = &reading.picked_from {
        let place = if list.is_empty() { "in the reply".to_owned() } else { format!("at {list}") };
        report.warn(
            what,
            format_args!(
                "{pointer} picks one of {length} results {place} and drops the rest, and their order may \
                 change. Ask for a single result, such as a sum"
            ),
        );
    }
    if reading.was_absent || reading.picked_from.is_some() {
        say(format_args!("      The reply: {reply}"));
    }
}

fn advice(error: &UpstreamError) -> &'static str {
    match error {
        _ if error.is_untrusted_certificate() => "",
        UpstreamError::Throttled(_) => "Try again later, or lower `rate`. Its other series were not tried.",
        UpstreamError::Denied(_) => {
            "Check the upstream's `headers`, `basic` or `oauth`, and any key in the request."
        }
        UpstreamError::Transient(Reason::UnreadableReply, _) => {
            "Check the series' `path`, `query` and `value` against that reply. A worker would try again."
        }
        _ => "Check the upstream's `base_url`, and the series' `path` and `query`.",
    }
}
