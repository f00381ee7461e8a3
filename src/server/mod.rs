//! `podplacer serve`: listening, readiness and shutdown.

pub mod admission;
mod config;
mod error;
mod http;
mod jobs;
mod review;
mod rollout;
mod sources;
mod start;
mod support;
pub mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::runtime::background;
use crate::runtime::metrics::Metrics;
pub use config::{CertificateSource, Config, PolicySource};
pub use error::ServeError;
use http::listener::Listener;
use http::routes;
pub use jobs::{DriftCount, FallbackNames};
use review::State;
use start::{Started, start};
use support::latch::Latch;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
const WEBHOOK_LISTENER: &str = "the webhook's listener";

/// Serves until SIGTERM or SIGINT.
pub async fn run(config: Config, metrics: Arc<Metrics>) -> Result<(), ServeError> {
    // The signal handlers come first, because PID 1 ignores a signal that it has no handler for.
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

/// Marks the replica as ready once its certificate is trusted and its policy's caches are filled.
/// The replica then stays ready while it has a policy, even if a watch breaks. Otherwise one fault
/// could make every replica unready at once, and `required` namespaces could start no Pod.
async fn turn_ready(state: Arc<State>, trusted: Latch) {
    trusted.wait().await;
    state.policy.synced().await;
    state.ready.set();
    tracing::info!("ready");
    // A task that returns ends the process.
    std::future::pending::<()>().await;
}
