//! Why `podplacer serve` cannot start, or has stopped.

use std::net::SocketAddr;

use super::support::files::Unreadable;
use super::tls::TlsError;
use crate::cluster;
use crate::engine::text::Text;
use crate::engine::yaml::Diagnostics;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    InvalidPolicy(#[from] Diagnostics),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("rule `{rule}` uses `{field}`, which needs a cluster")]
    NeedsCluster {
        rule: Text,
        field: &'static str,
        #[source]
        cause: cluster::Error,
    },
    #[error("{purpose}")]
    NoCluster {
        purpose: &'static str,
        #[source]
        cause: cluster::Error,
    },
    #[error("--tls-cert and --tls-key")]
    Certificate(#[source] TlsError),
    #[error("{flag}: cannot listen on {address}")]
    Listen {
        flag: &'static str,
        address: SocketAddr,
        #[source]
        cause: std::io::Error,
    },
    #[error("cannot handle signals")]
    Signals(#[source] std::io::Error),
    #[error("a task that podplacer depends on has stopped, which is a bug: {0}")]
    TaskStopped(&'static str),
}
