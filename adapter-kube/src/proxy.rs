//! The proxy in front of an API server, chosen as kubectl chooses it.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

pub(crate) struct Proxy(pub Intercept);

impl Proxy {
    /// Parses a proxy URL. The error omits the URL, because it may hold a password.
    pub fn at(url: &str) -> Result<Self, String> {
        // The matcher is only used as a parser here, so any target will do.
        let parsed = Matcher::builder().all(url).build().intercept(&Uri::from_static("https://a"));
        let is_known = |proxy: &Intercept| {
            matches!(proxy.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h"))
        };
        let problem = "the proxy must be an http://, https:// or socks5:// URL";
        Ok(Self(parsed.filter(is_known).ok_or(problem)?))
    }

    pub fn from_environment(server: &Uri) -> Result<Option<Self>, String> {
        let variable = |name: &str| {
            let values = [name, &name.to_lowercase()].map(std::env::var);
            values.into_iter().flatten().find(|value| !value.is_empty())
        };
        let is_plain = server.scheme_str() == Some("http");
        match variable(if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" }) {
            Some(url) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => {
                Self::at(&url).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// The host as a certificate names it: an IPv6 address has no brackets.
pub(crate) fn bare_host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Whether the server is reached without the proxy. This follows Go's rules for `NO_PROXY`, which
/// add loopback addresses, ports and `*` to what hyper's matcher supports.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = bare_host(server);
    let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let entries = Vec::from_iter(no_proxy.split(',').map(|entry| {
        let entry = entry.trim();
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        entry.strip_prefix("*.").unwrap_or(entry)
    }));
    let matcher = Matcher::builder().all("http://a").no(entries.join(",")).build();
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || entries.contains(&"*")
        || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_the_forms_that_kubectl_takes() {
        for (server, no_proxy, expected) in [
            ("https://api.example.test", "", false),
            ("https://localhost:6443", "", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://api.example.test", "a, example.test,", true),
            ("https://api.example.test", ".example.test", true),
            ("https://api.example.test", "*.example.test", true),
            ("https://api.example.test", "ample.test", false),
            ("https://api.example.test", "api.example.test:443", true),
            ("https://api.example.test:6443", "api.example.test:443", false),
            ("https://192.0.2.1:6443", "192.0.2.0/24", true),
            ("https://192.0.2.1:6443", "192.0.2.1:6443", true),
            ("https://192.0.2.1", "192.0.2.2", false),
            ("https://192.0.2.1", "*", true),
            ("https://[2001:db8::1]", "2001:db8::/32", true),
            ("https://[2001:db8::1]", "[2001:db8::1]:443", true),
        ] {
            let server = Uri::from_static(server);
            assert_eq!(is_exempt(&server, no_proxy), expected, "{server} under {no_proxy}");
        }
    }
}
