//! Signing in to AWS: with a tenant's keys, or with the temporary keys of a role.

mod fleet;
mod refusal;
mod role;
mod signature;

use std::time::Duration;

use paceline_config::Secret;
use paceline_env::Http;

use self::refusal::Refusal;
pub use self::{role::Role, signature::Signer};
use crate::{Redact, Reply, UpstreamError};

#[derive(Clone, PartialEq)]
pub struct Keys {
    pub access_key_id: Secret,
    pub secret_access_key: Secret,
    pub session_token: Option<Secret>,
}

impl Keys {
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        [&self.access_key_id, &self.secret_access_key].into_iter().chain(&self.session_token)
    }

    pub fn redact(&self, text: String) -> String {
        self.secrets().fold(text, |text, secret| secret.redact(&text))
    }
}

/// Where the keys that sign a call come from. The fleet's own are not among the choices.
#[derive(PartialEq)]
pub enum KeySource {
    Given(Keys),
    Role(Box<Role>),
}

#[derive(PartialEq)]
pub struct Aws {
    pub signer: Signer,
    pub source: KeySource,
}

impl Aws {
    pub async fn keys(&self, client: &Http, timeout: Duration) -> Result<Keys, UpstreamError> {
        match &self.source {
            KeySource::Given(keys) => Ok(keys.clone()),
            KeySource::Role(role) => role.keys(client, timeout).await,
        }
    }

    /// Fails if the reply's error code means a throttle or a denial, and drops a role's keys that are spent.
    pub async fn judge(&self, keys: &Keys, reply: &Reply, redact: Redact<'_>) -> Result<(), UpstreamError> {
        let Some(refusal) = Refusal::of(reply) else { return Ok(()) };
        if let KeySource::Role(role) = &self.source
            && refusal.blames_keys()
        {
            role.invalidate(keys).await;
        }
        refusal.check(reply, &|text| keys.redact(redact(text)))
    }
}

/// The text of the first XML element of this name. AWS puts no attributes on those that we read.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0.trim())
}
