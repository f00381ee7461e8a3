//! Why there is no client, or no credential for it. No message quotes a token, a key or a password.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use hyper::StatusCode;
use kube::config::KubeconfigError;
use serde_saphyr::UserMessageFormatter;

use super::kuberc;
use super::token_store::StoreError;

/// Why the cluster client cannot be set up, or cannot log in. Each message includes its cause,
/// because [`crate::cluster::Error`] keeps only one line of text.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("there is no kubeconfig at {0}")]
    NoKubeconfig(String),
    #[error("the kubeconfig {} is malformed: {}", .0.display(), .1.without_snippet().render_with_formatter(&UserMessageFormatter))]
    Malformed(PathBuf, Box<serde_saphyr::Error>),
    #[error("the kubeconfig has no current context: choose one with --context")]
    NoCurrentContext,
    #[error("the kubeconfig has no {kind} {name:?}")]
    NoEntry { kind: &'static str, name: String },
    #[error("the kubeconfig's certificate authority is not PEM: {0}")]
    Authority(rustls::pki_types::pem::Error),
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error("{0} is not the URL of an http, https or socks5 proxy")]
    ProxyUrl(&'static str),
    #[error("no connection through the proxy {proxy}: {}", root_cause(.cause))]
    Proxy { proxy: String, cause: kube::Error },
    #[error("cannot read the token file {}: {}", .0.display(), .1)]
    TokenFile(PathBuf, io::Error),
    #[error("the credential plugin `{command}` {cause}")]
    Plugin { command: String, cause: PluginError },
    #[error("the kubeconfig's auth-provider {0:?} is not supported: use a credential plugin")]
    Provider(String),
    #[error("cannot refresh the OIDC token: {0}")]
    Oidc(#[from] Box<OidcError>),
    #[error("still logging in: the credential plugin or the OIDC issuer has not answered yet")]
    StillLoggingIn,
    #[error("the login was cut short: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error(transparent)]
    Setup(kube::Error),
}

/// Why a plugin gave no credential. Each message completes "the credential plugin …".
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("is not installed{}", .hint.as_ref().map(|hint| format!(". {hint}")).unwrap_or_default())]
    Missing { hint: Option<String> },
    #[error(transparent)]
    Forbidden(#[from] kuberc::Forbidden),
    #[error("cannot be run: {0}")]
    Start(io::Error),
    #[error("needs a terminal on standard input, since its interactiveMode is Always")]
    NoTerminal,
    #[error("failed with {0}")]
    Failed(ExitStatus),
    /// The plugin's output is unusable. The parser's message is left out, as it could quote a token.
    #[error("printed no ExecCredential with a token or a certificate")]
    NoCredential,
}

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    #[error("the kubeconfig has no {0}: log in again")]
    Missing(&'static str),
    #[error("a malformed address or setting: {0}")]
    Request(#[from] hyper::http::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("the issuer is unreachable: {}", root_cause(.0))]
    Unreachable(#[from] kube::Error),
    #[error("the issuer answered {status} {code}: log in again")]
    Refused { status: StatusCode, code: String },
    #[error("the issuer's answer has no valid {0}")]
    Incomplete(&'static str),
    #[error("the kubeconfig {} {}", .0.display(), .1)]
    Store(PathBuf, StoreError),
}

impl From<ClientError> for kube::Error {
    fn from(error: ClientError) -> Self {
        Self::Service(error.into())
    }
}

/// The innermost cause of a failed call. The outer causes only name parts of the HTTP client.
pub fn root_cause(error: &kube::Error) -> String {
    let cause = anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default();
    // rustls reports a CA's certificate on a server only by the name of webpki's error.
    if cause.contains("CaUsedAsEndEntity") {
        return "its certificate is marked as an authority (CA:TRUE): give it one with CA:FALSE"
            .into();
    }
    cause
}
