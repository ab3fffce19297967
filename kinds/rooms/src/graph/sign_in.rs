//! Gets the app's access token from Microsoft Entra, and keeps it until shortly before it expires.

use std::{sync::Arc, time::Duration};

use paceline_env::Http;
use paceline_http as http;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use super::{Error, ErrorKind, credential, error::excerpt};
use crate::config;

const REPLY_LIMIT: usize = 1 << 20;
/// How long before its expiry a token is replaced.
const RENEW_EARLY: Duration = Duration::from_secs(300);
/// How long a failure is repeated to other callers, so that a backlog does not hammer Entra.
const REMEMBER_FAILURE: Duration = Duration::from_secs(1);

pub(crate) struct SignIn {
    http: Http,
    settings: Arc<config::Graph>,
    /// Locked while signing in, so that concurrent callers share one request.
    last: Mutex<Option<Attempt>>,
}

struct Attempt {
    result: Result<Arc<str>, Error>,
    good_until: Instant,
}

/// A grant or a refusal. A refusal's `error` is a string, unlike Graph's.
#[derive(Default, Deserialize)]
struct Reply {
    access_token: Option<String>,
    expires_in: Option<Value>,
    error: Option<String>,
    error_description: Option<String>,
}

impl SignIn {
    pub fn new(http: Http, settings: Arc<config::Graph>) -> Self {
        Self { http, settings, last: Mutex::default() }
    }

    pub async fn token(&self) -> Result<Arc<str>, Error> {
        let mut last = self.last.lock().await;
        if let Some(attempt) = last.as_ref().filter(|attempt| Instant::now() < attempt.good_until) {
            return attempt.result.clone();
        }
        let (result, keep) = match self.request_token().await {
            Ok((token, lifetime)) => (Ok(token.into()), lifetime - RENEW_EARLY.min(lifetime / 2)),
            Err(error) => (Err(error), REMEMBER_FAILURE),
        };
        last.insert(Attempt { result, good_until: Instant::now() + keep }).result.clone()
    }

    /// Drops `token`, unless another caller has replaced it already.
    pub async fn forget(&self, token: &str) {
        self.last.lock().await.take_if(|attempt| attempt.result.as_deref().is_ok_and(|held| held == token));
    }

    async fn request_token(&self) -> Result<(String, Duration), Error> {
        let settings = &self.settings;
        let url = settings.directory_url("oauth2/v2.0/token");
        let mut form = credential::proof(&self.http.env, settings, &url).await?;
        form.extend([
            ("grant_type", "client_credentials".to_owned()),
            ("client_id", settings.client_id.clone()),
            // Each national cloud is a resource of its own.
            ("scope", format!("{}/.default", settings.base_url.origin().ascii_serialization())),
        ]);
        let request = self.http.post(url).timeout(settings.timeout).form(&form);
        let response = self.http.send(request).await.map_err(|error| Error::unreachable("Entra", error))?;

        let status = response.status();
        let body = http::read_capped(response, REPLY_LIMIT).await.map_err(Error::unreadable)?;
        let reply: Reply = serde_json::from_slice(&body).unwrap_or_default();
        match reply.access_token {
            Some(token) if status.is_success() => Ok((token, lifetime(reply.expires_in))),
            _ => {
                let code = excerpt(reply.error.as_deref());
                let description = excerpt(reply.error_description.as_deref());
                let words = format!("sign-in failed with {} {code}: {description}", status.as_u16());
                Err(Error::new(ErrorKind::SignIn, words.trim_end_matches([' ', ':'])))
            }
        }
    }
}

/// `expires_in` is a number or a numeric string. Without it, a short life is the safe guess.
fn lifetime(expires_in: Option<Value>) -> Duration {
    let seconds = expires_in.and_then(|value| value.to_string().trim_matches('"').parse::<u64>().ok());
    Duration::from_secs(seconds.unwrap_or(600).min(86_400))
}
