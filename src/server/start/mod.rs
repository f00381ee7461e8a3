//! Start-up: connects to the cluster if anything needs it, and finds the policy and the certificate.

mod connect;
mod features;

use std::sync::Arc;

use super::config::{Config, PolicySource};
use super::error::ServeError;
use super::http::listener;
use super::jobs::{Counter, FallbackKeeper, Reporter, certificate_notice};
use super::review::{PolicyFilter, State, body};
use super::rollout::{ActivePolicy, Rollout};
use super::support::latch::Latch;
use super::support::tasks::Tasks;
use super::support::upkeep::Upkeep;
use super::tls::Serving;
use crate::cluster::{Replicas, ScanScope};
use crate::engine::analysis::opt_in;
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::DefaultTolerations;
use crate::engine::policy::ReservationSet;
use crate::runtime::metrics::Metrics;
use connect::{cluster_at_hand, connect, default_tolerations_of};
use features::{start_certificate, start_policy, start_reservations};

/// What start-up hands over to the listeners.
pub struct Started {
    pub state: Arc<State>,
    pub tasks: Tasks,
    pub serving: Arc<Serving>,
    /// Set once the API server can be expected to accept the certificate.
    pub trusted: Latch,
    pub replicas: Option<Arc<Replicas>>,
}

/// Reads the inputs, and starts the tasks that follow them.
pub async fn start(config: Config, metrics: Arc<Metrics>) -> Result<Started, ServeError> {
    listener::allow_enough_sockets();
    let cluster = connect(&config).await?;
    let enforcement =
        if config.reservations.is_some() { Enforcement::Enabled } else { Enforcement::Disabled };
    let policy = ActivePolicy::new(enforcement, &metrics);
    if let Some(cluster) = &cluster {
        policy.connect(cluster, false);
    } else if let Some(cluster) = cluster_at_hand().await {
        policy.connect(&cluster, true);
    }
    let namespace =
        config.namespace.or(cluster.as_ref().map(|cluster| cluster.default_namespace().into()));
    let home = cluster.as_ref().zip(namespace.as_deref());

    let default_tolerations =
        config.default_tolerations.over(match config.pod.as_ref().zip(home) {
            Some((pod, (cluster, namespace))) => {
                default_tolerations_of(cluster, namespace, pod).await
            }
            None => DefaultTolerations::default(),
        });

    let mut tasks = Tasks::default();
    if let Some((count, (_, namespace))) = config.drift.zip(home) {
        let share = opt_in::share(namespace, count.namespace_selector.as_ref());
        let counter = Counter {
            target: config.target.clone(),
            scope: ScanScope::new(share, default_tolerations),
        };
        tasks.spawn(
            "the drift count",
            counter.repeat(count.interval, Arc::clone(&policy), Arc::clone(&metrics)),
        );
    }
    let lease = config.lease.as_ref().or(config.reservations.as_ref());
    let replicas = lease.zip(home).map(|(name, (cluster, namespace))| {
        // A replica that enforces nothing relies on the API server refusing nothing.
        let open = config.reservations.is_none().then(|| ReservationSet::default().id().clone());
        Arc::new(Replicas::new(cluster, namespace, name, open.into_iter().collect()))
    });
    if let Some(replicas) = replicas.clone() {
        tasks.spawn("the Lease", async move { replicas.stay_live().await });
    }
    let (gate, platform, views) =
        start_reservations(config.reservations.zip(replicas.clone()), home, &metrics, &mut tasks);
    let is_in_force = matches!(config.policy, PolicySource::ConfigMaps(_));
    let rollout = Rollout::new(Arc::clone(&policy), gate);
    let selector =
        start_policy(config.policy, config.target, home, rollout, &metrics, &mut tasks).await?;
    let fallback = config.fallback.zip(cluster.clone()).map(|(names, cluster)| {
        let keeper = FallbackKeeper::new(cluster, names, default_tolerations, &policy, &metrics);
        let (upkeep, view) = Upkeep::new("fallback", &metrics);
        tasks.spawn("the fallback", keeper.keep_current(upkeep));
        view
    });
    let certificate_notice = certificate_notice(&config.certificate);
    let (reservations, warnings) = views.unzip();
    let reporter =
        Reporter { pod: config.pod, certificate_notice, reservations, warnings, fallback };
    let serving = Serving::new(&metrics);
    let trusted = start_certificate(config.certificate, home, &serving, &metrics, &mut tasks)?;
    let state = Arc::new(State {
        policy,
        policy_filter: PolicyFilter { namespace, selector, is_in_force },
        platform,
        validation: Arc::default(),
        bodies: body::Budget::default(),
        default_tolerations,
        metrics,
        ready: Latch::default(),
        draining: Latch::default(),
    });
    if let Some(replicas) = replicas.clone() {
        tasks.spawn("the report", reporter.keep_current(Arc::clone(&state), replicas));
    }
    Ok(Started { state, tasks, serving, trusted, replicas })
}
