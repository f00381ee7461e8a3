//! Supplies the facts that a decision asks for: from a cache where there is one, else by a live GET.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use prometheus_client::metrics::gauge::Gauge;

use super::classes::{Classes, facts_of};
use super::client::retry::Deadline;
use super::mirror::{Cached, Mirror};
use super::watch::Subscription;
use super::{Cluster, Error, deployment};
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::cel::ClusterSnapshot;
use crate::engine::kubernetes::{
    Class, ClassKind, ClassRef, DeploymentRef, Facts, NamespaceFacts, Need, OwnerFacts, OwnerRef,
    Scheduling, Syntax, Workload,
};
use crate::engine::placement::{self, Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

/// Long enough for a burst of Pods. Owners are not watched, so a change of labels takes this long.
const OWNER_LIFETIME: Duration = Duration::from_secs(10);
const OWNER_CACHE_BYTES: u64 = 4 << 20;

/// For a command's look-up that starts now. A person waits longer than the API server would, and
/// through a login.
pub fn patient_deadline() -> Deadline {
    Deadline::for_each_attempt(Duration::from_secs(10))
}

pub struct Lookups {
    client: Client,
    metrics: Arc<Metrics>,
    /// By namespace and reference. That holds the UID, so a namesake is another entry.
    owners: moka::future::Cache<(Text, OwnerRef), Option<Arc<OwnerFacts>>>,
    mirrors: ArcSwap<Mirrors>,
    classes: BTreeMap<ClassKind, Classes>,
    /// Nobody asked for this cluster, so a class that it does not answer for is taken on trust.
    pub is_optional: bool,
}

#[derive(Default)]
struct Mirrors {
    /// A command that asks once gains nothing from a watch.
    is_following: bool,
    namespaces: Option<Arc<Mirror<NamespaceFacts>>>,
    deployments: BTreeMap<DeploymentRef, Arc<Mirror<Scheduling>>>,
}

impl Lookups {
    /// It watches nothing until it is told to [`follow`](Self::follow) a policy.
    pub fn new(cluster: &Cluster, metrics: &Arc<Metrics>) -> Self {
        let owners = moka::future::Cache::builder()
            .time_to_live(OWNER_LIFETIME)
            .max_capacity(OWNER_CACHE_BYTES)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .weigher(|(_, reference), owner: &Option<Arc<_>>| {
                estimated_bytes(reference, owner.as_deref())
            })
            .build();
        let (client, metrics) = (cluster.client.clone(), Arc::clone(metrics));
        let classes = ClassKind::ALL.map(|kind| (kind, Classes::new(&client, kind))).into();
        Self { client, metrics, owners, classes, is_optional: false, mirrors: ArcSwap::default() }
    }

    /// Watches what `policy` needs, and nothing else.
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

    pub fn is_synced(&self) -> bool {
        let mirrors = self.mirrors.load();
        mirrors.namespaces.iter().all(|mirror| mirror.is_synced())
            && mirrors.deployments.values().all(|mirror| mirror.is_synced())
    }

    /// What the caches hold of that which `policy` needs. Where one is empty, `last_seen` stands.
    pub fn surroundings(&self, policy: &Policy, last_seen: &ClusterSnapshot) -> ClusterSnapshot {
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

    /// Decides, adding to `facts` each one that the decision turns out to need.
    pub async fn decide<'p>(
        &self,
        policy: &'p Policy,
        workload: &Workload<'_>,
        facts: &mut Facts,
        options: Options,
        deadline: Deadline,
    ) -> Result<Decision<'p>, Error> {
        facts.classes.get_or_insert_default();
        let mut failure = None;
        loop {
            match (placement::decide(policy, workload, facts, options), failure) {
                (Ok(decision), _) => return Ok(decision),
                (Err(_), Some(error)) => return Err(error),
                (Err(need), None) => {
                    let supplied =
                        Box::pin(self.supply(need, &workload.namespace, facts, deadline));
                    failure = supplied.await.err();
                    facts.failure = failure.clone().map(|error| Arc::new(error) as _);
                }
            }
        }
    }

    async fn supply(
        &self,
        need: Need,
        namespace: &Text,
        facts: &mut Facts,
        deadline: Deadline,
    ) -> Result<(), Error> {
        match need {
            Need::Namespace => facts.namespace = Some(self.namespace(namespace, deadline).await?),
            Need::Owner(owner) => {
                let fetch = self.owner(namespace, &owner, deadline);
                let shared = self.owners.try_get_with((namespace.clone(), owner.clone()), fetch);
                let found = shared.await.map_err(Arc::unwrap_or_clone)?;
                facts.owners.push((owner, found));
            }
            Need::Class(class) => {
                let found = self.class(&class, deadline).await?;
                facts.classes.get_or_insert_default().insert(class, found);
            }
            Need::Deployments(names) => {
                for name in BTreeSet::from_iter(names) {
                    let found = self.deployment(&name, deadline).await?;
                    facts.deployments.insert(name, found);
                }
            }
        }
        Ok(())
    }

    /// A namespace that does not exist has no labels.
    pub async fn namespace(
        &self,
        name: &str,
        deadline: Deadline,
    ) -> Result<Arc<NamespaceFacts>, Error> {
        // The mirror lags, so a namespace may have been created, or have opted in, since.
        if let Some(Cached::Present(facts)) =
            self.mirrors.load().namespaces.as_ref().map(|mirror| mirror.get(name))
            && OptIn::of(name, Some(&facts), None) == OptIn::Yes
        {
            return Ok(facts);
        }
        // The name comes from whoever sent the review, and goes into a URL.
        if !Syntax::DnsLabel.allows(name) {
            return Ok(Arc::default());
        }
        let api = Api::<Namespace>::all(self.client.clone());
        let found = self.get("namespace", name, deadline, api.get_metadata_opt(name)).await?;
        Ok(Arc::new(found.map(|it| it.metadata.into()).unwrap_or_default()))
    }

    async fn owner(
        &self,
        namespace: &str,
        owner: &OwnerRef,
        deadline: Deadline,
    ) -> Result<Option<Arc<OwnerFacts>>, Error> {
        // Both names come from whoever sent the review, and go into a URL.
        if !Syntax::DnsLabel.allows(namespace) || !Syntax::DnsSubdomain.allows(&owner.name) {
            return Ok(None);
        }
        let client = self.client.clone();
        let request = async {
            Ok(if owner.is_job() {
                let api = Api::<Job>::namespaced(client, namespace);
                api.get_metadata_opt(&owner.name).await?.map(|it| it.metadata)
            } else {
                let api = Api::<ReplicaSet>::namespaced(client, namespace);
                api.get_metadata_opt(&owner.name).await?.map(|it| it.metadata)
            })
        };
        let name = format!("{}/{}", owner.kind, owner.name);
        let found = self.get("owner", &name, deadline, request).await?;
        let same = found.filter(|metadata| metadata.uid.as_deref() == Some(&owner.uid));
        Ok(same.map(|metadata| Arc::new(metadata.into())))
    }

    /// `None` if it does not exist.
    pub async fn deployment(
        &self,
        name: &DeploymentRef,
        deadline: Deadline,
    ) -> Result<Option<Arc<Scheduling>>, Error> {
        match self.mirrors.load().deployments.get(name).map(|mirror| mirror.get(&name.name)) {
            Some(Cached::Present(facts)) => return Ok(Some(facts)),
            Some(Cached::Absent) => return Ok(None),
            Some(Cached::Unknown) | None => {}
        }
        let api = deployment::api(&self.client, &name.namespace);
        let found =
            self.get("deployment", &name.to_string(), deadline, api.get_opt(&name.name)).await?;
        Ok(found.map(|deployment| Arc::new(deployment.into())))
    }

    /// One that we have no right to read is taken on trust.
    pub async fn class(&self, class: &ClassRef, deadline: Deadline) -> Result<Class, Error> {
        let (classes, name) = (&self.classes[&class.kind], &class.name);
        if let Some(facts) = classes.cached(name) {
            return Ok(Class::Found(facts));
        }
        // The name may come from whoever wrote the workload, and goes into a URL.
        if !Syntax::DnsSubdomain.allows(name) {
            return Ok(Class::Missing);
        }
        let found = self.get(&classes.resource, name, deadline, classes.api.get_opt(name)).await;
        let found = match found {
            Err(error) if error.is_forbidden() || self.is_optional => {
                tracing::warn!(%error, "class taken on trust");
                return Ok(Class::Trusted);
            }
            found => found?,
        };
        if self.mirrors.load().is_following {
            classes.watch(&self.metrics);
        }
        Ok(found.map_or(Class::Missing, |it| Class::Found(facts_of(it))))
    }

    async fn get<T>(
        &self,
        resource: &str,
        name: &str,
        deadline: Deadline,
        request: impl Future<Output = kube::Result<Option<T>>>,
    ) -> Result<Option<T>, Error> {
        let action = format!("look up {resource} {name}");
        let found = match deadline.limit(request).await {
            Some(found) => found.map_err(|error| Error::from_kube(action, &error)),
            None => Err(Error::new(action, "the API server did not answer in time")),
        };
        let result = match &found {
            Ok(Some(_)) => "found",
            Ok(None) => "not_found",
            Err(_) => "error",
        };
        self.metrics.lookups.with([resource, result]).inc();
        found
    }

    fn watch_namespaces(&self) -> Arc<Mirror<NamespaceFacts>> {
        let api = Api::<PartialObjectMeta<Namespace>>::all(self.client.clone());
        let spec = Subscription { name: "namespaces".into(), api, config: Config::default() };
        Arc::new(Mirror::start(
            spec,
            &self.metrics,
            |it| Arc::new(it.metadata.into()),
            Gauge::default(),
        ))
    }

    fn watch_deployment(&self, name: &DeploymentRef) -> Arc<Mirror<Scheduling>> {
        let api = deployment::api(&self.client, &name.namespace);
        let spec = Subscription::one(format!("deployment/{name}"), api, &name.name);
        let missing = self.metrics.inherited_deployment_missing.with([&name.to_string()]);
        Arc::new(Mirror::start(spec, &self.metrics, |it| Arc::new(it.into()), missing))
    }
}

/// Nothing limits the length of a reference's fields, so they are weighed too.
fn estimated_bytes(reference: &OwnerRef, owner: Option<&OwnerFacts>) -> u32 {
    const PER_OWNER: usize = 1536;
    const PER_LABEL: usize = 96;
    let references = owner.iter().flat_map(|owner| &owner.owner).chain([reference]);
    let texts = references.flat_map(|it| [&it.api_version, &it.kind, &it.name, &it.uid]);
    let labels = owner.iter().flat_map(|owner| &owner.labels);
    let labels = labels.map(|(key, value)| PER_LABEL + key.len() + value.len());
    let bytes: usize = texts.map(Text::len).chain(labels).sum();
    u32::try_from(PER_OWNER + bytes).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_reference_weighs_its_size_as_a_key_and_as_an_owners_owner() {
        let huge = OwnerRef { uid: "u".repeat(1 << 20).into(), ..OwnerRef::default() };
        assert!(estimated_bytes(&huge, None) > 1 << 20);
        let owner = OwnerFacts { labels: BTreeMap::new(), owner: Some(huge) };
        assert!(estimated_bytes(&OwnerRef::default(), Some(&owner)) > 1 << 20);
    }
}
