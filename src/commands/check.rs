//! `paceline check`

use paceline_cli::{
    ConfigFlag,
    check::Report,
    output::{count, say},
};
use paceline_config::Config;
use paceline_env::Env;
use paceline_http::Certificates;
use paceline_messages::Queue;
use paceline_store::{Store, StoreError};

use crate::kinds::Kinds;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlag,
    /// Only validate the config, and call nothing
    #[arg(long)]
    offline: bool,
}

/// Returns whether everything passed.
pub async fn run(args: Args, kinds: &Kinds) -> anyhow::Result<bool> {
    let config = args.config.load(&kinds.for_config())?;
    let env = Env::real();
    let mut report =
        Report { http: env.http(&Certificates::default())?, env, offline: args.offline, failures: 0 };
    let series: usize = config.tenants.values().map(|tenant| tenant.metric_names.len()).sum();
    report.pass("config", format_args!("{}, {series} series", count(config.tenants.len() as u64, "tenant")));
    for problem in kinds.0.iter().flat_map(|kind| kind.config_problems(&config)) {
        report.fail(problem.tenant.as_ref().map_or("config", |tenant| tenant.as_str()), problem.message, "");
    }
    config
        .api
        .resolve_tokens()
        .iter()
        .filter_map(|(_, secret)| secret.as_ref().err())
        .for_each(|error| report.unresolved(error));
    if !args.offline {
        check_backends(&config, kinds, &mut report).await;
    }
    for tenant in config.tenants.values() {
        for kind in &kinds.0 {
            kind.check_tenant(tenant, &mut report).await;
        }
    }
    if report.failures > 0 {
        paceline_cli::output::remark(format_args!("{} failed.", count(report.failures, "check")));
    }
    Ok(report.failures == 0)
}

async fn check_backends(config: &Config, kinds: &Kinds, report: &mut Report) {
    // With neither section, the file can only be meant for `dev`, which embeds both.
    if config.broker.url.is_empty() && config.store.is_none() {
        return say("note  there is no [broker] or [store], so this config is for `paceline dev` alone");
    }
    match report.env.broker(&config.broker, "paceline check") {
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
    let store = Store::connect(report.env.clone(), &config.store.clone().unwrap_or_default()).await;
    match store.check_tables().await {
        Ok(()) => {
            report.pass("store", "both tables are there");
            for kind in &kinds.0 {
                kind.check_store(&store, config, report).await;
            }
        }
        Err(error @ (StoreError::MissingTable | StoreError::Format(_))) => report.fail("store", error, ""),
        Err(error) => report.fail(
            "store",
            error,
            "Check store.endpoint, the AWS region and credentials, and the IAM policy.",
        ),
    }
}
