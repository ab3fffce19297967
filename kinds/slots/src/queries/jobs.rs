//! Slot jobs that come from a file or from the dead letters: which queue they go to, and when they are refused.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use paceline_config::Config;
use paceline_messages::{Priority, Queue, SeriesName, TenantId, codec, time};
use paceline_producer::{Error, Result, Routed, catalog};
use paceline_store::{Store, dead_letters::DeadLetter};
use serde_json::Value;

use crate::{
    config::{Series, TenantSlots, find_series},
    job::{self, SlotJob},
    records::StoreRecords,
};

/// Checks a job against the config, completes it, and picks its queue.
pub fn route(value: &mut Value, config: &Config) -> Result<Routed> {
    // On the wire a time needs its offset. Here, as on the command line, it may be in the tenant's zone.
    if let Some(tenant) = value["tenant"].as_str().and_then(|name| config.tenants.get(name)) {
        for field in ["slot", "from", "to"] {
            if let Some(Value::String(text)) = value.get_mut(field) {
                *text =
                    time::parse_absolute(text, Some(&tenant.time_zone)).map_err(Error::invalid)?.to_string();
            }
        }
    }
    let given = SlotJob::of(codec::from_value(value).map_err(Error::invalid)?);
    let given = given.ok_or_else(|| Error::invalid("it is not a job for slots"))?;
    let tenant = catalog::tenant(config, &given.tenant)?;
    let series = find_series(&tenant, &given.series)?;
    if let Some(width) = given.other_grid(series) {
        return Err(Error::Invalid(format!(
            "the job is for a {width} slot, but the series has {}",
            series.slot
        )));
    }
    let slots = given.slots(series);
    if slots.is_empty() {
        return Err(Error::invalid("no slot starts at or after `from`, and before `to`"));
    } else if slots.len() > series.batch {
        let (count, batch) = (slots.len(), series.batch);
        return Err(Error::Invalid(format!(
            "the job has {count} slots, and the series' batch is {batch}; `publish slots` takes any range"
        )));
    }
    let body = codec::encode(&job::new(series, slots, given.mode));
    Ok(Routed { queue: series.queue(Priority::Backfill), body, subject: Some(series.name.to_string()) })
}

/// A job file can be published while the store is down. The workers are then the ones to refuse.
pub async fn check_widths(
    store: &Store,
    config: &Config,
    named: &BTreeSet<(TenantId, String)>,
) -> Result<()> {
    for series in named.iter().filter_map(|(tenant, name)| configured(config, tenant, &name.parse().ok()?)) {
        match super::checks::check_width(store, series).await {
            Err(Error::Store(error)) if error.is_transient() => {
                tracing::warn!(%error, "publishing without a look at the stored slot widths");
                break;
            }
            result => result?,
        }
    }
    Ok(())
}

/// The series and the first slot that a dead job of `tenant` asked for.
pub fn slot_of(body: &[u8], tenant: &TenantId, config: &Config) -> Option<(SeriesName, Timestamp)> {
    let job = SlotJob::decode(body).filter(|job| job.tenant == *tenant)?;
    let start = configured(config, tenant, &job.series).map_or(job.from, |series| job.slots(series).start());
    Some((job.series, start))
}

/// A slot is replayed on its series' backfill queue, wherever that is now.
pub async fn reroute(
    store: &Store,
    config: &Config,
    replays: &mut [(&DeadLetter, Result<Queue, String>)],
) -> Result<()> {
    let mut conflicts = BTreeMap::new();
    for (letter, destination) in replays {
        let named = letter.tenant().zip(letter.slot.as_ref());
        let Some(series) = named.and_then(|(tenant, (name, _))| configured(config, tenant, name)) else {
            continue;
        };
        if !conflicts.contains_key(&series.metric_name) {
            conflicts.insert(&series.metric_name, store.records().width_conflict(series).await?);
        }
        let other_width = SlotJob::decode(&letter.body).and_then(|job| job.other_grid(series));
        *destination = match (&conflicts[&series.metric_name], other_width) {
            (Some(conflict), _) => Err(conflict.to_string()),
            (None, Some(width)) => Err(format!(
                "it is for a {width} slot, but the series has {}; set slot back, or discard it",
                series.slot
            )),
            (None, None) => Ok(series.queue(Priority::Backfill)),
        };
    }
    Ok(())
}

fn configured<'a>(config: &'a Config, tenant: &TenantId, name: &SeriesName) -> Option<&'a Series> {
    config.tenants.get(tenant)?.series().get(name)
}

#[cfg(test)]
mod tests {
    use paceline_broker::Message;
    use paceline_messages::Headers;
    use paceline_producer::job_file::JobFile;
    use tokio_util::sync::CancellationToken;

    fn read_file(text: &str) -> Result<Vec<Message>, String> {
        let config = "[tenants.a]\ntime_zone = 'Asia/Tokyo'\nupstreams.u.base_url = 'http://x'\nseries.s.upstream = 'u'";
        let config = crate::testing::parse_config("test", config).unwrap().into();
        let file = JobFile::parse(
            text.into(),
            config,
            std::sync::Arc::new([std::sync::Arc::new(crate::Slots) as _]),
            None,
            &CancellationToken::new(),
        )
        .map_err(|e| e.to_string())?;
        Ok(file.all_messages(&Headers::default()).unwrap())
    }

    #[test]
    fn reading_stops_at_the_first_few_mistakes() {
        // What follows them is not JSON, and would be the error if it were reached.
        for file in ["7\n".repeat(50) + "{oops", format!("[{}7] {{oops", "7,\n".repeat(50))] {
            let error = read_file(&file).unwrap_err();
            assert!(error.contains("more than 10 jobs") && error.contains("line 10:"), "{error}");
            assert_eq!(error.lines().count(), 11);
        }
    }

    fn job(slot: &str) -> String {
        format!(r#"{{"type": "collect_slot", "tenant": "a", "series": "s", "slot": {slot}}}"#)
    }

    #[test]
    fn every_way_of_saving_the_same_jobs_gives_the_same_jobs() {
        let (first, second) = (job(r#""2025-12-03T10:23:00Z""#), job(r#""2025-12-03T10:23:05Z""#));
        let expected = read_file(&format!("{first}\n{second}\n")).unwrap();
        assert_eq!(expected.len(), 2);
        for variant in [
            format!("\u{feff}\r\n{first}\r\n\r\n  {second}"),
            format!("[\n{},\n{second}\n]", first.replace(", ", ",\n  ")),
            job(r#""2025/12/03 19:23""#) + &job("1764757387"),
        ] {
            assert_eq!(read_file(&variant).unwrap(), expected, "{variant}");
        }
    }

    #[test]
    fn each_bad_line_is_named() {
        let good = job("1764757380");
        let error =
            read_file(&format!("{good}\n\n{}\n{}", job(r#""03/12/2025""#), good.replace("\"s\"", "\"t\"")))
                .unwrap_err();
        assert!(error.contains("line 3: cannot read the time \"03/12/2025\""), "{error}");
        assert!(error.contains("line 4: tenant a has no series t; it has s"), "{error}");
        assert!(read_file(&format!("{good}\n{{oops")).unwrap_err().contains("line 2"));
    }
}
