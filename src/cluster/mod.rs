//! Everything that talks to the API server.

mod certificates;
mod classes;
mod deployment;
mod error;
mod event;
mod generated;
mod history;
mod last_good;
mod listing;
mod lookups;
mod mirror;
mod policies;
mod scan;
mod stream;
mod survey;
mod watch;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

pub use certificates::{CertificateStore, StoredSecret};
pub use error::Error;
pub use generated::Generated;
pub use lookups::{Lookups, patient_deadline};
pub use policies::PolicyMaps;
pub use scan::Scope;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that is silent for this long is closed, in the pool too. Otherwise each dead one
/// there would cost a call its whole timeout. kube hides this closing from a watch, so a watch's own
/// limit comes first.
const CONNECTION_TIMEOUT: Duration = stream::LONGEST_SILENCE.saturating_add(Duration::from_secs(1));

/// Makes one call, with a deadline. `action` completes "cannot …".
async fn call<T>(
    action: impl Into<String>,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    call_within(CALL_TIMEOUT, action, request).await
}

async fn call_within<T>(
    patience: Duration,
    action: impl Into<String>,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    match tokio::time::timeout(patience, Box::pin(request)).await {
        Ok(result) => result.map_err(|error| Error::from_kube(action, &error)),
        Err(_) => Err(Error::unanswered(action, patience)),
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
            .map_err(Error::unusable_config)?;
        // Each caller knows better how long it can wait.
        config.default_retry = false;
        config.read_timeout = Some(CONNECTION_TIMEOUT);
        config.reset_reader_on_write = true;
        let client = Client::try_from(config).map_err(Error::unusable_config)?;
        Ok(Self { client })
    }

    /// The kube context's, or the Pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
