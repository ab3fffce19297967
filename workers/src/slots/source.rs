//! One tenant's metric API, with its secrets resolved.

use std::{collections::BTreeMap, time::Duration};

use paceline_messages::{SeriesName, Slot, UpstreamName};
use paceline_platform::{
    config::{ConfigError, Method, Secret, Series, Template, Tenant},
    http,
};
use paceline_store::Decimal;
use reqwest::{
    Client, RequestBuilder,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use url::Url;

use super::{Failure, oauth::OAuth, reply};

pub struct Source {
    client: Client,
    settings: Settings,
}

#[derive(PartialEq)]
struct Settings {
    base_url: Url,
    headers: HeaderMap,
    oauth: Option<OAuth>,
    timeout: Duration,
    requests: BTreeMap<SeriesName, Request>,
    /// Whatever an error page must not be allowed to echo into our logs.
    secrets: Vec<Secret>,
}

#[derive(PartialEq)]
struct Request {
    series: Series,
    path: Secret,
    body: Option<Secret>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}

impl Source {
    /// Fails if a secret that the upstream or one of its series needs is missing.
    pub fn new(client: Client, tenant: &Tenant, name: &UpstreamName) -> Result<Self, ConfigError> {
        let (upstream, key) = (&tenant.upstreams[name], format!("tenants.{}.upstreams.{name}", tenant.id));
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
            let mut value = HeaderValue::from_str(secret.expose().trim())
                .map_err(|_| at(ConfigError::new("the value has a line break or a control character")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
            secrets.push(secret);
        }
        let oauth = upstream.oauth.as_ref().map(OAuth::resolve).transpose().map_err(at("oauth"))?;

        let mut requests = BTreeMap::new();
        for series in tenant.series_of(name) {
            let resolve = |template: &Template| template.resolve().map_err(|e| e.at(series.key()));
            let (path, body) = (resolve(&series.path)?, series.body.as_ref().map(resolve).transpose()?);
            secrets.extend(path.looked_up().chain(body.iter().flat_map(Secret::looked_up)));
            requests.insert(series.name.clone(), Request { series: series.clone(), path, body });
        }
        Ok(Self {
            client,
            settings: Settings { base_url, headers, oauth, timeout: upstream.timeout, requests, secrets },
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
        let secrets: std::collections::BTreeSet<_> =
            self.settings.secrets.iter().map(Secret::expose).collect();
        let text = format!("{} {secrets:?}", self.settings.base_url);
        format!("{:08x}", uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, text.as_bytes()).as_fields().0)
    }

    /// The bearer token, if the upstream uses OAuth. It is cached until shortly before it expires.
    pub async fn sign_in(&self) -> Result<Option<Secret>, Failure> {
        match &self.settings.oauth {
            Some(oauth) => oauth.token(&self.client, self.settings.timeout).await.map(Some),
            None => Ok(None),
        }
    }

    /// One call for one slot of a series that [`series`](Self::series) knows.
    pub async fn fetch(
        &self,
        series: &SeriesName,
        slot: Slot,
        token: Option<Secret>,
    ) -> Result<Decimal, Failure> {
        let request = &self.settings.requests[series];
        let redact = |text: &str| {
            self.settings
                .secrets
                .iter()
                .chain(&token)
                .fold(text.to_owned(), |text, secret| secret.redact(&text))
        };
        let body = reply::receive(self.build(request, slot, token.as_ref()), &redact).await;
        if let (Err(Failure::Denied(_)), Some(oauth), Some(token)) = (&body, &self.settings.oauth, &token) {
            oauth.reject(token).await;
        }
        reply::value(&body?, &request.series.value, request.series.missing, &redact)
    }

    fn build(&self, request: &Request, slot: Slot, token: Option<&Secret>) -> RequestBuilder {
        let url = join(&self.settings.base_url, &Series::fill(request.path.expose(), slot));
        let mut call = match request.series.method {
            Method::Get => self.client.get(url),
            Method::Post => {
                let body =
                    request.body.as_ref().map(|body| Series::fill(body.expose(), slot)).unwrap_or_default();
                let is_form = body.contains('=') && !body.trim_start().starts_with(['{', '[']);
                let kind = if is_form { "application/x-www-form-urlencoded" } else { "application/json" };
                self.client.post(url).header(CONTENT_TYPE, kind).body(body)
            }
        };
        if let Some(token) = token {
            call = call.bearer_auth(token.expose());
        }
        // The configured headers come last, and so replace ours.
        http::correlated(call)
            .header(ACCEPT, "application/json")
            .headers(self.settings.headers.clone())
            .timeout(self.settings.timeout)
    }
}

/// Appends to the base's path and query. Whatever `path` holds, it cannot change the host.
fn join(base: &Url, path: &str) -> Url {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
    }
    let queries: Vec<_> = base.query().into_iter().chain([query]).filter(|query| !query.is_empty()).collect();
    url.set_query(Some(queries.join("&")).filter(|query| !query.is_empty()).as_deref());
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_extends_the_base_and_never_leaves_its_host() {
        for (base, path, joined) in [
            ("https://a.example/prod/", "/count?from=1", "https://a.example/prod/count?from=1"),
            ("https://a.example/q?key=k", "?from=1", "https://a.example/q?key=k&from=1"),
            ("https://a.example", "@b.example/x", "https://a.example/@b.example/x"),
            ("https://a.example", "//b.example/x", "https://a.example/b.example/x"),
        ] {
            assert_eq!(join(&base.parse().unwrap(), path).as_str(), joined);
        }
    }
}
