//! `paceline store`

use std::{net::SocketAddr, path::PathBuf};

use paceline_cli::output::say;
use paceline_embedded::store::EmbeddedStore;
use paceline_service as service;
use paceline_telemetry::{self as telemetry, LogFormat};

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen. The store checks no credentials
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8000")]
    listen: SocketAddr,
    /// The folder that holds its data
    #[arg(long, value_name = "DIR", default_value = ".paceline")]
    data: PathBuf,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    telemetry::init_logs(LogFormat::Text, "info");
    service::until_signalled(async |shutdown| {
        let (store, listener) = (EmbeddedStore::open(&args.data)?, service::bind(args.listen).await?);
        say(format_args!(
            "The store is at http://{}, with its data in {}",
            listener.local_addr()?,
            args.data.display()
        ));
        store.serve(listener, shutdown).await
    })
    .await
}
