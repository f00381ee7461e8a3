//! The manifests as a stand-in for the cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{Creates, Manifest, Manifests};
use crate::engine::analysis::renewal::PodTemplate;
use crate::engine::kubernetes::{
    Class, ClassKind, ClassRef, DeploymentRef, Facts, NamespaceFacts, Need, Node, NodePool,
    OwnerFacts, OwnerRef, Scheduling, Workload,
};
use crate::engine::placement::{self, Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::yaml::Diagnostic;

impl Manifests {
    /// Decides on `workload`, and adds each fact that the decision needs to `facts`. For a fact
    /// that the manifests lack, a warning is added to `assumptions`.
    pub fn decide<'p>(
        &self,
        policy: &'p Policy,
        workload: &Workload,
        facts: &mut Facts,
        options: Options,
        assumptions: &mut Vec<String>,
    ) -> Result<Decision<'p>, Diagnostic> {
        let namespace = &*workload.namespace;
        let mut assume = |missing: bool, object: String, instead: &str| {
            if missing {
                assumptions.push(self.lacks(object, instead));
            }
        };
        facts.classes.get_or_insert_default();
        loop {
            match placement::decide(policy, workload, facts, options) {
                Ok(decision) => return Ok(decision),
                Err(Need::Namespace) => {
                    let found = self.namespace(namespace)?;
                    let instead = "it is taken to have no labels or annotations";
                    assume(found.is_none(), format!("Namespace {namespace}"), instead);
                    let found = found.unwrap_or_else(|| named(ObjectMeta::default(), namespace));
                    facts.namespace = Some(Arc::new(found));
                }
                Err(Need::Owner(owner)) => {
                    let found = self.owner(namespace, &owner)?;
                    let object = format!("{} {namespace}/{}", owner.kind, owner.name);
                    assume(found.is_none(), object, "the owner chain ends there");
                    facts.owners.push((owner, found.map(Arc::new)));
                }
                Err(Need::Class(class)) => {
                    let found = self.class(&class)?;
                    facts.classes.get_or_insert_default().insert(class, found);
                }
                Err(Need::Deployments(names)) => {
                    for name in BTreeSet::from_iter(names) {
                        let found = self.deployment(&name)?;
                        assume(
                            found.is_none(),
                            format!("Deployment {name}"),
                            "nothing is inherited",
                        );
                        // A missing Deployment is given as empty. `None` would warn that it does
                        // not exist, though it well may.
                        facts.deployments.insert(name, Some(found.unwrap_or_default().into()));
                    }
                }
            }
        }
    }

    /// Adds to `facts` the Deployments, classes and owners among the manifests, so that a cluster
    /// is asked only for the rest.
    pub fn offer(
        &self,
        policy: &Policy,
        workload: &Workload,
        facts: &mut Facts,
    ) -> Result<(), Diagnostic> {
        for name in policy.inherited_deployments() {
            let found = self.deployment(name)?;
            facts.deployments.extend(found.map(|placement| (name.clone(), Some(placement.into()))));
        }
        for kind in ClassKind::ALL {
            for manifest in self.of_kind(kind.group_and_kind()) {
                let class = kind.named(&manifest.name().into());
                let found = self.class(&class)?;
                facts.classes.get_or_insert_default().insert(class, found);
            }
        }
        let mut next = OwnerRef::principal(&workload.owners).cloned();
        while let Some(owner) =
            next.take().filter(|owner| owner.is_looked_up() && facts.owner(owner).is_err())
            && let Some(found) = self.owner(&workload.namespace, &owner)?
        {
            next.clone_from(&found.owner);
            facts.owners.push((owner, Some(Arc::new(found))));
        }
        Ok(())
    }

    pub fn namespace(&self, name: &str) -> Result<Option<NamespaceFacts>, Diagnostic> {
        let found = self.find(("", "Namespace"), None, name);
        found.map(|manifest| Ok(named(manifest.metadata()?, name))).transpose()
    }

    /// The Nodes and NodePools among the manifests. Of two with one name the later counts, as it
    /// would with `kubectl apply`.
    pub fn nodes(&self) -> Result<Vec<Node>, Diagnostic> {
        let nodes = self.of_kind(("", "Node")).map(|node| node.read(&node.object));
        let pools = self.of_kind(("karpenter.sh", "NodePool"));
        let pools = pools.map(|pool| pool.read::<NodePool>(&pool.object).map(Node::from));
        nodes.chain(pools).collect::<Result<_, _>>().map(Node::in_order)
    }

    /// The pod template of a stored Pod's owner. `None` if the manifests lack that owner.
    pub fn template_of(&self, namespace: &str, owner: &OwnerRef) -> Option<PodTemplate> {
        let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
        let found = self.find((group, &owner.kind), Some(namespace), &owner.name)?;
        PodTemplate::of_owner(owner, &found.object)
    }

    /// Looks `class` up among the manifests. Manifests that hold any class of that kind are taken
    /// to hold them all.
    fn class(&self, class: &ClassRef) -> Result<Class, Diagnostic> {
        let (group, kind) = class.kind.group_and_kind();
        Ok(match self.find((group, kind), None, &class.name) {
            Some(found) => Class::Found(Arc::new(found.read(&found.object)?)),
            None if self.of_kind((group, kind)).next().is_some() => Class::Missing,
            None => Class::Trusted,
        })
    }

    fn owner(&self, namespace: &str, owner: &OwnerRef) -> Result<Option<OwnerFacts>, Diagnostic> {
        let group = if owner.is_job() { "batch" } else { "apps" };
        let found = self.find((group, &owner.kind), Some(namespace), &owner.name);
        // A manifest that was written by hand has no UID to tell it from a namesake.
        let found =
            found.filter(|manifest| ["", &owner.uid].contains(&manifest.text("/metadata/uid")));
        found.map(|manifest| Ok(manifest.metadata()?.into())).transpose()
    }

    fn deployment(&self, name: &DeploymentRef) -> Result<Option<Scheduling>, Diagnostic> {
        let found = self.find(("apps", "Deployment"), Some(&name.namespace), &name.name);
        let Some(Creates::Pods { pods, .. }) =
            found.map(|manifest| self.creates(manifest)).transpose()?
        else {
            return Ok(None);
        };
        pods.first().map(|pod| Ok(pod.workload()?.scheduling)).transpose()
    }
}

impl Manifest {
    pub(super) fn metadata(&self) -> Result<ObjectMeta, Diagnostic> {
        self.read(&self.object["metadata"])
    }
}

/// The facts of the namespace `name`, with the name label that the API server gives every
/// namespace.
fn named(mut metadata: ObjectMeta, name: &str) -> NamespaceFacts {
    let labels = metadata.labels.get_or_insert_default();
    labels.insert("kubernetes.io/metadata.name".into(), name.into());
    metadata.into()
}
