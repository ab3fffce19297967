//! `paceline check`

mod graph;
mod upstream;
mod widths;

use std::fmt::Display;

use paceline_messages::Queue;
use paceline_platform::{
    broker::{Broker, Rabbit},
    config::{Config, ConfigError},
    http,
    telemetry::context,
};
use paceline_producer::status;
use paceline_store::{Store, StoreError};
use paceline_workers::slots::Source;

use super::ConfigFlag;
use crate::{
    client,
    output::{count, say},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlag,
    /// Only validate the config, and call nothing
    #[arg(long)]
    offline: bool,
}

#[derive(Default)]
struct Report {
    failures: u64,
    offline: bool,
}

impl Report {
    fn pass(&self, what: impl Display, detail: impl Display) {
        say(format_args!("ok    {what}: {detail}"));
    }

    /// Something that works, but may not be what was meant.
    fn warn(&self, what: impl Display, detail: impl Display) {
        say(format_args!("warn  {what}: {detail}"));
    }

    fn fail(&mut self, what: impl Display, why: impl Display, advice: &str) {
        self.failures += 1;
        say(format_args!("FAIL  {what}: {why}"));
        if !advice.is_empty() {
            say(format_args!("      {advice}"));
        }
    }

    /// Offline checks run where the secrets are often not, such as in CI, so there it is only a remark.
    fn unresolved(&mut self, error: &ConfigError) {
        if self.offline { say(format_args!("note  {error}")) } else { self.fail("config", error, "") }
    }
}

/// Returns whether everything passed.
pub async fn run(args: Args) -> anyhow::Result<bool> {
    let config = args.config.load()?;
    let mut report = Report { offline: args.offline, ..Report::default() };
    let series: usize = config.tenants.values().map(|tenant| tenant.series.len()).sum();
    report.pass("config", format_args!("{}, {series} series", count(config.tenants.len() as u64, "tenant")));
    status::overcommitted(&config).for_each(|(tenant, why)| report.fail(tenant, why, ""));
    config
        .api
        .resolve_tokens()
        .iter()
        .filter_map(|(_, secret)| secret.as_ref().err())
        .for_each(|error| report.unresolved(error));
    if !args.offline {
        check_backends(&config, &mut report).await;
    }
    let client = http::client()?;
    for tenant in config.tenants.values() {
        for name in tenant.upstreams.keys() {
            match Source::new(client.clone(), tenant, name) {
                Ok(source) => {
                    context::begin(client::mint_id(), upstream::check(&source, tenant, name, &mut report))
                        .await
                }
                Err(error) => report.unresolved(&error),
            }
        }
        if let Some(graph) = &tenant.graph {
            context::begin(client::mint_id(), graph::check(&client, graph, &mut report)).await;
        }
    }
    if report.failures > 0 {
        crate::output::remark(format_args!("{} failed.", count(report.failures, "check")));
    }
    Ok(report.failures == 0)
}

async fn check_backends(config: &Config, report: &mut Report) {
    // With neither section, the file can only be meant for `dev`, which embeds both.
    if config.broker.url.is_empty() && config.store.is_none() {
        return say("note  there is no [broker] or [store], so this config is for `paceline dev` alone");
    }
    match Rabbit::start(&config.broker, "paceline check") {
        Err(error) => report.unresolved(&error),
        Ok(broker) => {
            match broker.declare(&Queue::Dead).await {
                Ok(()) => report.pass("broker", "connected"),
                Err(error) => report.fail(
                    "broker",
                    error,
                    "Check the address, user and password in broker.url, and the user's rights in the virtual host.",
                ),
            }
            broker.close().await;
        }
    }
    let store = Store::connect(&config.store.clone().unwrap_or_default()).await;
    match store.check_tables().await {
        Ok(()) => {
            report.pass("store", "both tables are there");
            widths::check(&store, config, report).await;
        }
        Err(error @ (StoreError::MissingTable | StoreError::Format(_))) => report.fail("store", error, ""),
        Err(error) => report.fail(
            "store",
            error,
            "Check store.endpoint, the AWS region and credentials, and the IAM policy.",
        ),
    }
}
