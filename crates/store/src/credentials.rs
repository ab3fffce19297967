//! The AWS credential chain, run apart from the requests that need it.
//!
//! Left to itself, the AWS client runs the chain within a request's short timeout, so a slow `credential_process`
//! never finishes, and looks like a store that is down. Its chain also gives the cause of a broken profile only
//! once, and never reads the profile again. So a load runs in a task of its own, and a failed chain is replaced.

use std::{fmt, sync::Arc, time::Duration};

use aws_config::ConfigLoader;
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError, future},
};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use paceline_env::Env;
use paceline_text as text;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

/// How long a request waits for a load. It is under the request's own timeout, so that the error names the cause.
const REQUEST_WAITS: Duration = Duration::from_millis(2500);
/// Long enough for someone to answer a prompt of their `credential_process`.
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Requests share a failure for this long, so that each does not start a process of its own.
const FAILURE_KEPT: Duration = Duration::from_secs(2);

/// Why there are no credentials.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Unavailable {
    cause: String,
    /// How the AWS client is told. The kind decides whether it goes on with the credentials that it has.
    kind: fn(Unavailable) -> CredentialsError,
    at: Instant,
}

impl Unavailable {
    fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), kind: CredentialsError::provider_error, at: Instant::now() }
    }
}

impl From<CredentialsError> for Unavailable {
    fn from(error: CredentialsError) -> Self {
        // The outermost error says only that something went wrong.
        let mut cause =
            text::excerpt(&text::causes(std::error::Error::source(&error).unwrap_or(&error)), 500);
        // The chain's own advice, to turn on a Cargo feature, is of no use to an operator.
        if cause.contains("credentials-login") {
            cause = "`aws login` profiles are not supported; use `aws configure export-credentials`".into();
        }
        match error {
            CredentialsError::NonRecoverable(_) => {
                Self { kind: CredentialsError::non_recoverable, ..Self::new(cause) }
            }
            CredentialsError::SourceExpired(_) => {
                Self { kind: CredentialsError::source_expired, ..Self::new(cause) }
            }
            _ => Self::new(cause),
        }
    }
}

type Load = Shared<BoxFuture<'static, Result<Credentials, Unavailable>>>;

/// It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Chain(Arc<Inner>);

struct Inner {
    env: Env,
    configure: Box<dyn Fn() -> ConfigLoader + Send + Sync>,
    /// `None` after a failure.
    provider: Mutex<Option<SharedCredentialsProvider>>,
    /// The load that is running, or whose result no request has used yet.
    load: Mutex<Option<Load>>,
}

impl Chain {
    /// `configure` must be what `provider` was made with.
    pub fn new(
        env: Env,
        provider: Option<SharedCredentialsProvider>,
        configure: impl Fn() -> ConfigLoader + Send + Sync + 'static,
    ) -> Self {
        let configure = Box::new(configure);
        Self(Arc::new(Inner { env, configure, provider: Mutex::new(provider), load: Mutex::default() }))
    }

    /// Waits for as long as a load may take, and leaves its result for the next request.
    pub async fn ready(&self) -> Result<(), Unavailable> {
        self.load().await.map(drop)
    }

    fn load(&self) -> Load {
        let mut load = self.0.load.lock();
        load.take_if(|load| match load.peek() {
            None => false,
            Some(Ok(credentials)) => credentials.expiry().is_some_and(|end| end <= self.0.env.system_time()),
            Some(Err(error)) => error.at.elapsed() > FAILURE_KEPT,
        });
        let start = || {
            let load = self.0.clone().run().boxed().shared();
            self.0.env.spawn(load.clone());
            load
        };
        load.get_or_insert_with(start).clone()
    }

    async fn for_request(&self) -> Result<Credentials, Unavailable> {
        let slow = |_| Unavailable::new("their source has not answered yet");
        let credentials = timeout(REQUEST_WAITS, self.load()).await.map_err(slow)??;
        // The AWS client keeps them, and asks again only when it wants new ones.
        *self.0.load.lock() = None;
        Ok(credentials)
    }
}

impl Inner {
    async fn run(self: Arc<Self>) -> Result<Credentials, Unavailable> {
        let kept = self.provider.lock().take();
        let provider = match kept {
            Some(provider) => Some(provider),
            None => (self.configure)().load().await.credentials_provider(),
        };
        let provider = provider.ok_or_else(|| Unavailable::new("none are configured"))?;
        let silent = |_| Unavailable::new(format_args!("their source gave no answer in {LOAD_TIMEOUT:?}"));
        let credentials = timeout(LOAD_TIMEOUT, provider.provide_credentials()).await.map_err(silent)??;
        *self.provider.lock() = Some(provider);
        Ok(credentials)
    }
}

impl ProvideCredentials for Chain {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.for_request().await.map_err(|error| (error.kind)(error))
        })
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain").finish_non_exhaustive()
    }
}
