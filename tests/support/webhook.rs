//! `podplacer serve` on files, with no cluster, and the API server's half of the conversation.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::{Certificate, Object, Scratch, Server, binary};

pub struct Webhook {
    server: Server,
    pub certificate: Certificate,
    /// `policy.yaml`, `tls.crt` and `tls.key`.
    pub files: Scratch,
}

impl Webhook {
    #[track_caller]
    pub fn serving(policy: impl AsRef<[u8]>) -> Self {
        Self::serving_with(policy, |_| {})
    }

    #[track_caller]
    pub fn serving_with(policy: impl AsRef<[u8]>, adjust: impl FnOnce(&mut Command)) -> Self {
        let (files, certificate) = Self::files(policy);
        let mut command = Self::command(&files);
        adjust(&mut command);
        let server = Server::start(&mut command);
        server.wait_until_ready();
        Self { server, certificate, files }
    }

    pub fn files(policy: impl AsRef<[u8]>) -> (Scratch, Certificate) {
        let (files, certificate) = (Scratch::new(), Certificate::for_names(&["localhost"]));
        certificate.write_to(&files);
        files.write("policy.yaml", policy);
        (files, certificate)
    }

    /// Configured by variables, which a test's own flags override.
    pub fn command(files: &Scratch) -> Command {
        let mut command = binary();
        command.arg("serve").current_dir(files.path()).envs([
            ("PODPLACER_POLICY", "policy.yaml"),
            ("PODPLACER_LISTEN", "127.0.0.1:0"),
            ("PODPLACER_ADMIN_LISTEN", "127.0.0.1:0"),
            ("PODPLACER_TLS_CERT", "tls.crt"),
            ("PODPLACER_TLS_KEY", "tls.key"),
            ("KUBECONFIG", "no-cluster"),
        ]);
        command
    }

    pub fn policy_file(&self) -> PathBuf {
        self.files.path().join("policy.yaml")
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::open(self.webhook, &self.certificate).expect("the handshake succeeds")
    }

    /// The `response` to a review.
    #[track_caller]
    pub fn ask(&self, path: &str, review: &Value) -> Value {
        let reply = self.connect().post(path, review.to_string().as_bytes());
        assert_eq!(reply.status, 200, "{}", reply.body);
        let answer: Value = serde_json::from_str(&reply.body).expect("the reply is JSON");
        for pointer in ["/apiVersion", "/kind"] {
            assert_eq!(answer.text(pointer), review.text(pointer));
        }
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].clone()
    }

    /// The object as the API server would go on with it.
    #[track_caller]
    pub fn admit(&self, object: &Value) -> Value {
        patched(object, &self.ask("/mutate", &review(object)))
    }
}

impl Deref for Webhook {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// The AdmissionReview of an object's creation.
pub fn review(object: &Value) -> Value {
    let group = object.text("/apiVersion").split_once('/').map_or("", |(group, _)| group);
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "5f0c1b9e-3d52-4c7a-9a55-0d2f6c1e8b44",
        "kind": {"group": group, "version": "v1", "kind": object["kind"]},
        "namespace": object.namespace(),
        "operation": "CREATE",
        "object": object,
        "oldObject": null,
    }})
}

#[track_caller]
pub fn patched(object: &Value, response: &Value) -> Value {
    assert_eq!(response["allowed"], true, "{response}");
    assert_eq!(response["patch"].is_string(), response["patchType"] == "JSONPatch");
    let mut object = object.clone();
    if let Some(patch) = response["patch"].as_str() {
        let patch = base64::prelude::BASE64_STANDARD.decode(patch).expect("the patch is base64");
        let patch: json_patch::Patch = serde_json::from_slice(&patch).expect("and a JSON patch");
        json_patch::patch(&mut object, &patch).expect("that applies");
    }
    object
}

/// One kept-alive HTTP/1.1 connection, which a test may also write nonsense to.
pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Connection {
    pub fn open(address: std::net::SocketAddr, trusted: &Certificate) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(trusted.pem.as_bytes())?)?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?;
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let mut tls = ClientConnection::new(Arc::new(config), "localhost".try_into()?)?;
        let mut tcp = TcpStream::connect(address)?;
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(Duration::from_secs(90)))?;
        tls.complete_io(&mut tcp)?;
        Ok(Self(BufReader::new(StreamOwned::new(tls, tcp))))
    }

    #[track_caller]
    pub fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).expect("the server reads on");
    }

    /// Sends a request's head, and leaves its body to the caller.
    #[track_caller]
    pub fn announce(&mut self, path: &str, length: usize) {
        let head =
            format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n");
        self.write(head.as_bytes());
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, body: &[u8]) -> Answer {
        self.announce(path, body.len());
        self.write(body);
        self.answer().expect("the server answers")
    }

    /// `None` if the server has hung up.
    pub fn answer(&mut self) -> Option<Answer> {
        let mut headers = String::new();
        while !headers.ends_with("\r\n\r\n") {
            self.0.read_line(&mut headers).ok().filter(|read| *read > 0)?;
        }
        headers.make_ascii_lowercase();
        let length = headers.lines().find_map(|line| line.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().ok()?];
        self.0.read_exact(&mut body).ok()?;
        let status = headers.split(' ').nth(1)?.parse().ok()?;
        Some(Answer { status, headers, body: String::from_utf8(body).ok()? })
    }
}
