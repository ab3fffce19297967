//! The usual proxy variables, except that loopback is always reached directly.

use reqwest::{ClientBuilder, NoProxy, Proxy};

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
