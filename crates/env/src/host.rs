//! What a process runs on: a real machine, or the simulation.

use std::{sync::Arc, task::Context};

use futures::future::BoxFuture;
use jiff::Timestamp;
use paceline_broker::SharedBroker;
use paceline_config::{self as config, ConfigError};
use paceline_http::{CallError, Certificates};
use reqwest::{Client, Request, Response};

pub trait Host: Send + Sync {
    /// The wall clock, which may be wrong.
    fn now(&self) -> Timestamp;

    fn random(&self) -> u128;

    fn http(&self, extra: &Certificates) -> anyhow::Result<Arc<dyn Transport>>;

    fn broker(&self, config: &config::Broker, name: &str) -> Result<SharedBroker, ConfigError>;

    /// Whether work may leave the runtime's thread. When such work ends does not follow from any seed.
    fn has_threads(&self) -> bool {
        true
    }

    /// How many times longer than usual heartbeats, polls and the scheduler's lease last. They are nearly all that a quiet
    /// fleet does, so a long simulation stretches them. All of a fleet's processes must agree.
    fn stretch(&self) -> u32 {
        1
    }

    /// Asked before each poll of a task. A host that can freeze or crash a process wakes its tasks when it does.
    fn poll_process(&self, _task: &mut Context<'_>) -> Process {
        Process::Running
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Process {
    Running,
    Frozen,
    Crashed,
}

/// Carries a request to its server.
pub trait Transport: Send + Sync {
    /// What requests are built with.
    fn client(&self) -> &Client;

    /// It must keep to the request's timeout.
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, CallError>>;
}
