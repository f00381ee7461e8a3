//! What was found. These types are `-o json`, so a field may be added but never changed.

use std::sync::Arc;

use serde::Serialize;

use super::remedy::Remedy;
use super::{Drift, ReservedReport};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservations: Option<ReservedReport>,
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
    /// `None` if new Pods would be refused.
    pub command: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TopOwner {
    pub kind: Text,
    pub name: Text,
    #[serde(skip)]
    pub remedy: Remedy,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

impl DriftReport {
    /// `kubectl` is the start of a command line for the same cluster.
    pub fn new(drift: Drift, kubectl: &str) -> Self {
        let Drift { drifted, namespaces_checked, pods_checked, reserved, .. } = drift;
        let groups = drifted.into_iter().map(|((namespace, owner, difference), drifted)| {
            let kubectl = format!("{kubectl} -n {namespace}");
            let command = (difference.denial.is_none())
                .then(|| owner.remedy.command(&kubectl, &owner, &drifted.pods));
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
            reservations: reserved.map(Into::into),
        }
    }

    pub fn has_findings(&self) -> bool {
        !self.groups.is_empty()
            || self.reservations.as_ref().is_some_and(|it| !it.groups.is_empty())
    }
}
