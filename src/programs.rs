//! The `main` of each of the four services.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use paceline_producer::scheduler;
use paceline_service::{self as service, ServiceArgs};
use paceline_workers::Pool;

use crate::kinds::Kinds;

#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    service: ServiceArgs,
}

#[derive(Parser)]
#[command(version)]
struct WorkerArgs {
    #[command(flatten)]
    service: ServiceArgs,
    #[command(flatten)]
    pool: Pool,
}

pub fn scheduler() -> ExitCode {
    let about = "Publishes the jobs that are due, repairs holes and archives dead letters. Run two or more for failover";
    let (Args { service }, kinds) = (parse(scheduler::SERVICE, about), Kinds::built_in());
    service::run(scheduler::SERVICE, service, kinds.for_config(), async |fleet, service| {
        scheduler::run(fleet, service, kinds.for_producer()).await
    })
}

pub fn api() -> ExitCode {
    let about = "Serves the HTTP API and the web pages";
    let (Args { service }, kinds) = (parse(paceline_api::SERVICE, about), Kinds::built_in());
    service::run(paceline_api::SERVICE, service, kinds.for_config(), async |fleet, service| {
        let listener = service::bind(service.config.current().api.listen).await?;
        paceline_api::serve(listener, fleet, service, kinds.for_producer(), &kinds.for_api()).await
    })
}

pub fn slot_worker() -> ExitCode {
    let about = "Fetches metric slots from their APIs and stores each once. Run as many as you like";
    worker(paceline_slots::SERVICE, about, &paceline_slots::Slots)
}

pub fn room_worker() -> ExitCode {
    let about = "Keeps meeting rooms in step with Microsoft Graph, and links visitors to them. Run as many as you like";
    worker(paceline_rooms::SERVICE, about, &paceline_rooms::Rooms)
}

fn worker(name: &'static str, about: &'static str, kind: &dyn paceline_workers::Kind) -> ExitCode {
    let WorkerArgs { service, pool } = parse(name, about);
    service::run(name, service, Kinds::built_in().for_config(), async |fleet, service| {
        kind.work(fleet, service, pool).await
    })
}

fn parse<T: CommandFactory + FromArgMatches>(name: &'static str, about: &'static str) -> T {
    let matches = T::command().name(name).about(about).long_about(None).get_matches();
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}
