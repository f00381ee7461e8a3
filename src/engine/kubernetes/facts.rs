//! The facts that a decision needs beyond the workload. The engine does no I/O. It names the first
//! fact that it lacks, and is called again once the cluster or a manifest has supplied that fact.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    Class, ClassAdditions, ClassKind, ClassRef, DefaultTolerations, Labels, NamespaceFacts,
    OwnerRef, Scheduling, labels_from_api,
};
use crate::engine::text::Text;

/// A fact that a decision cannot do without.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// The workload's namespace.
    Namespace,
    /// A Job or ReplicaSet in the workload's namespace.
    Owner(OwnerRef),
    /// The Deployments that rules inherit from. They are asked for together, since a decision that
    /// started over for each one would take quadratic time.
    Deployments(Vec<DeploymentRef>),
    Class(ClassRef),
}

impl Need {
    /// Adds `other` to this need, if one look-up can meet both. Otherwise `other` is asked for
    /// later.
    pub fn include(&mut self, other: Self) {
        if let (Self::Deployments(ours), Self::Deployments(theirs)) = (self, other) {
            ours.extend(theirs);
        }
    }
}

/// The facts gathered for one workload. An owner or a Deployment that is `None` does not exist.
#[derive(Default)]
pub struct Facts {
    pub namespace: Option<Arc<NamespaceFacts>>,
    pub owners: Vec<(OwnerRef, Option<Arc<OwnerFacts>>)>,
    /// The pod template of each Deployment that has been looked up.
    pub deployments: BTreeMap<DeploymentRef, Option<Arc<Scheduling>>>,
    /// The classes that have been looked up. `None` if there is no cluster to ask, in which case
    /// every class is assumed to exist.
    pub classes: Option<BTreeMap<ClassRef, Class>>,
    pub default_tolerations: DefaultTolerations,
    /// Why the last [`Need`] could not be met. A decision then does without that fact, if it can.
    pub failure: Option<Arc<dyn Error + Send + Sync>>,
}

impl Facts {
    pub fn new(default_tolerations: DefaultTolerations) -> Self {
        Self { default_tolerations, ..Self::default() }
    }

    pub fn namespace(&self) -> Result<&NamespaceFacts, Need> {
        self.namespace.as_deref().ok_or(Need::Namespace)
    }

    pub fn owner(&self, owner: &OwnerRef) -> Result<Option<&OwnerFacts>, Need> {
        let known = self.owners.iter().find(|(known, _)| known == owner);
        known.map(|(_, facts)| facts.as_deref()).ok_or_else(|| Need::Owner(owner.clone()))
    }

    pub fn class(&self, class: &ClassRef) -> Result<&Class, Need> {
        let Some(known) = &self.classes else { return Ok(&Class::Trusted) };
        known.get(class).ok_or_else(|| Need::Class(class.clone()))
    }

    /// What the runtime class of this name adds to a Pod, as far as that is known by now.
    pub fn added_by(&self, runtime_class: Option<&Text>) -> Option<&ClassAdditions> {
        Some(&self.class(&ClassKind::Runtime.named(runtime_class?)).ok()?.found()?.adds)
    }

    /// The Pod's priority class, unless that is known to be only the cluster's default.
    pub fn chosen_priority_class<'a>(&self, pod: &'a Scheduling) -> Option<&'a Text> {
        let is_default = |name| {
            self.class(&ClassKind::Priority.named(name))
                .ok()?
                .found()
                .filter(|class| class.global_default)
        };
        pod.priority_class().filter(|name| is_default(name).is_none())
    }

    pub fn deployment(&self, name: &DeploymentRef) -> Result<Option<&Scheduling>, Need> {
        let known = self.deployments.get(name).map(Option::as_deref);
        known.ok_or_else(|| Need::Deployments(vec![name.clone()]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeploymentRef {
    pub namespace: Text,
    pub name: Text,
}

impl Display for DeploymentRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub struct OwnerFacts {
    pub labels: Labels,
    pub owner: Option<OwnerRef>,
}

impl From<ObjectMeta> for OwnerFacts {
    fn from(metadata: ObjectMeta) -> Self {
        let owners = metadata.owner_references.into_iter().flatten().map(|owner| OwnerRef {
            api_version: owner.api_version.into(),
            kind: owner.kind.into(),
            name: owner.name.into(),
            uid: owner.uid.into(),
            controller: owner.controller == Some(true),
        });
        let owner = OwnerRef::principal(&owners.collect::<Vec<_>>()).cloned();
        Self { labels: labels_from_api(metadata.labels), owner }
    }
}
