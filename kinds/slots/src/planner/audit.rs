//! Compares what is stored with the grid, and publishes again what was lost.
//!
//! A slot that is absent may only be waiting in a queue, and republishing it would multiply the backlog.
//! So on finding holes the audit sends a marker through both queues. Once the markers have come out, and
//! retries have had their time, whatever was absent before and still is has been lost.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use paceline_broker::Message;
use paceline_messages::{AuditMarker, Job, Priority, SeriesName, Slot, SlotRange};
use paceline_producer::Result;
use paceline_telemetry::{Gauges, Sample};
use paceline_workers::retry;
use tokio::time::{Instant, sleep};

use super::{lane::SlotLane, probe::Probe};
use crate::{config::Series, queries::holes, records::schedules::Progress};

/// This much is reread in every round. Older history is read only until it is found whole.
const RECENT: Duration = Duration::from_mins(15);
/// Slots that fell due this recently are expected to be on their way.
const IN_FLIGHT: Duration = Duration::from_secs(10);
/// The most slots of older history that one round reads for a series.
const HISTORY: u64 = 20_000;
/// A marker can be purged with its queue. It is sent again as soon as that is empty, and anyway this often.
const RESEND: Duration = Duration::from_mins(10);

type Holes<'a> = Vec<(&'a Series, Vec<Slot>)>;

pub async fn run(lane: &SlotLane<'_>) {
    let every = || lane.fleet.config.current().scheduler.audit_every;
    let (gauges, mut probes) = (lane.term.health.gauges(), HashMap::new());
    // They start at zero, or Prometheus would not see their first rise as one.
    for counter in ["paceline_slots_repaired_total", "paceline_slots_abandoned_total"] {
        metrics::counter!(counter, "tenant" => lane.tenant.id.to_string()).increment(0);
    }
    // Spreads the lanes over the interval.
    sleep(every().mul_f64(lane.fleet.env.fraction())).await;
    loop {
        if let Err(error) = lane.term.under_new_id("audit", round(lane, &gauges, &mut probes)).await {
            tracing::warn!(tenant = %lane.tenant.id, lane = %lane.name, %error, "the audit did not finish; it will start over");
        }
        sleep(every()).await;
    }
}

async fn round(lane: &SlotLane<'_>, gauges: &Gauges, probes: &mut HashMap<SeriesName, Probe>) -> Result<()> {
    let mut suspects = lane.term.in_background(find_suspects(lane, gauges, probes)).await?;
    if suspects.is_empty() {
        return Ok(());
    }

    let sent_at = lane.now();
    tokio::try_join!(
        pass_marker(lane, Priority::Live, sent_at),
        pass_marker(lane, Priority::Backfill, sent_at)
    )?;
    let retries_end = Instant::now() + retry::horizon(lane.upstream.max_attempts, lane.upstream.timeout);
    loop {
        // Jobs that were ahead of the markers may still be in a call, or waiting for their permit.
        sleep(lane.upstream.timeout.max(Duration::from_secs(5)) + Duration::from_secs(1)).await;
        // Most were only late. Counting delayed jobs takes many requests to the broker, so the store is asked first.
        suspects = lane.term.in_background(still_absent(lane, suspects)).await?;
        if suspects.is_empty() {
            return Ok(());
        }
        let nothing_is_retrying = lane.term.in_background(lane.fleet.broker.delayed()).await? == 0;
        if nothing_is_retrying || Instant::now() >= retries_end {
            let lost = lane.term.in_background(still_absent(lane, suspects)).await?;
            return lane.term.in_background(repair(lane, lost)).await;
        }
    }
}

/// The holes that may be losses, if the lane has capacity to repair any.
async fn find_suspects<'a>(
    lane: &SlotLane<'a>,
    gauges: &Gauges,
    probes: &mut HashMap<SeriesName, Probe>,
) -> Result<Holes<'a>> {
    let mut suspects = Holes::new();
    for series in &lane.series {
        let progress = lane.progress(series);
        let mut absent = scan(lane, series, &progress).await?;
        if lane.fails_only_backfill(series) && lane.capacity(Priority::Backfill).await? > 0 {
            let offer = probes.entry(series.name.clone()).or_default().offer(&absent, Instant::now());
            lane.publish(Priority::Backfill, vec![(series, offer)]).await?;
        }
        // The catch-up range has not been published yet, so its slots are not lost.
        absent.retain(|slot| {
            progress.catch_up_range.is_none_or(|(from, to)| !(from..to).contains(&slot.start()))
        });
        suspects.push((*series, absent));
    }
    let count: usize = suspects.iter().map(|(_, slots)| slots.len()).sum();
    gauges.show(vec![
        Sample::new("paceline_holes", count as f64).with("tenant", &lane.tenant.id).with("lane", &lane.name),
    ]);
    suspects.retain(|(series, slots)| !slots.is_empty() && !lane.is_failing(series));
    if !suspects.is_empty() && lane.capacity(Priority::Backfill).await? == 0 {
        suspects.clear();
    }
    Ok(suspects)
}

