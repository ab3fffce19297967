//! The AWS client's connections. They follow the proxy variables, except to this machine, which a proxy cannot reach.

use std::{collections::HashMap, net::IpAddr};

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
        let pool = if is_loopback(request.uri()) { &self.direct } else { &self.proxied };
        pool.call(request)
    }
}

fn is_loopback(uri: &str) -> bool {
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    url::Url::parse(uri).is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(address)) => is_local(address.into()),
        Some(url::Host::Ipv6(address)) => is_local(address.into()),
        Some(url::Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback_and_nothing_else_is() {
        let is_local = |host: &&str| is_loopback(&format!("http://{host}:8000/"));
        let ours =
            ["127.0.0.1", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LocalHost.", "a.localhost"];
        assert!(ours.iter().all(is_local));
        assert!(
            !["192.0.2.1", "localhost.example", "127.0.0.1.example", "notlocalhost"].iter().any(is_local)
        );
    }
}
