//! Everything that talks to the API server.

mod certificates;
mod classes;
mod client;
mod deployment;
mod error;
mod generated;
mod listing;
mod lookups;
mod mirror;
mod own_pod;
mod platform;
mod policies;
mod replicas;
mod scan;
mod stream;
mod survey;
mod templates;
mod watch;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use kube::Client;

pub use certificates::{CertificateStore, StoredSecret};
pub use client::retry::Deadline;
pub use error::Error;
pub use generated::{Generated, Grant, Stored};
pub use lookups::{Lookups, patient_deadline};
pub use policies::{FollowedMaps, PolicyMaps};
pub use replicas::Replicas;
pub use scan::Scope;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes one call, with a deadline for each attempt. `action` completes "cannot …".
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
    match Deadline::for_each_attempt(patience).limit(request).await {
        Some(result) => result.map_err(|error| Error::from_kube(action, &error)),
        None => Err(Error::unanswered(action, patience)),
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
    /// Reads the configuration, and logs in. Nothing is sent to the cluster yet.
    pub async fn connect(target: &Target) -> Result<Self, Error> {
        let client = Box::pin(client::connect(target)).await.map_err(Error::unusable_config)?;
        Ok(Self { client })
    }

    /// The kube context's, or the Pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
