//! The OAuth 2 client-credentials grant.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use paceline_config::Secret;
use paceline_env::Http;
use paceline_messages::Reason;
use paceline_telemetry::context;
use paceline_text as text;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::Value;

use url::{Url, form_urlencoded};

use crate::{Redact, Reply, Token, TokenCache, UpstreamError, receive};

/// A job may wait a minute for its permit with the token in hand.
pub(crate) const RENEW_EARLY: Duration = Duration::from_secs(90);

/// A token endpoint's answer, which is a grant or a refusal.
pub struct TokenReply {
    pub reply: Reply,
    /// Null unless the body is JSON.
    pub json: Value,
}

impl TokenReply {
    pub async fn request(
        http: &Http,
        post: RequestBuilder,
        form: &[(&str, &str)],
        redact: Redact<'_>,
    ) -> Result<Self, UpstreamError> {
        let reply = receive(http, post.form(form), redact).await?;
        Ok(Self { json: serde_json::from_slice(&reply.body).unwrap_or_default(), reply })
    }

    /// `expires_in` is a number or a numeric string. Without it, a short life is the safe guess.
    pub fn token(&self) -> Option<Token> {
        let secret = self.json["access_token"]
            .as_str()
            .filter(|token| !token.is_empty() && self.reply.status.is_success())?;
        let expires_in = &self.json["expires_in"];
        let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        Some(Token {
            secret: Secret::new(secret),
            lifetime: Duration::from_secs(seconds.unwrap_or(300).min(86_400)),
        })
    }
}

/// A client with a secret, of a server that may take it in any of the usual ways.
pub struct OAuth {
    pub grant: Grant,
    pub tokens: TokenCache<UpstreamError>,
    /// The style that worked. It is tried first, so that a renewal costs no failed login.
    style: Mutex<Option<Style>>,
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
pub struct Grant {
    pub token_url: Url,
    pub client_id: Secret,
    pub client_secret: Secret,
    /// The form, but for the client's credentials.
    pub fields: Vec<(String, Secret)>,
}

impl PartialEq for OAuth {
    fn eq(&self, other: &Self) -> bool {
        self.grant == other.grant
    }
}

impl OAuth {
    pub fn new(grant: Grant) -> Self {
        Self { grant, tokens: TokenCache::new(RENEW_EARLY), style: Mutex::default() }
    }

    pub async fn token(&self, client: &Http, timeout: Duration) -> Result<Secret, UpstreamError> {
        self.tokens.get(|| self.grant.sign_in(client, timeout, &self.style)).await
    }
}

impl Grant {
    /// Tries each style until one is not refused, and notes in `known` the one that gives a token.
    async fn sign_in(
        &self,
        client: &Http,
        timeout: Duration,
        known: &Mutex<Option<Style>>,
    ) -> Result<Token, UpstreamError> {
        let mut styles = vec![Style::Form, Style::Basic];
        if self.encoded(Style::Basic) != self.encoded(Style::UnencodedBasic) {
            styles.push(Style::UnencodedBasic);
        }
        styles.sort_by_key(|style| Some(*style) != *known.lock());

        let mut refusals: Vec<(Style, String)> = Vec::new();
        for style in styles {
            match self.exchange(client, style, timeout).await {
                Ok(granted) => {
                    *known.lock() = Some(style);
                    return Ok(granted);
                }
                Err(UpstreamError::Denied(why) | UpstreamError::Rejected(why)) => {
                    if !refusals.iter().any(|(_, earlier)| *earlier == why) {
                        refusals.push((style, why));
                    }
                }
                Err(UpstreamError::Transient(_, why)) => {
                    return Err(UpstreamError::Transient(
                        Reason::UpstreamError,
                        format!("signing in failed: {why}"),
                    ));
                }
                Err(throttled @ UpstreamError::Throttled(_)) => return Err(throttled),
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
        Err(UpstreamError::Denied(format!("signing in failed: {}", told.join("; "))))
    }

    /// The client's ID and secret as `style` sends them.
    fn encoded(&self, style: Style) -> [String; 2] {
        [self.client_id.expose(), self.client_secret.expose()].map(|text| match style {
            Style::Basic => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            _ => text.to_owned(),
        })
    }

    async fn exchange(&self, client: &Http, style: Style, timeout: Duration) -> Result<Token, UpstreamError> {
        let mut post = context::correlated(client.post(self.token_url.clone())).timeout(timeout);
        let mut fields: Vec<_> =
            self.fields.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
        let [id, secret] = self.encoded(style);
        match style {
            Style::Form => fields.extend([("client_id", id.as_str()), ("client_secret", &secret)]),
            Style::Basic | Style::UnencodedBasic => post = post.basic_auth(&id, Some(&secret)),
        }
        let redact = |text: &str| self.redact(text);
        let answer = TokenReply::request(client, post, &fields, &redact).await?;
        answer.reply.finished(&redact)?;
        answer.token().ok_or_else(|| {
            // The rest of the reply is not quoted, since it may hold a token under another name.
            let said = ["error", "error_description"]
                .map(|key| &answer.json[key])
                .into_iter()
                .filter(|v| !v.is_null());
            let said = said.map(|value| format!(": {value}")).collect::<Vec<_>>().concat();
            let why = format!("the reply holds no access_token{}", text::excerpt(&redact(&said), 200));
            answer.reply.throttled_or(UpstreamError::Denied(why))
        })
    }

    fn redact(&self, text: &str) -> String {
        let headers = [Style::Basic, Style::UnencodedBasic]
            .map(|style| Secret::new(BASE64_STANDARD.encode(self.encoded(style).join(":"))));
        let fields = self.fields.iter().flat_map(|(_, value)| value.looked_up());
        let secrets = headers.into_iter().chain([self.client_secret.clone()]).chain(fields);
        secrets.fold(text.to_owned(), |text, secret| secret.redact(&text))
    }
}
