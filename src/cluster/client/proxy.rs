//! Chooses the proxy for a server, by kubectl's rules.
//!
//! kube sends even `localhost` to the proxy
//! (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/file_loader.rs#L160-L175>),
//! and its `NO_PROXY=corp.example` does not exempt the hosts in that domain
//! (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/no_proxy.rs#L172-L177>).

use std::env;
use std::net::IpAddr;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;

use super::ClientError;

/// The proxy that the environment variables give for `server`, if any.
pub fn from_environment(server: &Uri) -> Result<Option<Uri>, ClientError> {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_lowercase()].into_iter();
        spellings.filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty())
    };
    let name = if is_plain(server) { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let exemptions = variable("NO_PROXY").unwrap_or_default();
    let url = variable(name).filter(|_| !is_exempt(server, &exemptions));
    url.map(|url| parse(&url, name)).transpose()
}

/// Parses a proxy's URL. An error names `origin`, because the URL may hold a password. kube's error
/// would carry the URL: <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/builder.rs#L299>.
pub fn parse(url: &str, origin: &'static str) -> Result<Uri, ClientError> {
    let url = if url.contains("://") { url.parse() } else { format!("http://{url}").parse() };
    let is_known =
        |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    url.ok().filter(is_known).ok_or(ClientError::ProxyUrl(origin))
}

/// Names the proxy in `error`, if the error is a failure to connect through one. That failure would
/// otherwise read as the API server's own.
pub fn blame(config: &Config, error: kube::Error) -> kube::Error {
    let is_connect = |cause: &tower::BoxError| {
        cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
    };
    match (config.proxy_url.as_ref().and_then(Uri::authority), &error) {
        (Some(proxy), kube::Error::Service(cause)) if is_connect(cause) => {
            let without_password = proxy.as_str().rsplit('@').next().unwrap_or_default();
            ClientError::Proxy { proxy: without_password.into(), cause: error }.into()
        }
        _ => error,
    }
}

fn is_plain(server: &Uri) -> bool {
    server.scheme_str() == Some("http")
}

/// Whether `server` is reached directly. `exemptions` is the value of `NO_PROXY`.
fn is_exempt(server: &Uri, exemptions: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = server.port_u16().unwrap_or(if is_plain(server) { 80 } else { 443 });
    let port = format!(":{port}");
    // hyper-util's matcher knows domains, addresses and ranges, but not ports or `*.`.
    let entries = exemptions.split(',').map(|entry| {
        let entry = entry.trim();
        entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches("*.").trim_matches(['[', ']'])
    });
    let entries: Vec<_> = entries.collect();
    let matcher = Matcher::builder().all("proxy").no(entries.join(",")).build();
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || entries.contains(&"*")
        || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, exemptions, expected) in [
            ("https://api.corp.example", "", false),
            ("https://api.corp.example", "corp.example", true),
            ("https://api.corp.example", "other.example, .CORP.example,", true),
            ("https://api.corp.example", "*.corp.example", true),
            ("https://api.corp.example", "rp.example,<local>,", false),
            ("https://api.corp.example", "corp.example:443", true),
            ("https://api.corp.example:6443", "corp.example:443", false),
            ("https://192.0.2.1:6443", "192.0.2.0/24", true),
            ("https://192.0.2.1:6443", "192.0.2.1:6443", true),
            ("https://192.0.2.1:6443", "192.0.2.2", false),
            ("https://192.0.2.1:6443", "*", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://localhost:6443", "", true),
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
        ] {
            let is = is_exempt(&server.parse().unwrap(), exemptions);
            assert_eq!(is, expected, "{server} under {exemptions:?}");
        }
    }
}
