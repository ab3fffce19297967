//! `paceline simulate`

use std::net::SocketAddr;

use paceline_cli::output::say;
use paceline_env::Env;
use paceline_service as service;
use paceline_simulator::Simulator;
use paceline_telemetry::{self as telemetry, LogFormat};

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen. Anyone who can reach it can switch its faults
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9000")]
    listen: SocketAddr,
    /// Start with a directory of this name, which has six rooms that are booked for the next two weeks
    #[arg(long, value_name = "NAME")]
    office: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    telemetry::init_logs(LogFormat::Text, "info");
    service::until_signalled(async |shutdown| {
        let listener = service::bind(args.listen).await?;
        say(format_args!("The simulator is at http://{}", listener.local_addr()?));
        let env = Env::real();
        let simulator = Simulator::new(&env);
        if let Some(name) = &args.office {
            let directory = simulator.graph().seed_office(name, env.now())?.directory;
            say(format_args!(
                "Its office signs in with:\n  directory_id = {:?}\n  client_id = {:?}\n  client_secret = {:?}",
                directory.id, directory.client_id, directory.client_secret
            ));
        }
        simulator.serve(listener, shutdown).await
    })
    .await
}
