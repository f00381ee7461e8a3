//! Start-up: connects to the cluster if anything needs it, and finds the policy and the certificate.

use std::sync::Arc;

use super::fallback::Fallback;
use super::latch::Latch;
use super::rollout::{Enforcer, Gate, Platform, Rollout};
use super::tasks::Tasks;
use super::tls::secret::Renewer;
use super::tls::{self, Serving};
use super::{
    ActivePolicy, CertificateSource, Config, PolicySource, ServeError, State, body, drift,
    listener, policy_files, validate,
};
use crate::cluster::{
    CertificateStore, Cluster, FollowedMaps, PolicyMaps, Replicas, Scope, Target,
};
use crate::engine::analysis::opt_in;
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::{DefaultTolerations, Selector};
use crate::engine::policy::ReservationSet;
use crate::runtime::metrics::Metrics;

pub struct Started {
    pub state: Arc<State>,
    pub tasks: Tasks,
    pub serving: Arc<Serving>,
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
    let namespace = config.namespace.or(cluster.as_ref().map(|it| it.default_namespace().into()));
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
        let counter = drift::Counter {
            target: config.target.clone(),
            scope: Scope::new(share, default_tolerations),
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
    let (gate, platform) =
        start_reservations(config.reservations.zip(replicas.clone()), home, &metrics, &mut tasks);
    let is_in_force = matches!(config.policy, PolicySource::ConfigMaps(_));
    let rollout = Rollout::new(Arc::clone(&policy), gate);
    let selector =
        start_policy(config.policy, config.target, home, rollout, &metrics, &mut tasks).await?;
    if let Some((names, cluster)) = config.fallback.zip(cluster.clone()) {
        let fallback = Fallback::new(cluster, names, default_tolerations, &policy, &metrics);
        tasks.spawn("the fallback", fallback.keep_current());
    }
    let serving = Serving::new(&metrics);
    let trusted = start_certificate(config.certificate, home, &serving, &metrics, &mut tasks)?;
    let state = Arc::new(State {
        policy,
        scope: validate::Scope { namespace, selector, is_in_force },
        platform,
        validation: Arc::default(),
        bodies: body::Budget::default(),
        default_tolerations,
        metrics,
        ready: Latch::default(),
        draining: Latch::default(),
    });
    Ok(Started { state, tasks, serving, trusted, replicas })
}

/// Waits out an API server that is unreachable, since a replica that guessed would disagree with
/// the others for as long as it ran.
async fn default_tolerations_of(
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

/// Files alone need no cluster. If the environment names one, it is asked about classes all the same.
async fn cluster_at_hand() -> Option<Cluster> {
    let names = ["KUBECONFIG", "KUBERNETES_SERVICE_HOST"];
    names.into_iter().filter_map(std::env::var_os).find(|value| !value.is_empty())?;
    Cluster::connect(&Target::default()).await.ok()
}

/// `None` if nothing that was asked for needs a cluster.
async fn connect(config: &Config) -> Result<Option<Cluster>, ServeError> {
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

/// The cluster, and podplacer's namespace in it. [`connect`] has found one for whatever needs it.
type Home<'a> = Option<(&'a Cluster, &'a str)>;

/// `enforcing` is the role that `--reservations` names, and the replicas that share it.
fn start_reservations(
    enforcing: Option<(String, Arc<Replicas>)>,
    home: Home<'_>,
    metrics: &Arc<Metrics>,
    tasks: &mut Tasks,
) -> (Option<Gate>, Option<Platform>) {
    let Some((cluster, namespace)) = home else { return (None, None) };
    let share = opt_in::share(namespace, None);
    let Some((role, replicas)) = enforcing else {
        return (None, Some(Platform::unreserved(cluster.clone(), share)));
    };
    let (enforcer, gate, platform) = Enforcer::new(cluster, &role, share, replicas, metrics);
    tasks.spawn("reservations", enforcer.keep_current(Arc::clone(metrics)));
    (Some(gate), Some(platform))
}

/// Returns the selector of the ConfigMaps that count as policies.
async fn start_policy(
    source: PolicySource,
    target: Target,
    home: Home<'_>,
    rollout: Rollout,
    metrics: &Arc<Metrics>,
    tasks: &mut Tasks,
) -> Result<Selector, ServeError> {
    match source {
        PolicySource::Files(paths) => {
            tasks.spawn("the policy files", policy_files::follow(paths, target, rollout).await?);
            Ok(Selector::default())
        }
        PolicySource::ConfigMaps(selector) => {
            let (cluster, namespace) = home.expect("ConfigMaps need a cluster");
            let maps = PolicyMaps::new(cluster, namespace, &selector, rollout.active().enforcement);
            tasks.spawn("the policy ConfigMaps", follow_maps(maps, rollout, Arc::clone(metrics)));
            Ok(selector)
        }
    }
}

async fn follow_maps(maps: PolicyMaps, mut rollout: Rollout, metrics: Arc<Metrics>) {
    let mut maps = FollowedMaps::start(maps, metrics).await;
    rollout.ready().await;
    loop {
        rollout.advance(maps.standings());
        tokio::select! {
            () = maps.keep_books() => {}
            () = rollout.changed() => {}
        }
        maps.read_edits().await;
    }
}

/// Returns a latch that is set once the API server can be expected to accept the certificate.
fn start_certificate(
    source: CertificateSource,
    home: Home<'_>,
    serving: &Arc<Serving>,
    metrics: &Arc<Metrics>,
    tasks: &mut Tasks,
) -> Result<Latch, ServeError> {
    let (serving, trusted) = (Arc::clone(serving), Latch::default());
    match source {
        CertificateSource::Files { certificate, key } => {
            let follow = tls::files::follow(serving, certificate, key);
            tasks.spawn("the certificate files", follow.map_err(ServeError::Certificate)?);
            trusted.set();
        }
        CertificateSource::Issued { secret, service, registration, lifetimes } => {
            let (cluster, namespace) = home.expect("a Secret needs a cluster");
            let store = CertificateStore::new(cluster, namespace, &secret, &registration, metrics);
            tasks.spawn(
                "certificate renewal",
                Renewer::new(store, serving, &service, namespace, lifetimes).run(trusted.clone()),
            );
        }
    }
    Ok(trusted)
}
