//! `[tenants.<name>.upstreams.<name>]`: a metric API, and how to sign in to it.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use paceline_config::{Budget, ConfigError, Params, Rate, Template, values};
use paceline_messages::{Lane, TenantId, UpstreamName};
use reqwest::header::HeaderName;
use serde::Deserialize;

/// The longest `timeout`. A job holds its delivery for that long.
const LONGEST_CALL: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq)]
pub struct Upstream {
    pub base_url: Template,
    pub headers: Vec<(HeaderName, Template)>,
    pub basic: Option<Basic>,
    pub oauth: Option<OAuth>,
    /// Certificates that are trusted beside the system's.
    pub ca_file: Option<PathBuf>,
    pub timeout: Duration,
    pub max_attempts: u32,
}

/// The OAuth 2 client-credentials grant.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    pub token_url: Template,
    pub client_id: Template,
    pub client_secret: Template,
    pub scope: Option<Template>,
    /// More fields for the token request.
    #[serde(default)]
    pub params: Params,
}

impl OAuth {
    fn check(&self) -> Result<(), ConfigError> {
        let mut own = ["client_id", "client_secret"].into_iter().chain(self.scope.as_ref().map(|_| "scope"));
        match own.find(|name| self.params.has(name)) {
            Some(name) => {
                Err(ConfigError::new(format!("oauth.params: `{name}` is already given by oauth.{name}")))
            }
            None => Ok(()),
        }
    }
}

/// HTTP Basic authentication. Some APIs take a key as the user, and no password.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    pub user: Template,
    pub password: Option<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UpstreamSection {
    base_url: Template,
    #[serde(default)]
    headers: BTreeMap<String, Template>,
    basic: Option<Basic>,
    oauth: Option<OAuth>,
    ca_file: Option<PathBuf>,
    budget: Option<UpstreamName>,
    rate: Option<Rate>,
    burst: Option<NonZeroU32>,
    #[serde(default = "default_timeout", deserialize_with = "values::positive_duration")]
    timeout: Duration,
    max_attempts: Option<NonZeroU32>,
}

fn default_timeout() -> Duration {
    Duration::from_secs(10)
}

impl UpstreamSection {
    pub fn build(self, tenant: &TenantId, name: &UpstreamName) -> Result<(Upstream, Budget), ConfigError> {
        let token_url = self.oauth.as_ref().map(|oauth| ("oauth.token_url", &oauth.token_url));
        for (key, url) in token_url.into_iter().chain([("base_url", &self.base_url)]) {
            url.as_literal().map(values::http_url).transpose().map_err(|e| ConfigError::new(e).at(key))?;
        }
        if self.timeout > LONGEST_CALL {
            return Err(ConfigError::new("timeout: must be 10m or less"));
        }
        self.oauth.as_ref().map(OAuth::check).transpose()?;
        let has_header = self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        if self.basic.is_some() && (self.oauth.is_some() || has_header) {
            return Err(ConfigError::new(
                "basic: it sets the `authorization` header, so it cannot go with `oauth` or with that header",
            ));
        }
        let header = |(name, value): (String, Template)| match name.parse() {
            Ok(name) => Ok((name, value)),
            Err(_) => Err(ConfigError::new("headers: a name may hold only letters, digits, - and _")),
        };
        let shared = self.budget.as_ref().map(UpstreamName::as_str);
        let budget = Budget::new(tenant, &Lane::Slots(name.clone()), shared, self.rate, self.burst);
        let upstream = Upstream {
            base_url: self.base_url,
            headers: self.headers.into_iter().map(header).collect::<Result<_, _>>()?,
            basic: self.basic,
            oauth: self.oauth,
            ca_file: self.ca_file,
            timeout: self.timeout,
            max_attempts: self.max_attempts.map_or(8, NonZeroU32::get),
        };
        Ok((upstream, budget))
    }
}
