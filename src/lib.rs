//! Paceline keeps your copy of rate-limited third-party data complete and fresh.
//!
//! With this library, a program of your own adds a kind of job to the fleet. You implement [`Kind`], which does
//! one job, and register it with a [`Program`]. The kind then has a queue for each tenant, a rate and a
//! `Retry-After` that hold for all replicas, retries, dead letters, replay, correlation IDs, `status` and `dev`.
//!
//! ```
//! use std::{fmt, process::ExitCode};
//!
//! use paceline::{Context, Failure, Kind, Program, http::Request};
//! use serde::Deserialize;
//!
//! struct Invoices;
//!
//! #[derive(Deserialize)]
//! struct Settings {
//!     url: String,
//!     token: String,
//! }
//!
//! #[derive(Deserialize)]
//! struct FetchInvoice {
//!     id: u64,
//! }
//!
//! impl fmt::Display for FetchInvoice {
//!     fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
//!         write!(f, "invoice {}", self.id)
//!     }
//! }
//!
//! impl Kind for Invoices {
//!     const NAME: &str = "invoices";
//!     type Settings = Settings;
//!     type Job = FetchInvoice;
//!
//!     async fn handle(&self, job: FetchInvoice, settings: &Settings, context: &Context<'_>) -> Result<(), Failure> {
//!         let request = Request::get(format!("{}/invoices/{}", settings.url, job.id))
//!             .header("authorization", format!("Bearer {}", settings.token))
//!             .body(Vec::new())?;
//!         let invoice = context.send(request).await?.into_body();
//!         Ok(tokio::fs::write(format!("{}-{}.json", context.tenant(), job.id), invoice).await?)
//!     }
//! }
//!
//! let folder = tempfile::tempdir()?;
//! let config = folder.path().join("paceline.toml");
//! std::fs::write(&config, r#"
//!     [tenants.acme.kinds.invoices]
//!     rate = "10/s"
//!     url = "https://billing.example"
//!     token = "${ACME_BILLING_TOKEN}"
//! "#)?;
//!
//! // A real `main` passes `std::env::args_os()`.
//! let arguments = ["billing", "check", "--offline", "--config", config.to_str().unwrap()];
//! assert_eq!(Program::new().register(Invoices).run(arguments), ExitCode::SUCCESS);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Its jobs look like `{"type": "kinds.invoices", "tenant": "acme", "id": 7}`. `docs/library.md` tells how to
//! publish them, and how to run the program in a fleet.

mod cli;
mod commands;
#[warn(missing_docs)]
mod custom;
mod kinds;
mod programs;
#[cfg(test)]
mod samples;

/// The types of [`Context::send`]'s requests and replies.
pub use http;

pub use crate::{
    custom::{Context, Failure, Kind},
    programs::Program,
};

/// For Paceline's own programs and tests. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        cli::main as cli,
        kinds::Kinds,
        programs::{api, room_worker, scheduler, slot_worker},
    };
}
