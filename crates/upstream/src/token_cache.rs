//! One access token or set of temporary keys, shared by all of a lane's jobs, whichever way it is obtained.

use std::time::Duration;

use paceline_config::Secret;
use paceline_messages::Reason;
use tokio::{sync::Mutex, time::Instant};

use crate::UpstreamError;

/// The jobs that queued behind a sign-in that failed share its error, and do not each repeat it.
const ERROR_KEPT: Duration = Duration::from_millis(900);

pub struct Token<T = Secret> {
    pub secret: T,
    pub lifetime: Duration,
}

pub struct TokenCache<E, T = Secret> {
    renew_early: Duration,
    /// The last result, and until when it stands. It is locked during a sign-in, so that callers share one.
    last: Mutex<Option<(Result<T, E>, Instant)>>,
}

impl<E: Clone, T: Clone + PartialEq> TokenCache<E, T> {
    /// A token is replaced `renew_early` before it expires, or halfway through its life if that is later.
    pub fn new(renew_early: Duration) -> Self {
        Self { renew_early, last: Mutex::default() }
    }

    /// The cached token, or else a new one from `sign_in`.
    pub async fn get<F: Future<Output = Result<Token<T>, E>>>(
        &self,
        sign_in: impl FnOnce() -> F,
    ) -> Result<T, E> {
        let mut last = self.last.lock().await;
        if let Some((result, _)) = last.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return result.clone();
        }
        let (result, kept_for) = match sign_in().await {
            Ok(Token { secret, lifetime }) => (Ok(secret), lifetime - self.renew_early.min(lifetime / 2)),
            Err(error) => (Err(error), ERROR_KEPT),
        };
        last.insert((result, Instant::now() + kept_for)).0.clone()
    }

    /// The upstream no longer takes `token`. It is dropped, unless another caller has replaced it already.
    pub async fn invalidate(&self, token: &T) {
        self.last.lock().await.take_if(|(result, _)| result.as_ref().is_ok_and(|cached| cached == token));
    }
}

/// A failure to get a token, as a job sees it. Any refusal is a denial, since the job itself is not at fault.
pub(crate) fn sign_in_error(what: &str, error: UpstreamError) -> UpstreamError {
    match error {
        UpstreamError::Denied(why) | UpstreamError::Rejected(why) => {
            UpstreamError::Denied(format!("{what}: {why}"))
        }
        UpstreamError::Transient(_, why) => {
            UpstreamError::Transient(Reason::UpstreamError, format!("{what}: {why}"))
        }
        throttled @ UpstreamError::Throttled(_) => throttled,
    }
}
