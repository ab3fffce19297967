//! What a long backfill, many discarded letters and many series cost.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::harness::*;
use crate::report::{row, table};

const YEAR: &str = "publish slots --tenant acme --from 2025-01-01 --to 2026-01-01";
const LETTER_BATCH: i32 = 5000;

#[derive(clap::Args)]
pub struct BackfillOptions {
    /// How long to watch each of the two
    #[arg(long, default_value_t = 5)]
    minutes: u32,
    #[arg(long, default_value = "200/s")]
    rate: String,
}

#[derive(clap::Args)]
pub struct LettersOptions {
    #[arg(long, default_value_t = 50_000)]
    letters: i32,
}

#[derive(clap::Args)]
pub struct SeriesOptions {
    /// How many hourly series stand beside the one with five-second slots
    #[arg(long, default_value_t = 10_000)]
    series: usize,
    /// How long to count writes, once all have caught up
    #[arg(long, default_value_t = 130)]
    seconds: u64,
}

/// A year of five-second slots, on a broker of its own and in `dev`, side by side.
pub async fn backfill(options: BackfillOptions) {
    // RabbitMQ keeps its write-ahead log in memory, acknowledged jobs too, until that is 512 MB by default.
    let broker = Broker::running(&["raft.wal_max_size_bytes = 8000000"]).await;
    let (rig, alone) = (Rig::on(&broker).await, Rig::new().await);
    for rig in [&rig, &alone] {
        rig.add_tenant("acme");
        rig.set("tenants.acme.upstreams.ai.rate", options.rate.as_str());
    }
    rig.setup().await;
    ["broker", "store"].into_iter().for_each(|section| alone.unset(section));
    let mut dev =
        alone.launch(Program::Cli).line(&format!("dev --listen {} --data data", alone.api_port)).spawn();
    dev.serves(&format!("{}/readyz", alone.api_port.url())).await;
    let (fleet, amqp) = (rig.start_fleet().await, rig.amqp().await);
    let node = std::fs::read_to_string(broker.dir().join("node.pid")).unwrap();
    let node = beam(node.trim().parse().unwrap());

    let columns = [
        "Minute",
        "Stored",
        "Deepest queue",
        "Broker, MiB",
        "Scheduler, MiB",
        "Stored in `dev`",
        "`dev`, MiB",
    ];
    table(&format!("A year's backfill at {}", options.rate), &columns);
    let stored = async |rig: &Rig| {
        let rows = rig.cli("backfills --json").await.rows();
        rows.first().map_or(0, |backfill| backfill["stored"].as_u64().unwrap())
    };
    let mut deepest = 0;
    for minute in 0..=options.minutes {
        let [broker, scheduler, dev] = [node, fleet.scheduler.id(), dev.id()].map(resident);
        row(&[&minute, &stored(&rig).await, &deepest, &broker, &scheduler, &stored(&alone).await, &dev]);
        if minute == 0 {
            rig.cli(YEAR).await.success();
            alone.cli(YEAR).await.success();
        }
        deepest = 0;
        for _ in (0..240).filter(|_| minute < options.minutes) {
            deepest = deepest.max(amqp.depth(&backfill_queue("acme")).await);
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

pub async fn letters(options: LettersOptions) {
    let rig = Rig::with_tenants(&["acme"]).await;
    let _scheduler = rig.start(Program::Scheduler).await;
    // Only the API goes through the tap.
    let tap = StoreTap::on(&rig).await;
    let (_api, amqp) = (rig.start(Program::Api).await, rig.amqp().await);
    let counted = async || rig.api().get("/v1/status").await.expect(200)["dead_letters"].as_i64().unwrap();
    table("One `GET /v1/status`", &["When", "Dead letters", "Store requests", "Read units"]);
    let measure = async |when: &str| {
        tap.take();
        let (letters, mut calls) = (counted().await, tap.take());
        calls.retain(|call| call.read_units > 0.0);
        row(&[&when, &letters, &calls.len(), &calls.iter().map(|call| call.read_units).sum::<f64>()]);
    };

    measure("Before").await;
    let mut properties = with_header("x-queue", &slot_queue("acme"));
    let mut headers = properties.headers().clone().unwrap();
    headers.insert("x-reason".into(), lapin::types::AMQPValue::LongString("rejected".into()));
    properties = properties.with_headers(headers);
    for first in (0..options.letters).step_by(LETTER_BATCH as usize) {
        let end = options.letters.min(first + LETTER_BATCH);
        let jobs = (first..end).map(|n| (slot_job("acme", slot(n)).to_string().into(), properties.clone()));
        amqp.publish_all("dead", jobs).await;
        eventually("they are archived", async || counted().await >= end.into()).await;
    }
    measure("With the letters").await;
    let mut discard = rig.launch(Program::Cli).line("dead discard --all").spawn();
    eventually_within(Duration::from_mins(15), "they are discarded", async || !discard.is_running()).await;
    measure("After discarding them").await;
}

pub async fn series(options: SeriesOptions) {
    let rig = Rig::with_tenants(&["acme"]).await;
    let hour = Timestamp::from_second((Timestamp::now().as_second() - 60) / 3600 * 3600).unwrap();
    let start = hour - Duration::from_hours(2);
    let line = |n| format!("s{n} = {{ upstream = 'ai', slot = '1h', start = '{start}' }}\n");
    rig.configure(&format!("[tenants.acme.series]\n{}", String::from_iter((0..options.series).map(line))));
    rig.go_live("acme", open_slot());
    let (_worker, _api) = tokio::join!(rig.start(Program::SlotWorker), rig.start(Program::Api));
    // Only the scheduler goes through the tap.
    let (tap, began) = (StoreTap::on(&rig).await, Instant::now());
    let scheduler = rig.start(Program::Scheduler).await;
    eventually_within(Duration::from_mins(15), "each series has its two hours", async || {
        rig.source("acme").request_count() >= 2 * options.series as u64
    })
    .await;
    let caught_up = began.elapsed().as_secs();
    // The next audit moves every checkpoint once.
    tokio::time::sleep(Duration::from_secs(100)).await;
    let (asked, status) = (Instant::now(), rig.cli("status").await.code.unwrap());
    let status = format!("exit {status}, {} ms", asked.elapsed().as_millis());

    tap.take();
    tokio::time::sleep(Duration::from_secs(options.seconds)).await;
    let mut calls = tap.take();
    calls.retain(|call| call.request.contains("acme#s"));
    let writes = calls.iter().filter(|call| call.write_units > 0.0).count();
    let columns = [
        "Series",
        "Caught up, s",
        "`status`",
        "Scheduler, MiB",
        "Then, for the hourly ones: requests",
        "writes",
    ];
    table(&format!("One tenant, watched for {} s", options.seconds), &columns);
    row(&[&(options.series + 1), &caught_up, &status, &resident(scheduler.id()), &calls.len(), &writes]);
}

/// The Erlang machine among a process and its children.
fn beam(id: u32) -> u32 {
    let read = |path: String| std::fs::read_to_string(path).unwrap();
    match read(format!("/proc/{id}/comm")).starts_with("beam") {
        true => id,
        false => {
            beam(read(format!("/proc/{id}/task/{id}/children")).split(' ').next().unwrap().parse().unwrap())
        }
    }
}

/// In MiB.
fn resident(id: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("a process has ended");
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}
