//! The OAuth 2 client-credentials grant, with one token shared by all of a lane's jobs.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use paceline_config::{ConfigError, Secret};
use paceline_env::Http;
use paceline_messages::Reason;
use paceline_telemetry::context;
use paceline_text as text;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::{Url, form_urlencoded};

use super::{Failure, reply};

/// The jobs that queued behind a sign-in that failed share its failure, and do not each repeat it.
const FAILURE_KEPT: Duration = Duration::from_millis(900);

pub struct OAuth {
    grant: Grant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The last result, and until when it stands.
    cached: Option<(Result<Secret, Failure>, Instant)>,
    /// The style that worked. It is tried first, so that a renewal costs no failed login.
    style: Option<Style>,
}

/// How the client's ID and secret are sent. Servers take one or another, and do not say which.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Form,
    /// Each is form-encoded first, as RFC 6749 says in section 2.3.1.
    Basic,
    /// For the many servers that do not decode them.
    UnencodedBasic,
}

#[derive(PartialEq)]
struct Grant {
    token_url: Url,
    client_id: Secret,
    client_secret: Secret,
    /// The form, but for the client's credentials.
    fields: Vec<(String, Secret)>,
}

impl PartialEq for OAuth {
    fn eq(&self, other: &Self) -> bool {
        self.grant == other.grant
    }
}

impl OAuth {
    pub fn resolve(config: &crate::config::OAuth) -> Result<Self, ConfigError> {
        let mut fields = config.params.resolve()?;
        if !fields.iter().any(|(name, _)| name == "grant_type") {
            fields.insert(0, ("grant_type".into(), Secret::new("client_credentials")));
        }
        if let Some(scope) = &config.scope {
            fields.push(("scope".into(), scope.resolve()?));
        }
        let grant = Grant {
            token_url: config.token_url.resolve()?.to_url()?,
            client_id: config.client_id.resolve()?,
            client_secret: config.client_secret.resolve()?,
            fields,
        };
        Ok(Self { grant, state: Mutex::default() })
    }

    pub async fn token(&self, client: &Http, timeout: Duration) -> Result<Secret, Failure> {
        let mut state = self.state.lock().await;
        if let Some((result, _)) = state.cached.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return result.clone();
        }
        let (result, kept_for) = match self.grant.sign_in(client, timeout, &mut state.style).await {
            // A job may wait a minute for its permit with the token in hand.
            Ok((token, lifetime)) => (Ok(token), lifetime - (lifetime / 2).min(Duration::from_secs(90))),
            Err(failure) => (Err(failure), FAILURE_KEPT),
        };
        state.cached.insert((result, Instant::now() + kept_for)).0.clone()
    }

    pub fn credentials(&self) -> impl Iterator<Item = &Secret> {
        let Grant { client_id, client_secret, fields, .. } = &self.grant;
        fields.iter().map(|(_, value)| value).chain([client_id, client_secret])
    }

    /// The upstream no longer takes `token`, so the next job signs in afresh.
    pub async fn reject(&self, token: &Secret) {
        self.state.lock().await.cached.take_if(|(cached, _)| cached.as_ref() == Ok(token));
    }
}

impl Grant {
    /// Tries each style until one is not refused, and notes in `known` the one that gives a token.
    async fn sign_in(
        &self,
        client: &Http,
        timeout: Duration,
        known: &mut Option<Style>,
    ) -> Result<(Secret, Duration), Failure> {
        let mut styles = vec![Style::Form, Style::Basic];
        if self.basic(Style::Basic) != self.basic(Style::UnencodedBasic) {
            styles.push(Style::UnencodedBasic);
        }
        styles.sort_by_key(|style| Some(*style) != *known);

        let mut refusals: Vec<(Style, String)> = Vec::new();
        for style in styles {
            match self.exchange(client, self.request(client, style).timeout(timeout)).await {
                Ok(granted) => {
                    *known = Some(style);
                    return Ok(granted);
                }
                Err(Failure::Denied(why) | Failure::Rejected(why)) => {
                    if !refusals.iter().any(|(_, earlier)| *earlier == why) {
                        refusals.push((style, why));
                    }
                }
                Err(Failure::Transient(_, why)) => {
                    return Err(Failure::Transient(
                        Reason::UpstreamError,
                        format!("signing in failed: {why}"),
                    ));
                }
                Err(throttled @ Failure::Throttled(_)) => return Err(throttled),
            }
        }
        // Only the server knows which style it wants, and so which of its answers names the real cause.
        let told = |(style, why): &(Style, String)| match style {
            _ if refusals.len() == 1 => why.clone(),
            Style::Form => format!("with the secret in the form, {why}"),
            Style::Basic => format!("with Basic authentication, {why}"),
            Style::UnencodedBasic => format!("with unencoded Basic authentication, {why}"),
        };
        let told: Vec<_> = refusals.iter().map(told).collect();
        Err(Failure::Denied(format!("signing in failed: {}", told.join("; "))))
    }

    fn request(&self, client: &Http, style: Style) -> RequestBuilder {
        let post = context::correlated(client.post(self.token_url.clone()));
        let mut form: Vec<_> =
            self.fields.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
        if style == Style::Form {
            form.extend([
                ("client_id", self.client_id.expose()),
                ("client_secret", self.client_secret.expose()),
            ]);
            return post.form(&form);
        }
        let [id, secret] = self.basic(style);
        post.basic_auth(id, Some(secret)).form(&form)
    }

    /// The user and password for Basic authentication.
    fn basic(&self, style: Style) -> [String; 2] {
        [self.client_id.expose(), self.client_secret.expose()].map(|text| match style {
            Style::Basic => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            _ => text.to_owned(),
        })
    }

    async fn exchange(&self, client: &Http, request: RequestBuilder) -> Result<(Secret, Duration), Failure> {
        let redact = |text: &str| self.redact(text);
        let reply = reply::receive(client, request, &redact).await?;
        let json: Value = serde_json::from_slice(reply.finished(&redact)?).unwrap_or_default();
        let Some(token) = json["access_token"].as_str().filter(|token| !token.is_empty()) else {
            // The rest of the reply is not quoted, since it may hold a token under another name.
            let said =
                ["error", "error_description"].map(|key| &json[key]).into_iter().filter(|v| !v.is_null());
            let said = said.map(|value| format!(": {value}")).collect::<Vec<_>>().concat();
            let why = format!("the reply holds no access_token{}", text::excerpt(&redact(&said), 200));
            return Err(reply.throttled_or(Failure::Denied(why)));
        };
        let seconds = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
        Ok((Secret::new(token), Duration::from_secs(seconds.unwrap_or(300).min(86_400))))
    }

    fn redact(&self, text: &str) -> String {
        let headers = [Style::Basic, Style::UnencodedBasic]
            .map(|style| Secret::new(BASE64_STANDARD.encode(self.basic(style).join(":"))));
        let fields = self.fields.iter().flat_map(|(_, value)| value.looked_up());
        let secrets = headers.into_iter().chain([self.client_secret.clone()]).chain(fields);
        secrets.fold(text.to_owned(), |text, secret| secret.redact(&text))
    }
}