/// The slots behind the series' watermark that are neither stored nor dead. It also moves the `audited` mark.
async fn scan(lane: &SlotLane<'_>, series: &Series, progress: &Progress) -> Result<Vec<Slot>> {
    let now = lane.now();
    let end = progress.next.min(series.due_until(now - IN_FLIGHT));
    let oldest = (now - series.catch_up).max(progress.start).min(end);
    abandon(lane, series, series.slot.slots(progress.audited, oldest)).await?;

    let recent = series.slot.slots((now - RECENT).max(oldest).min(end), end);
    let (history, unread) = series.slot.slots(progress.audited.max(oldest), recent.start()).split_at(HISTORY);
    let mut absent = holes::unexplained(&lane.fleet.store, series, history).await?;
    let read_until = if unread.is_empty() { end } else { history.end() };
    absent.extend(holes::unexplained(&lane.fleet.store, series, recent).await?);

    let audited = absent.first().map_or(read_until, |first| first.start().min(read_until));
    lane.update(series, |progress| progress.audited = audited.max(progress.start));
    Ok(absent)
}

/// Reports the holes that have aged past `catch_up`. From now on `gaps` shows them as abandoned.
async fn abandon(lane: &SlotLane<'_>, series: &Series, range: SlotRange) -> Result<()> {
    let (read, unread) = range.split_at(HISTORY);
    let slots = holes::unexplained(&lane.fleet.store, series, read).await?.len() as u64 + unread.len();
    if slots > 0 {
        let what = format!(
            "up to {slots} slots from {} to {} are missing and older than catch_up",
            range.start(),
            range.end()
        );
        tracing::warn!(tenant = %series.tenant, series = %series.name, "abandoned: {what}; `paceline gaps --repair` fetches them");
        lane.fleet.journal.record("abandoned", Some(&series.tenant), &series.name, what);
        metrics::counter!("paceline_slots_abandoned_total", "tenant" => series.tenant.to_string())
            .increment(slots);
    }
    Ok(())
}

/// Returns once everything that was in the queue at `sent_at` has been taken by a worker.
async fn pass_marker(lane: &SlotLane<'_>, priority: Priority, sent_at: Timestamp) -> Result<()> {
    let (fleet, queue) = (lane.fleet, lane.queue(priority));
    let marker = Job::AuditMarker(AuditMarker::new(lane.tenant.id.clone(), sent_at));
    loop {
        let message = [Message::new(&marker, lane.fleet.env.job_headers())];
        lane.term.in_background(lane.term.publish(&queue, &message)).await?;
        let (sent, mut pause) = (Instant::now(), Duration::from_millis(500));
        loop {
            sleep(pause).await;
            pause = (pause * 3).min(Duration::from_secs(15));
            let is_empty = lane.term.in_background(fleet.broker.depth(&queue)).await?.ready == 0;
            let record = lane.term.in_background(fleet.store.lane(&lane.tenant.id, &lane.name)).await?;
            if record.has_seen_marker(priority, sent_at) {
                return Ok(());
            }
            if is_empty && sent.elapsed() > Duration::from_secs(3)
                || sent.elapsed() > RESEND && lane.capacity(priority).await? > 0
            {
                break;
            }
        }
    }
}

async fn still_absent<'a>(lane: &SlotLane<'_>, suspects: Holes<'a>) -> Result<Holes<'a>> {
    let mut left = Holes::new();
    for (series, slots) in suspects.into_iter().filter(|(series, _)| !lane.is_failing(series)) {
        let mut absent = Vec::new();
        // History and recent holes can lie months apart, so only runs that are close together share a read.
        for run in slots.chunk_by(|a, b| b.start() < a.end() + RECENT) {
            let range = series.slot.slots(run[0].start(), run[run.len() - 1].end());
            let found = holes::unexplained(&lane.fleet.store, series, range).await?;
            absent.extend(
                found.into_iter().filter(|slot| {
                    run.binary_search_by_key(&slot.start(), |suspect| suspect.start()).is_ok()
                }),
            );
        }
        left.extend((!absent.is_empty()).then_some((series, absent)));
    }
    Ok(left)
}

async fn repair(lane: &SlotLane<'_>, lost: Holes<'_>) -> Result<()> {
    for (series, mut slots) in lost {
        // The newest come first. What does not fit is found again in a later round.
        slots.reverse();
        slots.truncate(lane.capacity(Priority::Backfill).await? as usize);
        let jobs = lane.publish(Priority::Backfill, vec![(series, slots)]).await?;
        if jobs > 0 {
            let what = format!("the audit found {jobs} lost slots, and published them again");
            tracing::warn!(tenant = %series.tenant, series = %series.name, "{what}");
            lane.fleet.journal.record("published", Some(&series.tenant), &series.name, what);
            metrics::counter!("paceline_slots_repaired_total", "tenant" => series.tenant.to_string())
                .increment(jobs as u64);
        }
    }
    Ok(())
}
