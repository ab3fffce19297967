//! The AWS client's connections. They follow the proxy variables, except to this machine, which a proxy cannot reach.

use std::{collections::HashMap, time::Duration};

use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{
    http::{
        HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
        http_client_fn,
    },
    orchestrator::HttpRequest,
    runtime_components::RuntimeComponents,
};
use parking_lot::Mutex;

pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);

/// A client with one pair of connection pools for each set of timeouts.
pub(crate) fn client() -> SharedHttpClient {
    let pools = Mutex::new(HashMap::new());
    http_client_fn(move |settings, components| {
        let timeouts = (settings.connect_timeout(), settings.read_timeout());
        let connect = || SharedHttpConnector::new(Pools::new(settings, components));
        pools.lock().entry(timeouts).or_insert_with(connect).clone()
    })
}

#[derive(Debug)]
struct Pools {
    direct: Connector,
    proxied: Connector,
}

impl Pools {
    fn new(settings: &HttpConnectorSettings, components: &RuntimeComponents) -> Self {
        let connector = |proxy| {
            let mut builder = Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
            builder.set_sleep_impl(components.sleep_impl());
            builder.connector_settings(settings.clone()).proxy_config(proxy).build()
        };
        Self { direct: connector(ProxyConfig::disabled()), proxied: connector(ProxyConfig::from_env()) }
    }
}

impl HttpConnector for Pools {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let pool = if url::Url::parse(request.uri()).is_ok_and(|url| paceline_http::is_loopback(&url)) {
            &self.direct
        } else {
            &self.proxied
        };
        pool.call(request)
    }
}
