//! Everything that talks to the API server.

mod certificates;
mod deployment;
mod last_good;
mod listing;
mod lookups;
mod mirror;
mod policies;
mod scan;
mod survey;
mod watch;
mod workloads;

use std::error::Error as _;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

pub use certificates::{CertificateStore, StoredSecret};
pub use lookups::{Lookups, patient_deadline};
pub use policies::PolicyMaps;

/// The client has no read timeout of its own.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What went wrong, in one line that needs no other.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    action: String,
    cause: String,
    /// The HTTP status, if the API server answered.
    code: Option<u16>,
}

impl Error {
    fn new(action: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { action: action.into(), cause: cause.into(), code: None }
    }

    fn unanswered(action: impl Into<String>) -> Self {
        Self::new(action, format!("no answer within {CALL_TIMEOUT:?}"))
    }

    fn from_kube(action: impl Into<String>, error: &kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self { code: Some(status.code), ..Self::new(action, &status.message) };
        }
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let cause = root.map_or_else(|| error.to_string(), ToString::to_string);
        match error {
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                Self::new(action, format!("the API server is unreachable: {cause}"))
            }
            _ => Self::new(action, cause),
        }
    }

    /// Someone else wrote the object first.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }
}

/// Makes one call, with a deadline. `action` completes "cannot …".
async fn call<T>(
    action: impl Into<String>,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    match tokio::time::timeout(CALL_TIMEOUT, Box::pin(request)).await {
        Ok(result) => result.map_err(|error| Error::from_kube(action, &error)),
        Err(_) => Err(Error::unanswered(action)),
    }
}

/// Which cluster to use. With neither, it is `KUBECONFIG`'s, `~/.kube/config`'s or the Pod's own.
#[derive(Clone, Default)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
}

impl Cluster {
    /// Reads the configuration. Nothing is sent yet.
    pub async fn connect(target: &Target) -> Result<Self, Error> {
        let unusable = |cause: String| Error::new("connect to a cluster", cause);
        let options = KubeConfigOptions { context: target.context.clone(), ..Default::default() };
        let from_file = match &target.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let config = match from_file {
            Ok(file) => Config::from_custom_kubeconfig(file, &options).await,
            Err(error) => Err(error),
        };
        // A kubeconfig that was asked for and is broken must not lead to some other cluster.
        let asked = target.kubeconfig.is_some()
            || target.context.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let mut config = config
            .or_else(|error| if asked { Err(error) } else { Config::incluster().or(Err(error)) })
            .map_err(|error| unusable(error.to_string()))?;
        // Each caller knows better how long it can wait.
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { client })
    }

    /// The kube context's, or the Pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
