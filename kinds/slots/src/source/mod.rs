//! One tenant's metric API, with its secrets resolved.

mod error_signs;

mod request;
mod value;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use paceline_config::{ConfigError, Secret, Template, Tenant};
use paceline_env::Http;
use paceline_http::{Certificates, Remaining};
use paceline_messages::{SeriesName, Slot, UpstreamName};
use paceline_telemetry::context;
use paceline_upstream::{
    Reply, UpstreamError,
    oauth::{Grant, OAuth},
    receive,
};
use reqwest::{
    StatusCode,
    header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue},
};
use url::Url;

use self::{request::Request, value::Reader};
use crate::{
    config::{self, Basic, Series, TenantSlots},
    records::Decimal,
};

pub use self::value::Reading;

pub struct Source {
    client: Http,
    settings: Settings,
}

#[derive(PartialEq)]
struct Settings {
    base_url: Url,
    headers: HeaderMap,
    oauth: Option<OAuth>,
    trusted: Option<Certificates>,
    timeout: Duration,
    requests: BTreeMap<SeriesName, Request>,
    /// Whatever an error page must not be allowed to echo into our logs.
    secrets: Vec<Secret>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}

impl Source {
    /// Fails if a secret or a file that the upstream or one of its series needs is missing.
    pub fn new(client: Http, tenant: &Tenant, name: &UpstreamName) -> Result<Self, ConfigError> {
        let (upstream, key) = (&tenant.upstreams()[name], format!("tenants.{}.upstreams.{name}", tenant.id));
        let at = |field: &str| {
            let key = format!("{key}.{field}");
            move |error: ConfigError| error.at(&key)
        };
        let base = upstream.base_url.resolve().map_err(at("base_url"))?;
        let base_url = base.to_url().map_err(at("base_url"))?;
        let mut secrets: Vec<_> =
            [base_url.password(), base_url.query()].into_iter().flatten().map(Secret::new).collect();
        secrets.extend(base.looked_up());

        let mut headers = HeaderMap::new();
        for (name, value) in &upstream.headers {
            let at = at(&format!("headers.{name}"));
            let secret = value.resolve().map_err(&at)?;
            headers.insert(name, header_value(&secret).map_err(&at)?);
            secrets.push(secret);
        }
        if let Some(basic) = &upstream.basic {
            headers.insert(AUTHORIZATION, authorization(basic, &mut secrets).map_err(at("basic"))?);
        }
        let oauth = upstream.oauth.as_ref().map(oauth_client).transpose().map_err(at("oauth"))?;

        let mut requests = BTreeMap::new();
        for series in tenant.series_of(name) {
            let request = Request::resolve(series).map_err(|e| e.at(series.key()))?;
            for secret in request.secrets() {
                if !secrets.contains(&secret) {
                    secrets.push(secret);
                }
            }
            requests.insert(series.name.clone(), request);
        }

        let trusted =
            upstream.ca_file.as_deref().map(Certificates::read).transpose().map_err(at("ca_file"))?;
        // With HTTP/2 a client keeps one connection to a host, and the server limits the calls in flight on it.
        // If tenants shared it, one's backlog would hold up the others.
        let client = if base_url.scheme() == "https" || trusted.is_some() {
            client
                .env
                .http(&trusted.clone().unwrap_or_default())
                .map_err(|error| ConfigError::new(format!("{error:#}")).at(&key))?
        } else {
            client
        };
        let timeout = upstream.timeout;
        Ok(Self {
            client,
            settings: Settings { base_url, headers, oauth, trusted, timeout, requests, secrets },
        })
    }

    pub fn series(&self, name: &SeriesName) -> Option<&Series> {
        self.settings.requests.get(name).map(|request| &request.series)
    }

    pub fn all_series(&self) -> impl Iterator<Item = &Series> {
        self.settings.requests.values().map(|request| &request.series)
    }

