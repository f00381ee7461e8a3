//! What was found. These types are `-o json`, so a field may be added but never changed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::evict::Eviction;
use super::remedy::Remedy;
use super::{Drift, PendingGroup, ReservedGroup, ReservedReport};
use crate::engine::kubernetes::{OwnerRef, Workload};
use crate::engine::text::Text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftReport {
    version: u8,
    pub namespaces_checked: usize,
    pub pods_checked: usize,
    pub pods_drifted: usize,
    pub groups: Vec<Group>,
    pub pending: Vec<PendingGroup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservations: Option<ReservedReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction: Option<Eviction>,
}

/// The Pods of one owner that differ in the same way.
#[derive(Serialize)]
pub struct Group {
    pub namespace: Text,
    pub owner: TopOwner,
    #[serde(flatten)]
    pub difference: Arc<Difference>,
    #[serde(flatten)]
    pub drifted: Drifted,
    /// `None` if it would replace a Pod with one that is refused, or cut off from its volumes.
    pub command: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TopOwner {
    pub kind: Text,
    pub name: Text,
    #[serde(skip)]
    pub remedy: Remedy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub rules: Vec<Text>,
    pub add: Vec<String>,
    pub remove: Vec<String>,
    pub denial: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub any_node_fits: bool,
    pub pods: Vec<DriftedPod>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedPod {
    pub name: Text,
    pub node: Option<Text>,
    pub node_fits: Option<bool>,
    pub misfits: Vec<String>,
    /// Its volumes, if no node fits both them and a new Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_by: Vec<String>,
    #[serde(skip)]
    pub is_ready: bool,
    /// Whether a ReplicaSet or StatefulSet controls it.
    #[serde(skip)]
    pub has_set: bool,
}

impl TopOwner {
    /// `top` is the last known link of the Pod's owner chain. A Pod without one stands for itself.
    pub fn of(pod: &Workload, top: Option<&OwnerRef>) -> Self {
        let remedy = Remedy::of(OwnerRef::principal(&pod.owners), top);
        match top {
            Some(top) => Self { kind: top.kind.clone(), name: top.name.clone(), remedy },
            None => Self { kind: Text::new_static("Pod"), name: pod.name.clone(), remedy },
        }
    }
}

impl Drifted {
    /// Whether one of them would get a replacement that is refused, or cut off from its volumes.
    pub fn is_stuck(&self, difference: &Difference) -> bool {
        difference.denial.is_some() || self.pods.iter().any(|pod| !pod.held_by.is_empty())
    }
}

impl DriftReport {
    /// `kubectl` is the start of a command line for the same cluster.
    pub fn new(drift: Drift, kubectl: &str) -> Self {
        let Drift { drifted, namespaces_checked, pods_checked, pending, reserved, .. } = drift;
        // A restart also replaces the Pods in its owner's other groups.
        let unrestartable: BTreeSet<_> = (drifted.iter())
            .filter(|((_, owner, difference), drifted)| {
                owner.remedy == Remedy::Restart && drifted.is_stuck(difference)
            })
            .map(|((namespace, owner, _), _)| (namespace.clone(), owner.clone()))
            .collect();
        let groups = drifted.into_iter().map(|((namespace, owner, difference), drifted)| {
            let kubectl = format!("{kubectl} -n {namespace}");
            let is_safe = !drifted.is_stuck(&difference)
                && !unrestartable.contains(&(namespace.clone(), owner.clone()));
            let command = is_safe.then(|| owner.remedy.command(&kubectl, &owner, &drifted.pods));
            Group { namespace, owner, difference, drifted, command }
        });
        let groups: Vec<_> = groups.collect();
        let pods_drifted = groups.iter().map(|group| group.drifted.pods.len()).sum();
        Self {
            version: 1,
            namespaces_checked,
            pods_checked,
            pods_drifted,
            groups,
            pending: pending
                .into_iter()
                .map(|(placed, pods)| PendingGroup { placed, pods })
                .collect(),
            reservations: reserved.map(Into::into),
            eviction: None,
        }
    }

    /// Adds what `--evict` did. The Pods that it moved no longer wait, nor sit on a reserved node.
    pub fn conclude(&mut self, eviction: Eviction) {
        let gone = eviction.moved.iter().filter(|_| !eviction.dry_run);
        let gone: HashMap<_, _> = gone.map(|it| ((&it.pod.namespace, &it.pod.name), it)).collect();
        self.pending.retain_mut(|PendingGroup { placed, pods }| {
            pods.retain(|pod| !gone.contains_key(&(&placed.namespace, &pod.name)));
            !pods.is_empty()
        });
        if let Some(reservations) = &mut self.reservations {
            reservations.groups.retain_mut(|ReservedGroup { offence, pods }| {
                // A refusal is of a new Pod, and so holds for the replacement.
                pods.retain(|pod| {
                    gone.get(&(&offence.namespace, &pod.name))
                        .is_none_or(|it| offence.refusal.is_some() && it.replacement.is_some())
                });
                !pods.is_empty()
            });
        }
        self.eviction = Some(eviction);
    }

    pub fn has_findings(&self) -> bool {
        self.eviction.as_ref().map_or(!self.groups.is_empty(), |it| !it.left.is_empty())
            || self.reservations.as_ref().is_some_and(|it| !it.groups.is_empty())
    }
}
