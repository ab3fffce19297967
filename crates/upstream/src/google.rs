//! A Google service account, which trades a signed JWT for an access token (RFC 7523).

use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use paceline_config::{ConfigError, Secret};
use paceline_env::Http;
use paceline_telemetry::context;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Token, TokenCache, UpstreamError,
    oauth::{RENEW_EARLY, TokenReply},
    token_cache::sign_in_error,
};

/// Also the audience of every assertion. A key's own `token_uri` is ignored, so that whoever supplies a key cannot
/// choose an address for the fleet to call.
pub const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
/// The most that Google allows.
const ASSERTION_SECONDS: i64 = 3600;

#[derive(PartialEq)]
pub struct ServiceAccount {
    pub email: String,
    pub private_key: Secret,
    key_id: Option<String>,
}

impl ServiceAccount {
    /// Reads a JSON key. No error quotes any of it.
    pub fn parse(key: &Secret) -> Result<Self, ConfigError> {
        let json: Value = serde_json::from_str(key.expose()).map_err(|_| {
            ConfigError::new("it is not JSON; give a service account's key as \"${file:key.json}\"")
        })?;
        let field = |name: &str| {
            json[name].as_str().map(str::to_owned).ok_or_else(|| {
                ConfigError::new(format!("it has no `{name}`, so it is not a service account's key"))
            })
        };
        let account = Self {
            email: field("client_email")?,
            private_key: Secret::new(field("private_key")?),
            key_id: field("private_key_id").ok(),
        };
        account.assertion("", 0).map_err(ConfigError::new)?;
        Ok(account)
    }

    fn assertion(&self, scope: &str, now: i64) -> Result<Secret, &'static str> {
        let mut header = Header::new(Algorithm::RS256);
        header.kid.clone_from(&self.key_id);
        let claims = json!({
            "iss": self.email,
            "scope": scope,
            "aud": TOKEN_URL,
            "iat": now,
            "exp": now + ASSERTION_SECONDS,
        });
        EncodingKey::from_rsa_pem(self.private_key.expose().as_bytes())
            .and_then(|key| jsonwebtoken::encode(&header, &claims, &key))
            .map(Secret::new)
            .map_err(|_| "its `private_key` is not an RSA key in PEM, of 2048 bits or more")
    }
}

pub struct Google {
    pub account: ServiceAccount,
    pub scope: String,
    token_url: Url,
    pub tokens: TokenCache<UpstreamError>,
}

impl PartialEq for Google {
    fn eq(&self, other: &Self) -> bool {
        (&self.account, &self.scope, &self.token_url) == (&other.account, &other.scope, &other.token_url)
    }
}

impl Google {
    pub fn new(account: ServiceAccount, scope: String, token_url: Url) -> Self {
        Self { account, scope, token_url, tokens: TokenCache::new(RENEW_EARLY) }
    }

    pub async fn token(&self, client: &Http, timeout: Duration) -> Result<Secret, UpstreamError> {
        self.tokens
            .get(|| self.exchange(client, timeout))
            .await
            .map_err(|error| sign_in_error("signing in failed", error))
    }

    async fn exchange(&self, client: &Http, timeout: Duration) -> Result<Token, UpstreamError> {
        let now = client.env.now().as_second();
        let assertion =
            self.account.assertion(&self.scope, now).map_err(|why| UpstreamError::Denied(why.into()))?;
        let post = context::correlated(client.post(self.token_url.clone())).timeout(timeout);
        let form = [("grant_type", GRANT_TYPE), ("assertion", assertion.expose())];
        let redact = |text: &str| assertion.redact(text);
        let answer = TokenReply::request(client, post, &form, &redact).await?;
        // A successful reply is never quoted. For a scope that it does not know, Google sends an `id_token`.
        if !answer.reply.status.is_success() {
            answer.reply.finished(&redact)?;
        }
        answer.token().ok_or_else(|| {
            let why = "the reply holds no access_token; check `google.scope`";
            answer.reply.throttled_or(UpstreamError::Denied(why.into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::{
        encoding::AsDer,
        rsa::{KeyPair, KeySize},
        signature::KeyPair as _,
    };
    use base64::prelude::{BASE64_STANDARD, Engine};
    use jsonwebtoken::{DecodingKey, Validation};
    use paceline_env::Env;

    use super::*;

    #[test]
    fn an_assertion_is_signed_by_the_key_and_meant_for_google() {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let der = BASE64_STANDARD.encode(pair.as_der().unwrap().as_ref());
        let key = json!({
            "client_email": "reader@example.test",
            "private_key": format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"),
            "private_key_id": "k1",
            "token_uri": "https://elsewhere.test/token",
        });
        let account = ServiceAccount::parse(&Secret::new(key.to_string())).unwrap();

        let assertion = account.assertion("read", Env::real().now().as_second()).unwrap();

        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_audience(&[TOKEN_URL]);
        validation.set_issuer(&["reader@example.test"]);
        let public = DecodingKey::from_rsa_der(pair.public_key().as_ref());
        let token = jsonwebtoken::decode::<Value>(assertion.expose(), &public, &validation).unwrap();
        assert_eq!(token.header.kid.as_deref(), Some("k1"));
        assert_eq!(token.claims["scope"], "read");
    }

    #[test]
    fn a_wrong_key_is_explained_and_not_quoted() {
        for (key, said) in [
            ("hush.json", "not JSON"),
            (r#"{"client_secret": "hush"}"#, "no `client_email`"),
            (r#"{"client_email": "a", "private_key": "hush"}"#, "not an RSA key"),
        ] {
            let error = ServiceAccount::parse(&Secret::new(key)).err().unwrap().to_string();
            assert!(error.contains(said) && !error.contains("hush"), "{error}");
        }
    }
}
