//! `podplacer serve`: listening, readiness and shutdown.

mod active;
pub mod admission;
mod body;
mod drift;
mod fallback;
mod files;
mod latch;
mod listener;
mod mutate;
mod offload;
mod policy_files;
mod rejection;
mod rollout;
mod routes;
mod start;
mod tasks;
pub mod tls;
mod upkeep;
mod validate;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cluster::{self, Target};
use crate::engine::kubernetes::{DefaultTolerations, KnownSeconds, Selector};
use crate::engine::text::Text;
use crate::engine::yaml::Diagnostics;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;
use crate::server::latch::Latch;
use crate::server::tls::{Lifetimes, TlsError};
use active::ActivePolicy;
pub use drift::DriftCount;
pub use fallback::FallbackNames;
use listener::Listener;
use rejection::Rejection;
use start::{Started, start};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
const WEBHOOK_LISTENER: &str = "the webhook's listener";

pub struct Config {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    /// Time for kube-proxy and the API servers to learn that this replica is going.
    pub shutdown_delay: Duration,
    pub policy: PolicySource,
    pub certificate: CertificateSource,
    pub target: Target,
    pub namespace: Option<String>,
    /// The ClusterRole that lets it enforce reservations.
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

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    InvalidPolicy(#[from] Diagnostics),
    #[error(transparent)]
    Unreadable(#[from] files::Unreadable),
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

struct State {
    policy: Arc<ActivePolicy>,
    scope: validate::Scope,
    /// `None` without a cluster.
    platform: Option<rollout::Platform>,
    validation: Arc<tokio::sync::Mutex<()>>,
    default_tolerations: DefaultTolerations,
    bodies: body::Budget,
    metrics: Arc<Metrics>,
    ready: Latch,
    draining: Latch,
}

/// Serves until SIGTERM or SIGINT.
pub async fn run(config: Config, metrics: Arc<Metrics>) -> Result<(), ServeError> {
    // These come first, because PID 1 ignores a signal that it has no handler for.
    let mut terminate = signal(SignalKind::terminate()).map_err(ServeError::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(ServeError::Signals)?;
    let Config { listen, admin_listen, shutdown_delay, .. } = config;

    // Start-up can block for ever on a pipe, so it gets a thread that we need not wait for.
    let starting = background::run(|| Handle::current().block_on(start(config, metrics)));
    let Started { state, mut tasks, serving, trusted, replicas } = tokio::select! {
        started = starting => started?,
        _ = terminate.recv() => return Ok(()),
        _ = interrupt.recv() => return Ok(()),
    };
    let (listener, webhook) = bind("--listen", listen).await?;
    let (admin_listener, admin) = bind("--admin-listen", admin_listen).await?;
    tracing::info!(%webhook, %admin, version = env!("CARGO_PKG_VERSION"), "listening");
    let (stop, never) = (CancellationToken::new(), CancellationToken::new());
    let tls = Some(serving.server_config().into());
    let reviews = listener.serve(routes::webhook(Arc::clone(&state)), tls, stop.clone());
    tasks.spawn(WEBHOOK_LISTENER, reviews);
    let probes = admin_listener.serve(routes::admin(Arc::clone(&state)), None, never);
    tasks.spawn("the admin listener", probes);
    tasks.spawn("readiness", turn_ready(Arc::clone(&state), trusted));

    let delay = tokio::select! {
        _ = terminate.recv() => shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
        name = tasks.next_to_stop() => return Err(ServeError::TaskStopped(name)),
    };
    state.draining.set();
    tracing::info!("shutting down");
    let _ = tokio::time::timeout(delay, interrupt.recv()).await;
    stop.cancel();
    let drained = async { while tasks.next_to_stop().await != WEBHOOK_LISTENER {} };
    if tokio::time::timeout(DRAIN_TIMEOUT, drained).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
    if let Some(replicas) = replicas {
        let _ = tokio::time::timeout(LEAVE_TIMEOUT, replicas.leave()).await;
    }
    Ok(())
}

async fn bind(
    flag: &'static str,
    address: SocketAddr,
) -> Result<(Listener, SocketAddr), ServeError> {
    Listener::bind(address).await.map_err(|cause| ServeError::Listen { flag, address, cause })
}

/// A replica then stays ready while it has a policy, even if a watch breaks. Otherwise one fault could
/// make every replica unready at once, and `required` namespaces could start no Pod.
async fn turn_ready(state: Arc<State>, trusted: Latch) {
    trusted.wait().await;
    state.policy.synced().await;
    state.ready.set();
    tracing::info!("ready");
    // A task that returns ends the process.
    std::future::pending::<()>().await;
}
