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
    pub aws: Option<Aws>,
    pub google: Option<Google>,
    /// A jq test of `{status, headers, body}`, for throttles that no built-in rule sees.
    pub throttled: Option<String>,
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

/// AWS Signature Version 4, with keys, with a role, or with a role that the keys assume.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    pub region: Template,
    pub service: Template,
    pub access_key_id: Option<Template>,
    pub secret_access_key: Option<Template>,
    pub session_token: Option<Template>,
    pub role_arn: Option<Template>,
    pub external_id: Option<Template>,
}

impl Aws {
    fn check(&self) -> Result<(), ConfigError> {
        let has_keys = self.access_key_id.is_some();
        let mistake = if has_keys != self.secret_access_key.is_some() {
            "`access_key_id` and `secret_access_key` go together"
        } else if !has_keys && self.role_arn.is_none() {
            "give `access_key_id` and `secret_access_key`, or `role_arn`; \
             the fleet's own credentials never sign a call to an upstream"
        } else if !has_keys && self.session_token.is_some() {
            "`session_token` needs `access_key_id` and `secret_access_key`"
        } else if self.role_arn.is_none() && self.external_id.is_some() {
            "`external_id` needs `role_arn`"
        } else {
            return Ok(());
        };
        Err(ConfigError::new(mistake).at("aws"))
    }
}

/// A Google service account.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Google {
    /// The text of its JSON key.
    pub key: Template,
    pub scope: Template,
    /// In place of Google's own endpoint.
    pub token_url: Option<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UpstreamSection {
    base_url: Template,
    #[serde(default)]
    headers: BTreeMap<String, Template>,
    basic: Option<Basic>,
    oauth: Option<OAuth>,
    aws: Option<Aws>,
    google: Option<Google>,
    throttled: Option<String>,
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
        let google_url =
            self.google.as_ref().and_then(|it| Some(("google.token_url", it.token_url.as_ref()?)));
        for (key, url) in token_url.into_iter().chain(google_url).chain([("base_url", &self.base_url)]) {
            url.as_literal().map(values::http_url).transpose().map_err(|e| ConfigError::new(e).at(key))?;
        }
        if self.timeout > LONGEST_CALL {
            return Err(ConfigError::new("timeout: must be 10m or less"));
        }
        self.check_sign_in()?;
        if let Some(program) = &self.throttled {
            paceline_jq::check(program).map_err(|why| ConfigError::new(why).at("throttled"))?;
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
            aws: self.aws,
            google: self.google,
            throttled: self.throttled,
            ca_file: self.ca_file,
            timeout: self.timeout,
            max_attempts: self.max_attempts.map_or(8, NonZeroU32::get),
        };
        Ok((upstream, budget))
    }

    fn check_sign_in(&self) -> Result<(), ConfigError> {
        let ways = [
            ("basic", self.basic.is_some()),
            ("aws", self.aws.is_some()),
            ("oauth", self.oauth.is_some()),
            ("google", self.google.is_some()),
        ];
        let ways: Vec<_> = ways.into_iter().filter_map(|(way, is_given)| is_given.then_some(way)).collect();
        let has_header = self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        let clash = |way: &str, other: &str| {
            ConfigError::new(format!(
                "{way}: it sets the `authorization` header, so it cannot go with {other}"
            ))
        };
        match ways[..] {
            [way, other, ..] => return Err(clash(way, &format!("`{other}`"))),
            [way @ ("basic" | "aws")] if has_header => return Err(clash(way, "that header")),
            _ => {}
        }
        self.oauth.as_ref().map(OAuth::check).transpose()?;
        self.aws.as_ref().map_or(Ok(()), Aws::check)
    }
}
