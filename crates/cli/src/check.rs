//! What a kind of job gives `paceline check`, and how it reports.

use std::fmt::Display;

use async_trait::async_trait;
use paceline_config::{Config, ConfigError, Tenant};
use paceline_env::{Env, Http};
use paceline_store::Store;

use crate::output::say;

#[async_trait(?Send)]
pub trait Kind {
    /// Compares the config with what is stored. It is not called offline.
    async fn check_store(&self, _store: &Store, _config: &Config, _report: &mut Report) {}

    /// Resolves the tenant's secrets and, unless offline, tries its upstreams. It must store nothing.
    async fn check_tenant(&self, tenant: &Tenant, report: &mut Report);
}

pub struct Report {
    pub env: Env,
    pub http: Http,
    pub offline: bool,
    pub failures: u64,
}

impl Report {
    pub fn pass(&self, what: impl Display, detail: impl Display) {
        say(format_args!("ok    {what}: {detail}"));
    }

    /// Something that works, but may not be what was meant.
    pub fn warn(&self, what: impl Display, detail: impl Display) {
        say(format_args!("warn  {what}: {detail}"));
    }

    pub fn fail(&mut self, what: impl Display, why: impl Display, advice: &str) {
        self.failures += 1;
        say(format_args!("FAIL  {what}: {why}"));
        if !advice.is_empty() {
            say(format_args!("      {advice}"));
        }
    }

    /// Offline checks run where the secrets are often not, such as in CI, so there it is only a remark.
    pub fn unresolved(&mut self, error: &ConfigError) {
        if self.offline { say(format_args!("note  {error}")) } else { self.fail("config", error, "") }
    }
}