    /// Changes with the address and the credentials. It is too short to stand in for them.
    pub fn credentials_digest(&self) -> String {
        let Settings { base_url, oauth, secrets, .. } = &self.settings;
        let of_oauth = oauth.iter().flat_map(|OAuth { grant, .. }| {
            grant.fields.iter().map(|(_, value)| value).chain([&grant.client_id, &grant.client_secret])
        });
        let secrets: BTreeSet<_> = secrets.iter().chain(of_oauth).map(Secret::expose).collect();
        let text = format!("{base_url} {secrets:?}");
        format!("{:08x}", uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, text.as_bytes()).as_fields().0)
    }

    /// The likely mistakes in the request of a series that [`series`](Self::series) knows.
    pub fn warnings(&self, series: &SeriesName) -> Vec<String> {
        self.settings.requests[series].warnings(&self.settings.base_url)
    }

    /// The bearer token, if the upstream uses OAuth. It is cached until shortly before it expires.
    pub async fn sign_in(&self) -> Result<Option<Secret>, UpstreamError> {
        match &self.settings.oauth {
            Some(oauth) => oauth.token(&self.client, self.settings.timeout).await.map(Some),
            None => Ok(None),
        }
    }

    /// One call for one slot of a series that [`series`](Self::series) knows. It also returns what is left of the quotas.
    pub async fn fetch(
        &self,
        series: &SeriesName,
        slot: Slot,
        token: Option<Secret>,
    ) -> Result<(Decimal, Vec<Remaining>), UpstreamError> {
        self.call(series, slot, token.as_ref()).await.map(|(reading, reply)| (reading.value, reply.quotas()))
    }

    /// The same call, for a person to look at: how the value was found, and the start of the reply.
    pub async fn sample(&self, series: &SeriesName, slot: Slot) -> Result<(Reading, String), UpstreamError> {
        let token = self.sign_in().await?;
        let (reading, reply) = self.call(series, slot, token.as_ref()).await?;
        Ok((reading, reply.quote(&|text| self.redact(text, token.as_ref()))))
    }

    async fn call(
        &self,
        series: &SeriesName,
        slot: Slot,
        token: Option<&Secret>,
    ) -> Result<(Reading, Reply), UpstreamError> {
        let request = &self.settings.requests[series];
        let mut call = request.build(&self.client, &self.settings.base_url, slot);
        if let Some(token) = token {
            call = call.bearer_auth(token.expose());
        }
        // The configured headers come last, and so replace ours.
        let call = context::correlated(call)
            .header(ACCEPT, "application/json")
            .headers(self.settings.headers.clone())
            .timeout(self.settings.timeout);

        let redact = |text: &str| self.redact(text, token);
        let reply = receive(&self.client, call, &redact).await?;
        // A 403 is about the token's rights, which a new one would lack too.
        if let (StatusCode::UNAUTHORIZED, Some(oauth), Some(token)) =
            (reply.status, &self.settings.oauth, token)
        {
            oauth.tokens.invalidate(token).await;
        }
        let reader = Reader {
            pointer: &request.series.value,
            missing: request.series.missing,
            was_asked: &|word| request.holds(word),
            redact: &redact,
        };
        Ok((reader.read(&reply)?, reply))
    }

    fn redact(&self, text: &str, token: Option<&Secret>) -> String {
        self.settings.secrets.iter().chain(token).fold(text.to_owned(), |text, secret| secret.redact(&text))
    }
}

fn oauth_client(config: &config::OAuth) -> Result<OAuth, ConfigError> {
    let mut fields = config.params.resolve()?;
    if !fields.iter().any(|(name, _)| name == "grant_type") {
        fields.insert(0, ("grant_type".into(), Secret::new("client_credentials")));
    }
    if let Some(scope) = &config.scope {
        fields.push(("scope".into(), scope.resolve()?));
    }
    Ok(OAuth::new(Grant {
        token_url: config.token_url.resolve()?.to_url()?,
        client_id: config.client_id.resolve()?,
        client_secret: config.client_secret.resolve()?,
        fields,
    }))
}

fn header_value(secret: &Secret) -> Result<HeaderValue, ConfigError> {
    let mut value = HeaderValue::from_str(secret.expose().trim())
        .map_err(|_| ConfigError::new("the value has a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The header for `basic`. What it is made of is added to `secrets`, the user too, since that is often a key.
fn authorization(basic: &Basic, secrets: &mut Vec<Secret>) -> Result<HeaderValue, ConfigError> {
    let user = basic.user.resolve()?;
    let password = basic.password.as_ref().map_or_else(|| Ok(Secret::new("")), Template::resolve)?;
    if user.expose().contains(':') {
        return Err(ConfigError::new("`user` cannot hold a colon; put what follows it in `password`"));
    }
    let encoded = BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose()));
    let header = header_value(&Secret::new(format!("Basic {encoded}")));
    secrets.extend([Secret::new(encoded), password, user]);
    header
}
