//! The real clock, randomness, network and broker.
#![expect(clippy::disallowed_methods, reason = "this is what everything else must go through")]

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use jiff::Timestamp;
use paceline_broker::{Rabbit, SharedBroker};
use paceline_config::{self as config, ConfigError};
use paceline_http::{CallError, Certificates};
use reqwest::{Client, Request, Response};

use crate::host::{Host, Transport};

pub struct Machine;

impl Host for Machine {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn random(&self) -> u128 {
        rand::random()
    }

    fn http(&self, extra: &Certificates) -> anyhow::Result<Arc<dyn Transport>> {
        Ok(Arc::new(paceline_http::client_trusting(extra)?))
    }

    fn broker(&self, config: &config::Broker, name: &str) -> Result<SharedBroker, ConfigError> {
        Ok(Arc::new(Rabbit::start(config, name)?))
    }
}

impl Transport for Client {
    fn client(&self) -> &Client {
        self
    }

    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, CallError>> {
        self.execute(request).map_err(CallError::from).boxed()
    }
}
