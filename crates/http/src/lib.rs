//! The rules that every outgoing HTTP call follows, and the server loop.
//!
//! This crate is internal. Its API may change in any release.

mod error;
mod proxy;
mod quota;
mod refusal;
pub mod server;
mod tls;
mod wait;

use std::time::Duration;

use anyhow::Context;
use reqwest::{Client, Response, redirect::Policy};

pub use error::CallError;
pub use proxy::is_loopback;
pub use quota::Remaining;
pub use refusal::Refusal;
pub use tls::{Certificates, UNTRUSTED};

/// A client that follows no redirect, because reqwest would carry key headers to the new host.
/// It has no overall timeout; set one on each request.
#[expect(clippy::disallowed_methods, reason = "Env::http is built on these")]
pub fn client() -> anyhow::Result<Client> {
    client_trusting(&Certificates::default())
}

/// The same, trusting `extra` beside the system's certificates. Each client has its own connections.
#[expect(clippy::disallowed_methods, reason = "Env::http is built on these")]
pub fn client_trusting(extra: &Certificates) -> anyhow::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("paceline/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .pool_idle_timeout(Duration::from_secs(30))
        // A call that times out does not close an HTTP/2 connection, so only a ping finds a dead one.
        .http2_keep_alive_interval(Duration::from_secs(10))
        .http2_keep_alive_timeout(Duration::from_secs(10))
        .tls_backend_preconfigured(tls::config(extra).context("cannot set up TLS")?);
    Ok(proxy::from_environment(builder).build()?)
}

/// Why a reply's body could not be had.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the reply is longer than {0} bytes")]
    TooLarge(usize),
    #[error("the reply broke off")]
    Broken(#[source] CallError),
}

/// Reads a body, giving up as soon as it passes `limit` bytes. A compressed one is counted as it is decoded.
pub async fn read_capped(mut response: Response, limit: usize) -> Result<Vec<u8>, ReadError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|e| ReadError::Broken(e.into()))? {
        if body.len() + chunk.len() > limit {
            return Err(ReadError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
