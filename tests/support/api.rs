//! JSON over HTTPS on kept-alive connections: a call takes milliseconds, where kubectl takes a
//! tenth of a second to start.

use std::{net::SocketAddr, time::Duration};

use http_body_util::BodyExt;
use hyper::{Request, header};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::{Object, RUNTIME};

const JSON: &str = "application/json";
const DEADLINE: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// A body that is not JSON is a JSON string.
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    #[track_caller]
    pub fn accepted(self) -> Value {
        assert!(self.is_success(), "refused ({}): {}", self.status, self.body);
        self.body
    }

    /// The reason that the API server gave.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!(!self.is_success(), "accepted: {}", self.body);
        self.body.text("/message").into()
    }
}

/// A client of the API server, or of podplacer itself. It never retries.
#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    /// Trusts `ca_pem` for `server_name`, wherever `address` points.
    pub fn new(address: SocketAddr, server_name: &str, ca_pem: &str, token: Option<&str>) -> Self {
        let roots = CertificateDer::pem_slice_iter(ca_pem.as_bytes())
            .map(|root| root.expect("a PEM certificate").to_vec());
        let mut config = kube::Config::new(format!("https://{address}").parse().expect("a URL"));
        config.root_cert = Some(roots.collect());
        config.tls_server_name = Some(server_name.into());
        config.auth_info.token = token.map(Into::into);
        config.default_retry = false;
        let _runtime = RUNTIME.enter();
        Self(config.try_into().expect("a valid client configuration"))
    }

    /// The error is a failure to get any answer.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> anyhow::Result<Reply> {
        let request = (Request::builder().method(method).uri(path))
            .header(header::CONTENT_TYPE, content_type)
            .body(body.into())?;
        let exchange = async {
            let (head, body) = self.0.send(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok(Reply {
                status: head.status.as_u16(),
                body: serde_json::from_slice(&body)
                    .unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
                warnings: (head.headers.get_all(header::WARNING).iter())
                    .map(|warning| String::from_utf8_lossy(warning.as_bytes()).into())
                    .collect(),
            })
        };
        RUNTIME.block_on(async { tokio::time::timeout(DEADLINE, exchange).await? })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Reply {
        let body = match body {
            Value::Null => Vec::new(),
            body => body.to_string().into_bytes(),
        };
        match self.try_send(method, path, content_type, body) {
            Ok(reply) => reply,
            Err(error) => panic!("no answer to {method} {path}: {error:#}"),
        }
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, JSON, body)
    }

    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        let reply = self.send("GET", path, JSON, &Value::Null);
        if reply.status == 404 {
            return None;
        }
        Some(reply.accepted())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, JSON, &Value::Null).accepted()
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).items("/items").to_vec()
    }

    #[track_caller]
    pub fn try_create(&self, object: &Value) -> Reply {
        self.post(&object.collection(), object)
    }

    /// Returns the object as stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).accepted()
    }

    /// Goes through admission, and stores nothing.
    #[track_caller]
    pub fn dry_run(&self, object: &Value) -> Reply {
        self.post(&format!("{}?dryRun=All", object.collection()), object)
    }

    /// Creates or updates, by server-side apply.
    #[track_caller]
    pub fn try_apply(&self, object: &Value) -> Reply {
        let path = format!("{}?fieldManager=tests&force=true", object.path());
        self.send("PATCH", &path, "application/apply-patch+yaml", object)
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).accepted()
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn try_patch(&self, path: &str, changes: &Value) -> Reply {
        self.send("PATCH", path, "application/merge-patch+json", changes)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, changes: &Value) -> Value {
        self.try_patch(path, changes).accepted()
    }

    /// Deletes at once: no kubelet is there to confirm that a Pod has stopped.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.send("DELETE", path, JSON, &options).accepted();
    }
}
