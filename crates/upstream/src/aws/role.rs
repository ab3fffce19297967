//! A role's temporary keys, from STS's `AssumeRole`.
//!
//! The request is made here, and not by the AWS client, so that it goes through the [`Http`] seam.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use paceline_config::{ConfigError, Secret};
use paceline_env::Http;
use paceline_messages::Reason;
use paceline_telemetry::context;
use reqwest::RequestBuilder;
use url::Url;

use super::{Keys, Refusal, Signer, element, fleet};
use crate::{Token, TokenCache, UpstreamError, receive, token_cache::sign_in_error};

/// STS's default, which every role allows.
const SESSION: Duration = Duration::from_hours(1);
const RENEW_EARLY: Duration = Duration::from_mins(5);

pub struct Role {
    pub arn: String,
    pub external_id: Option<Secret>,
    /// The keys that assume the role. Without them, the fleet's do.
    caller: Option<Keys>,
    sts: Signer,
    sts_url: Url,
    cache: TokenCache<UpstreamError, Keys>,
}

impl PartialEq for Role {
    fn eq(&self, other: &Self) -> bool {
        (&self.arn, &self.external_id, &self.caller) == (&other.arn, &other.external_id, &other.caller)
    }
}

impl Role {
    /// `region` is the upstream's. STS is called in the fleet's own, if that is in the same partition.
    pub fn new(
        arn: String,
        external_id: Option<Secret>,
        caller: Option<Keys>,
        region: &str,
    ) -> Result<Self, ConfigError> {
        let region = variable(["AWS_REGION", "AWS_DEFAULT_REGION"])
            .map(|(_, own)| own)
            .filter(|own| partition(own) == partition(region))
            .unwrap_or_else(|| region.to_owned());
        let (origin, url) = variable(["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"])
            .unwrap_or_else(|| ("STS's address", format!("https://sts.{region}.{}/", partition(&region).1)));
        let sts_url = Secret::new(url).to_url().map_err(|error| error.at(origin))?;
        let sts = Signer { region, service: "sts".into() };
        Ok(Self { arn, external_id, caller, sts, sts_url, cache: TokenCache::new(RENEW_EARLY) })
    }

    pub(super) async fn keys(&self, client: &Http, timeout: Duration) -> Result<Keys, UpstreamError> {
        self.cache
            .get(|| self.assume(client, timeout))
            .await
            .map_err(|error| sign_in_error("assuming the role failed", error))
    }

    pub(super) async fn invalidate(&self, keys: &Keys) {
        self.cache.invalidate(keys).await;
    }

    async fn assume(&self, client: &Http, timeout: Duration) -> Result<Token<Keys>, UpstreamError> {
        let caller = match &self.caller {
            Some(keys) => keys.clone(),
            None => fleet::keys(&client.env, &self.sts.region).await?,
        };
        let redact = |text: &str| {
            self.external_id.iter().fold(caller.redact(text.to_owned()), |text, id| id.redact(&text))
        };
        let reply = receive(client, self.request(client, &caller, timeout)?, &redact).await?;
        if let Some(refusal) = Refusal::of(&reply) {
            if self.caller.is_none() && refusal.blames_keys() {
                fleet::invalidate(&caller).await;
            }
            refusal.check(&reply, &redact)?;
        }
        // A successful reply is never quoted, since it may hold keys.
        if !reply.status.is_success() {
            reply.finished(&redact)?;
        }
        read_keys(&String::from_utf8_lossy(&reply.body), client.env.system_time()).ok_or_else(|| {
            UpstreamError::Transient(Reason::UnreadableReply, "STS's reply holds no keys".into())
        })
    }

    fn request(
        &self,
        client: &Http,
        caller: &Keys,
        timeout: Duration,
    ) -> Result<RequestBuilder, UpstreamError> {
        let mut form = vec![
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleArn", self.arn.as_str()),
            ("RoleSessionName", "paceline"),
        ];
        form.extend(self.external_id.as_ref().map(|id| ("ExternalId", id.expose())));
        let post = context::correlated(client.post(self.sts_url.clone())).form(&form).timeout(timeout);
        let (sender, request) = post.build_split();
        let mut request =
            request.map_err(|error| UpstreamError::Rejected(error.without_url().to_string()))?;
        self.sts.sign(caller, &mut request, client.env.system_time())?;
        Ok(RequestBuilder::from_parts(sender, request))
    }
}

fn read_keys(xml: &str, now: SystemTime) -> Option<Token<Keys>> {
    let secret = |name: &str| element(xml, name).filter(|text| !text.is_empty()).map(Secret::new);
    let keys = Keys {
        access_key_id: secret("AccessKeyId")?,
        secret_access_key: secret("SecretAccessKey")?,
        session_token: Some(secret("SessionToken")?),
    };
    let end: Timestamp = element(xml, "Expiration")?.parse().ok()?;
    let lifetime = (SystemTime::UNIX_EPOCH + end.as_duration().unsigned_abs())
        .duration_since(now)
        .unwrap_or_default()
        .min(SESSION);
    Some(Token { secret: keys, lifetime })
}

/// The first of these environment variables that is set, and its value.
fn variable(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names.into_iter().find_map(|name| Some((name, std::env::var(name).ok().filter(|text| !text.is_empty())?)))
}

/// What the names of a partition's regions start with, and its domain.
fn partition(region: &str) -> (&'static str, &'static str) {
    [("cn-", "amazonaws.com.cn"), ("eusc-", "amazonaws.eu"), ("us-gov-", "amazonaws.com")]
        .into_iter()
        .find(|(start, _)| region.starts_with(*start))
        .unwrap_or(("", "amazonaws.com"))
}
