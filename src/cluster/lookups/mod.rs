//! Supplies the facts that a decision asks for: from a cache where there is one, else by a live GET.

mod caches;
mod classes;
mod deployment;
mod fetch;
mod owners;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use kube::Client;

use super::{Cluster, Deadline, Error};
use crate::engine::analysis::renewal::{PodTemplate, Renewal};
use crate::engine::kubernetes::{ClassKind, Facts, Need, Workload};
use crate::engine::placement::{self, Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;
use caches::Mirrors;
use classes::Classes;
use owners::OwnerCache;

/// The deadline for a look-up that a command starts now. It is longer than a review's, since a
/// person can wait, and time spent logging in does not count.
pub fn patient_deadline() -> Deadline {
    Deadline::for_each_attempt(Duration::from_secs(10))
}

/// Finds the namespaces, owners, classes and Deployments that decisions depend on.
pub struct Lookups {
    client: Client,
    metrics: Arc<Metrics>,
    /// The owners that were recently fetched, by namespace and reference. The reference holds the
    /// UID, so a new owner with an old name gets its own entry.
    owners: OwnerCache,
    mirrors: ArcSwap<Mirrors>,
    classes: BTreeMap<ClassKind, Classes>,
    /// Whether the cluster was only found in the environment, and no flag asked for it. A class
    /// that such a cluster does not answer for is assumed to exist.
    pub is_optional: bool,
}

impl Lookups {
    /// Makes look-ups that watch nothing, until [`follow`](Self::follow) gives them a policy.
    pub fn new(cluster: &Cluster, metrics: &Arc<Metrics>) -> Self {
        let owners = owners::cache();
        let (client, metrics) = (cluster.client.clone(), Arc::clone(metrics));
        let classes = ClassKind::ALL.map(|kind| (kind, Classes::new(&client, kind))).into();
        Self { client, metrics, owners, classes, is_optional: false, mirrors: ArcSwap::default() }
    }

    /// Decides where `workload` goes. Each fact that the decision turns out to need is looked up
    /// and added to `facts`.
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

    /// The Pod that an owner with this `template` would make in the place of `pod`.
    pub async fn renew<'a>(
        &self,
        pod: Workload<'a>,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<Renewal<'a>, Error> {
        if template.is_some() {
            self.learn_classes(&pod, facts).await?;
        }
        Ok(Renewal::of(pod, template, facts))
    }

    /// Adds to `facts` the classes that `pod` names.
    pub(super) async fn learn_classes(
        &self,
        pod: &Workload<'_>,
        facts: &mut Facts,
    ) -> Result<(), Error> {
        let known = facts.classes.get_or_insert_default();
        for class in pod.scheduling.classes() {
            if let Entry::Vacant(entry) = known.entry(class) {
                let found = self.class(entry.key(), patient_deadline()).await?;
                entry.insert(found);
            }
        }
        Ok(())
    }
}
