//! Everything that talks to the API server.

mod client;
mod dry_run;
mod error;
mod evict;
mod generated;
mod installation;
mod lookups;
mod policies;
mod read;
mod scan;
mod watch;

use std::path::PathBuf;
use std::time::Duration;

use kube::Client;

pub use client::retry::Deadline;
pub use error::Error;
pub use generated::{Generated, Grant, StoredObjects};
pub use installation::{
    CertificateStore, DEFAULT_POLICY_SELECTOR, Installation, Replicas, StoredSecret,
};
pub use lookups::{Lookups, patient_deadline};
pub use policies::{FollowedMaps, PolicyMaps};
pub use scan::ScanScope;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes one call to the API server, with a deadline for each attempt. If the call fails, the error
/// reads "cannot `action`".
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

/// Which cluster to use. If neither field is set, the cluster comes from `KUBECONFIG`, from
/// `~/.kube/config`, or from the Pod that podplacer runs in.
#[derive(Clone, Default)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// A connection to one cluster. The modules here add its methods, each for its own job.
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

    /// The namespace of the kube context, or of the Pod that podplacer runs in.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
