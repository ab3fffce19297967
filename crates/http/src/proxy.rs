//! The usual proxy variables, except that loopback is always reached directly.

use std::net::IpAddr;

use reqwest::{ClientBuilder, NoProxy, Proxy};
use url::{Host, Url};

/// To a proxy, these would mean its own machine. A name covers its subdomains.
const LOOPBACK: &str = "localhost,localhost.,127.0.0.0/8,::1,::ffff:127.0.0.0/104,0.0.0.0";

/// reqwest reads the same variables by itself, but then takes no further exceptions.
pub(super) fn from_environment(builder: ClientBuilder) -> ClientBuilder {
    let direct = NoProxy::from_string(&format!("{LOOPBACK},{}", variable("NO_PROXY").unwrap_or_default()));
    let proxies = [
        ("HTTP_PROXY", Proxy::http as fn(String) -> reqwest::Result<Proxy>),
        ("HTTPS_PROXY", Proxy::https),
        ("ALL_PROXY", Proxy::all),
    ];
    // The first proxy that covers a URL is used.
    proxies.into_iter().fold(builder.no_proxy(), |builder, (name, proxy)| match variable(name).map(proxy) {
        Some(Ok(proxy)) => builder.proxy(proxy.no_proxy(direct.clone())),
        Some(Err(_)) => {
            tracing::warn!("{name} is ignored, as it is not a URL");
            builder
        }
        None => builder,
    })
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).or_else(|_| std::env::var(name.to_lowercase()));
    value.ok().filter(|value| !value.is_empty())
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.into()),
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback_and_nothing_else_is() {
        let is_local = |host: &&str| is_loopback(&format!("http://{host}:8000/").parse().unwrap());
        let ours =
            ["127.0.0.1", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LocalHost.", "a.localhost"];
        assert!(ours.iter().all(is_local));
        assert!(
            !["192.0.2.1", "localhost.example", "127.0.0.1.example", "notlocalhost"].iter().any(is_local)
        );
    }
}
