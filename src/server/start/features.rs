//! Starts the tasks that follow the reservations, the policy and the certificate.

use std::sync::Arc;

use crate::cluster::{CertificateStore, Cluster, PolicyMaps, Replicas, Target};
use crate::engine::analysis::opt_in;
use crate::engine::kubernetes::Selector;
use crate::runtime::metrics::Metrics;
use crate::server::config::{CertificateSource, PolicySource};
use crate::server::error::ServeError;
use crate::server::rollout::{Enforcer, Gate, Platform, Rollout, Warner};
use crate::server::sources;
use crate::server::support::latch::Latch;
use crate::server::support::tasks::Tasks;
use crate::server::support::upkeep::{Upkeep, UpkeepView};
use crate::server::tls::secret::Renewer;
use crate::server::tls::{self, Serving};

/// The cluster, and podplacer's namespace in it. This is `None` only if no setting needs a cluster.
type Home<'a> = Option<(&'a Cluster, &'a str)>;

/// Starts to enforce reservations, if `enforcing` holds the role that `--reservations` names and
/// the replicas that share it. Returns the gate that edits must pass, the platform that they are
/// tried on, and views of the work on the enforcing policies and on the one that warns.
pub fn start_reservations(
    enforcing: Option<(String, Arc<Replicas>)>,
    home: Home<'_>,
    metrics: &Arc<Metrics>,
    tasks: &mut Tasks,
) -> (Option<Gate>, Option<Platform>, Option<(UpkeepView, UpkeepView)>) {
    let Some((cluster, namespace)) = home else { return (None, None, None) };
    let share = opt_in::share(namespace, None);
    let Some((role, replicas)) = enforcing else {
        return (None, Some(Platform::unreserved(cluster.clone(), share)), None);
    };
    let (enforcer, gate, platform) = Enforcer::new(cluster, &role, share, replicas, metrics);
    let (upkeep, warning) = Upkeep::new("warnings", metrics);
    let warner = Warner::new(cluster, &role, enforcer.fulfilled(), metrics);
    tasks.spawn("the reservations' warnings", warner.keep_current(upkeep));
    let (upkeep, enforcing) = Upkeep::new("reservations", metrics);
    tasks.spawn("reservations", enforcer.keep_current(upkeep));
    (Some(gate), Some(platform), Some((enforcing, warning)))
}

/// Starts to follow the policy files or ConfigMaps. Returns the selector of the ConfigMaps that
/// count as policies.
pub async fn start_policy(
    source: PolicySource,
    target: Target,
    home: Home<'_>,
    rollout: Rollout,
    metrics: &Arc<Metrics>,
    tasks: &mut Tasks,
) -> Result<Selector, ServeError> {
    match source {
        PolicySource::Files(paths) => {
            tasks.spawn("the policy files", sources::files::follow(paths, target, rollout).await?);
            Ok(Selector::default())
        }
        PolicySource::ConfigMaps(selector) => {
            let (cluster, namespace) = home.expect("ConfigMaps need a cluster");
            let maps = PolicyMaps::new(cluster, namespace, &selector, rollout.active().enforcement);
            tasks.spawn(
                "the policy ConfigMaps",
                sources::config_maps::follow(maps, rollout, Arc::clone(metrics)),
            );
            Ok(selector)
        }
    }
}

/// Starts to follow or renew the certificate. Returns a latch that is set once the API server can
/// be expected to accept the certificate.
pub fn start_certificate(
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
