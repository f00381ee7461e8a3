//! The report of `drift`. These types are `-o json`, so a field may be added but never changed.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::evict::Eviction;
use super::group::{Group, Withheld};
use super::owner::{Remedy, TopOwner};
use super::{Drift, IdleWorkload, PendingGroup, ReservedGroup, ReservedReport};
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<IdleWorkload>,
    #[serde(rename = "otherMutators", skip_serializing_if = "Vec::is_empty")]
    pub foreign: Vec<ForeignValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservations: Option<ReservedReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction: Option<Eviction>,
}

/// A value that running Pods have from another mutator, and that podplacer would not give them.
#[derive(Serialize)]
pub struct ForeignValue {
    pub value: String,
    pub owners: BTreeSet<NamespacedOwner>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct NamespacedOwner {
    pub namespace: Text,
    #[serde(flatten)]
    pub owner: TopOwner,
}

impl DriftReport {
    /// Groups the findings, and gives each group its command. `kubectl` is the start of a
    /// command line for the same cluster.
    pub fn new(drift: Drift, kubectl: &str) -> Self {
        let Drift {
            drifted,
            namespaces_checked,
            pods_checked,
            pending,
            idle,
            foreign,
            reserved,
            recreating,
            ..
        } = drift;
        let reservations = reserved.map(ReservedReport::from);
        let offences =
            reservations.iter().flat_map(|report| &report.groups).map(|group| &group.offence);
        let refused: BTreeSet<_> = offences
            .filter(|offence| offence.enforced && offence.refusal.is_some())
            .map(|offence| (&offence.namespace, &offence.owner))
            .collect();
        // A restart also replaces the Pods in its owner's other groups.
        let unrestartable: BTreeSet<_> = (drifted.iter())
            .filter(|((_, owner, difference), drifted)| {
                owner.remedy == Remedy::Restart && drifted.is_stuck(difference)
            })
            .map(|((namespace, owner, _), _)| (namespace.clone(), owner.clone()))
            .collect();
        let groups = drifted.into_iter().map(|((namespace, owner, difference), drifted)| {
            let is_stuck = drifted.is_stuck(&difference) || refused.contains(&(&namespace, &owner));
            let withheld = if is_stuck {
                None
            } else if unrestartable.contains(&(namespace.clone(), owner.clone())) {
                Some(Withheld::Siblings)
            } else {
                let key = (namespace.clone(), owner.name.clone());
                (owner.kind == "Deployment" && recreating.contains(&key))
                    .then_some(Withheld::Recreate)
            };
            let names: Vec<_> = drifted.pods.iter().map(|pod| &pod.name).collect();
            let command = (owner.remedy)
                .command(&format!("{kubectl} -n {namespace}"), &owner, &names)
                .filter(|_| !is_stuck && withheld.is_none());
            Group { namespace, owner, difference, drifted, command, withheld }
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
            idle,
            foreign: (foreign.into_iter())
                .map(|(value, owners)| ForeignValue { value, owners })
                .collect(),
            reservations,
            eviction: None,
        }
    }

    /// Adds what `--evict` did. The Pods that it moved no longer wait, nor sit on a reserved node.
    pub fn conclude(&mut self, eviction: Eviction) {
        let gone = eviction.moved.iter().filter(|_| !eviction.dry_run);
        let gone: HashMap<_, _> =
            gone.map(|moved| ((&moved.pod.namespace, &moved.pod.name), moved)).collect();
        self.pending.retain_mut(|PendingGroup { placed, pods }| {
            pods.retain(|pod| !gone.contains_key(&(&placed.namespace, &pod.name)));
            !pods.is_empty()
        });
        if let Some(reservations) = &mut self.reservations {
            reservations.groups.retain_mut(|ReservedGroup { offence, pods }| {
                let is_idle = pods.is_empty();
                // A refusal is of a new Pod, and so holds for the replacement.
                pods.retain(|pod| {
                    gone.get(&(&offence.namespace, &pod.name)).is_none_or(|moved| {
                        offence.refusal.is_some() && moved.replacement.is_some()
                    })
                });
                is_idle || !pods.is_empty()
            });
        }
        self.eviction = Some(eviction);
    }

    pub fn has_findings(&self) -> bool {
        self.eviction.as_ref().map_or(!self.groups.is_empty(), |eviction| !eviction.left.is_empty())
            || self.idle.iter().any(|workload| workload.denial.is_some())
            || self.reservations.as_ref().is_some_and(|report| !report.groups.is_empty())
    }
}
