//! A small web server, to play an OIDC issuer, or to stand in front of the API server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::support::Certificate;

pub struct Call {
    /// The path, with its query.
    pub path: String,
    pub headers: String,
    pub body: String,
}

/// A whole HTTP response. `headers` each end in CRLF.
pub fn answer(status: u16, headers: &str, body: &Value) -> String {
    let body = body.as_str().map_or_else(|| body.to_string(), Into::into);
    let length = body.len();
    format!(
        "HTTP/1.1 {status} -\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

/// Starts a server that answers each call with what `respond` returns, and then hangs up.
pub fn serve(
    tls: Option<&Certificate>,
    respond: impl Fn(&Call) -> String + Send + Sync + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("it is bound");
    let (tls, respond) = (tls.map(server_config), Arc::new(respond));
    thread::spawn(move || {
        for tcp in listener.incoming().flatten() {
            let (tls, respond) = (tls.clone(), Arc::clone(&respond));
            thread::spawn(move || match tls.map(ServerConnection::new) {
                Some(tls) => exchange(StreamOwned::new(tls.expect("a session"), tcp), &*respond),
                None => exchange(tcp, &*respond),
            });
        }
    });
    address
}

fn server_config(pair: &Certificate) -> Arc<ServerConfig> {
    let chain = vec![CertificateDer::from_pem_slice(pair.pem.as_bytes()).expect("it is PEM")];
    let key = PrivateKeyDer::from_pem_slice(pair.key_pem.as_bytes()).expect("it is PEM");
    let config = ServerConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().expect("it supports them");
    let config = config.with_no_client_auth().with_single_cert(chain, key);
    config.expect("they are a pair").into()
}

fn exchange(stream: impl Read + Write, respond: &impl Fn(&Call) -> String) -> io::Result<()> {
    let (mut stream, mut headers) = (BufReader::new(stream), String::new());
    while !headers.ends_with("\r\n\r\n") && stream.read_line(&mut headers)? > 0 {}
    let lower_case = headers.to_lowercase();
    let length =
        lower_case.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = io::read_to_string(stream.by_ref().take(length.unwrap_or(0)))?;
    let path = headers.split(' ').nth(1).ok_or(io::ErrorKind::UnexpectedEof)?.into();
    stream.get_mut().write_all(respond(&Call { path, headers, body }).as_bytes())?;
    stream.get_mut().flush()
}
