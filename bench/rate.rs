//! A backlog against a configured rate: how much of the rate is used, and whether it is ever passed.

use std::time::Duration;

use clap::ValueEnum;
use paceline_config::Rate;

use crate::{
    harness::*,
    report::{millis, row, table},
};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = "200/s")]
    rate: Rate,
    #[arg(long, value_delimiter = ',', default_value = "1,3,8")]
    replicas: Vec<usize>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "live,backfill")]
    queues: Vec<Queue>,
    /// The backlog, in seconds at that rate
    #[arg(long, default_value_t = 20)]
    seconds: u32,
    /// How long the upstream takes to answer, in milliseconds
    #[arg(long, default_value_t = 20)]
    latency: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Queue {
    Live,
    Backfill,
}

pub async fn run(options: Options) {
    table(
        &format!("{} seconds' worth of jobs at {}", options.seconds, options.rate),
        &["Queue", "Replicas", "Of the rate", "Busiest second", "Shortest gap", "Refused by nginx"],
    );
    for &queue in &options.queues {
        for &replicas in &options.replicas {
            let (calls, refused) = drain(&options, queue, replicas).await;
            row(&[
                &queue.to_possible_value().unwrap().get_name(),
                &replicas,
                &format!("{:.1}%", calls.per_second() / options.rate.per_second() * 100.0),
                &calls.busiest(SECOND),
                &millis(calls.gaps().min().unwrap()),
                &refused,
            ]);
        }
    }
}

/// The calls that reached the upstream, and how many more nginx refused on the way.
async fn drain(options: &Options, queue: Queue, replicas: usize) -> (Calls, usize) {
    let rate = options.rate.per_second();
    let jobs = (rate * f64::from(options.seconds)) as i32;
    let rig = Rig::with_tenants(&["acme"]).await;
    rig.set("tenants.acme.upstreams.ai.rate", options.rate.to_string());
    // The promise is the rate, plus the default burst of a tenth of it, plus 5%.
    let limiter = Limiter::start(&rig, &format!("{:.0}r/m", rate * 60.0), (rate * 0.15).ceil() as u32).await;
    limiter.guard(&rig, "acme");
    let source = rig.source("acme");
    source.set_latency(Duration::from_millis(options.latency));
    let queue = match queue {
        Queue::Live => slot_queue("acme"),
        Queue::Backfill => backfill_queue("acme"),
    };
    rig.amqp().await.publish_slots_to(&queue, "acme", slots(jobs)).await;

    let _workers = rig.start_many(Program::SlotWorker, replicas).await;
    let limit = PATIENCE + Duration::from_secs(options.seconds.into()) * 3;
    eventually_within(limit, "the backlog is fetched", async || source.request_count() >= jobs as u64).await;
    (Calls::to(&source), limiter.refused())
}
