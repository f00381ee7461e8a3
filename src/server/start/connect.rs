//! Finds the cluster that a replica works with, and learns its default tolerations.

use crate::cluster::{Cluster, Target};
use crate::engine::kubernetes::DefaultTolerations;
use crate::server::config::{CertificateSource, Config, PolicySource};
use crate::server::error::ServeError;

/// Connects to the cluster. `None` if no setting needs one.
pub async fn connect(config: &Config) -> Result<Option<Cluster>, ServeError> {
    let purpose = match config {
        Config { policy: PolicySource::ConfigMaps(_), .. } => {
            "without --policy, the policy comes from ConfigMaps"
        }
        Config { certificate: CertificateSource::Issued { .. }, .. } => "--tls-secret",
        Config { reservations: Some(_), .. } => "--reservations",
        Config { lease: Some(_), .. } => "--lease",
        Config { pod: Some(_), .. } => "--pod",
        Config { fallback: Some(_), .. } => "--fallback",
        Config { drift: Some(_), .. } => "--drift-interval",
        Config { target: Target { kubeconfig: Some(_), .. }, .. } => "--kubeconfig",
        Config { target: Target { context: Some(_), .. }, .. } => "--context",
        _ => return Ok(None),
    };
    Cluster::connect(&config.target)
        .await
        .map(Some)
        .map_err(|cause| ServeError::NoCluster { purpose, cause })
}

/// The cluster that the environment names, if any. Policy files need no cluster, but one that is at
/// hand is still asked about classes.
pub async fn cluster_at_hand() -> Option<Cluster> {
    let names = ["KUBECONFIG", "KUBERNETES_SERVICE_HOST"];
    names.into_iter().filter_map(std::env::var_os).find(|value| !value.is_empty())?;
    Cluster::connect(&Target::default()).await.ok()
}

/// Learns the cluster's default tolerations from the replica's own `pod`. This waits while the API
/// server is unreachable, since a replica that guessed would disagree with the others for as long
/// as it ran.
pub async fn default_tolerations_of(
    cluster: &Cluster,
    namespace: &str,
    pod: &str,
) -> DefaultTolerations {
    loop {
        match cluster.default_tolerations_of(namespace, pod).await {
            Ok(learnt) => return learnt,
            Err(error) if error.is_forbidden() || error.is_not_found() => {
                tracing::warn!(%error, "assuming default tolerations of 300 s");
                return DefaultTolerations::default();
            }
            Err(error) => tracing::warn!(%error, "retrying"),
        }
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    }
}
