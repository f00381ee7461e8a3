//! The settings that `podplacer serve` runs with.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::jobs::{DriftCount, FallbackNames};
use super::tls::Lifetimes;
use crate::cluster::Target;
use crate::engine::kubernetes::{KnownSeconds, Selector};

/// The settings of `podplacer serve`.
pub struct Config {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    /// How long to keep serving after SIGTERM, so that kube-proxy and the API servers learn that
    /// this replica is going.
    pub shutdown_delay: Duration,
    pub policy: PolicySource,
    pub certificate: CertificateSource,
    pub target: Target,
    pub namespace: Option<String>,
    /// The name of the ClusterRole that lets podplacer enforce reservations.
    pub reservations: Option<String>,
    /// What the names of the installation's Leases start with.
    pub lease: Option<String>,
    /// The Pod that this replica runs in.
    pub pod: Option<String>,
    pub fallback: Option<FallbackNames>,
    pub drift: Option<DriftCount>,
    pub default_tolerations: KnownSeconds,
}

pub enum PolicySource {
    Files(Vec<PathBuf>),
    ConfigMaps(Selector),
}

pub enum CertificateSource {
    Files { certificate: PathBuf, key: PathBuf },
    Issued { secret: String, service: String, registration: String, lifetimes: Lifetimes },
}
