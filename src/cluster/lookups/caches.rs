//! The watches that keep namespaces and inherited Deployments cached for the policy in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use prometheus_client::metrics::gauge::Gauge;

use super::{Lookups, deployment};
use crate::cluster::watch::{Cached, Mirror, Subscription};
use crate::engine::cel::ClusterSnapshot;
use crate::engine::kubernetes::{ClassKind, DeploymentRef, NamespaceFacts, Scheduling};
use crate::engine::policy::Policy;

/// The caches that the policy in force needs.
#[derive(Default)]
pub struct Mirrors {
    /// Whether a policy is being followed, as in the server. A command that asks once gains nothing
    /// from a watch, so it starts none.
    pub is_following: bool,
    pub namespaces: Option<Arc<Mirror<NamespaceFacts>>>,
    pub deployments: BTreeMap<DeploymentRef, Arc<Mirror<Scheduling>>>,
}

impl Lookups {
    /// Starts the watches that `policy` needs, and stops those that only the previous policy
    /// needed.
    pub fn follow(&self, policy: &Policy) {
        let old = self.mirrors.load();
        let namespaces = policy
            .needs_namespaces()
            .then(|| old.namespaces.clone().unwrap_or_else(|| self.watch_namespaces()));
        let deployments = policy.inherited_deployments().into_iter().map(|name| {
            let mirror = old.deployments.get(name).cloned();
            (name.clone(), mirror.unwrap_or_else(|| self.watch_deployment(name)))
        });
        let new = Mirrors { is_following: true, namespaces, deployments: deployments.collect() };
        for gone in old.deployments.keys().filter(|name| !new.deployments.contains_key(name)) {
            self.metrics.inherited_deployment_missing.remove([&gone.to_string()]);
        }
        self.mirrors.store(Arc::new(new));
    }

    /// Whether the caches of namespaces and Deployments that the policy needs are filled.
    pub fn is_synced(&self) -> bool {
        let mirrors = self.mirrors.load();
        mirrors.namespaces.iter().all(|mirror| mirror.is_synced())
            && mirrors.deployments.values().all(|mirror| mirror.is_synced())
    }

    /// The inherited Deployments and default `PriorityClasses` that `policy` depends on, from the
    /// caches. Where a cache is not filled, the value in `last_seen` is kept.
    pub fn snapshot(&self, policy: &Policy, last_seen: &ClusterSnapshot) -> ClusterSnapshot {
        let mirrors = self.mirrors.load();
        let deployments = mirrors.deployments.iter().filter_map(|(name, mirror)| {
            let template = match mirror.get(&name.name) {
                Cached::Present(template) => Some(template),
                Cached::Absent => None,
                Cached::Unknown => last_seen.deployments.get(name)?.clone(),
            };
            Some((name.clone(), template))
        });
        let default_priorities = policy.matches_on_priority().then(|| {
            let defaults = self.classes[&ClassKind::Priority].global_defaults(&self.metrics);
            defaults.or_else(|| last_seen.default_priorities.clone())
        });
        ClusterSnapshot {
            deployments: deployments.collect(),
            default_priorities: default_priorities.flatten(),
            ..*last_seen
        }
    }

    fn watch_namespaces(&self) -> Arc<Mirror<NamespaceFacts>> {
        let api = Api::<PartialObjectMeta<Namespace>>::all(self.client.clone());
        let subscription =
            Subscription { name: "namespaces".into(), api, config: Config::default() };
        Arc::new(Mirror::start(
            subscription,
            &self.metrics,
            |namespace| Arc::new(namespace.metadata.into()),
            Gauge::default(),
        ))
    }

    fn watch_deployment(&self, name: &DeploymentRef) -> Arc<Mirror<Scheduling>> {
        let api = deployment::api(&self.client, &name.namespace);
        let subscription = Subscription::one(format!("deployment/{name}"), api, &name.name);
        let missing = self.metrics.inherited_deployment_missing.with([&name.to_string()]);
        Arc::new(Mirror::start(
            subscription,
            &self.metrics,
            |deployment| Arc::new(deployment.into()),
            missing,
        ))
    }
}
