//! The HTTP client that all of keepon starts from.

use std::net::IpAddr;

use reqwest::{ClientBuilder, Url, redirect};

/// A client for `url`, with the environment's proxies unless `url` is on this machine.
///
/// It follows no redirects, which could carry a key to another host. For `http://` it skips reading the root
/// certificates, which costs more than the rest of start-up, so an `https://` URL needs a client of its own.
pub fn client_builder(url: &str) -> ClientBuilder {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let url = Url::parse(url).ok();
    let local = url.as_ref().and_then(Url::host_str).is_some_and(is_loopback);
    let plain = url.is_some_and(|url| url.scheme() == "http") && (local || !proxy_needs_tls());
    let builder = reqwest::Client::builder()
        .user_agent(concat!("keepon/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .tcp_nodelay(true);
    let builder = if local { builder.no_proxy() } else { builder };
    if plain { builder.tls_certs_only([]) } else { builder }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn proxy_needs_tls() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}
