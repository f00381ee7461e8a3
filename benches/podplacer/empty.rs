//! The yardstick: a server on podplacer's stack that reads the body and answers `{}`.

use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use serde_json::json;
use tokio::io::BufReader;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::Server;

/// Makes this program be that server, in a process of its own as podplacer is.
pub const ARGUMENT: &str = "be-the-empty-server";

pub fn start() -> Server {
    Server::start(Command::new(std::env::current_exe().expect("a path")).arg(ARGUMENT))
}

pub fn serve() {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime starts");
    runtime.block_on(accept()).expect("the empty server runs");
}

async fn accept() -> anyhow::Result<()> {
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![pair.cert.der().clone()], pair.signing_key.into())?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let router = Router::new().route("/mutate", post(async |_: Bytes| "{}")).with_state(());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    eprintln!("{}", json!({"message": "listening", "webhook": address, "admin": address}));
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        // As podplacer does, to save system calls.
        let stream = BufReader::with_capacity(16 << 10, stream);
        let (handshake, service) = (tls.accept(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let stream = TokioIo::new(handshake.await?);
            anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
        });
    }
}
