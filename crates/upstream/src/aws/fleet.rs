//! The fleet's own AWS credentials. They sign requests to STS, and nothing else here.

use std::{sync::LazyLock, time::Duration};

use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::ProvideCredentials;
use paceline_config::Secret;
use paceline_env::Env;
use paceline_messages::Reason;
use paceline_text as text;
use tokio::time::timeout;

use super::Keys;
use crate::{Token, TokenCache, UpstreamError};

const LOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// Keys with no expiry are read again after this long, in case they have been rotated.
const LONGEST_KEPT: Duration = Duration::from_mins(15);

/// One for the process, so that a thousand roles do not each run the credential chain.
static KEYS: LazyLock<TokenCache<UpstreamError, Keys>> =
    LazyLock::new(|| TokenCache::new(Duration::from_secs(60)));

pub(super) async fn keys(env: &Env, region: &str) -> Result<Keys, UpstreamError> {
    KEYS.get(|| load(env, region)).await
}

pub(super) async fn invalidate(keys: &Keys) {
    KEYS.invalidate(keys).await;
}

async fn load(env: &Env, region: &str) -> Result<Token<Keys>, UpstreamError> {
    let loader = aws_config::defaults(BehaviorVersion::v2026_12_14()).region(Region::new(region.to_owned()));
    // Boxed, or its size would be added to the future of every job.
    let chain = Box::pin(async move {
        let provider = loader.load().await.credentials_provider().ok_or("none are configured".to_owned())?;
        provider.provide_credentials().await.map_err(|error| text::excerpt(&text::causes(&error), 500))
    });
    let found = timeout(LOAD_TIMEOUT, chain)
        .await
        .unwrap_or_else(|_| Err(format!("their source gave no answer in {LOAD_TIMEOUT:?}")))
        .map_err(|why| {
            let why = format!("the fleet has no AWS credentials to assume the role with: {why}");
            UpstreamError::Transient(Reason::UpstreamError, why)
        })?;
    let left = found.expiry().map(|end| end.duration_since(env.system_time()).unwrap_or_default());
    let keys = Keys {
        access_key_id: Secret::new(found.access_key_id()),
        secret_access_key: Secret::new(found.secret_access_key()),
        session_token: found.session_token().map(Secret::new),
    };
    Ok(Token { secret: keys, lifetime: left.unwrap_or(LONGEST_KEPT).min(LONGEST_KEPT) })
}
