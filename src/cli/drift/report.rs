//! What was found. These types are `-o json`, so a field may be added but never changed.

use std::sync::Arc;

use serde::Serialize;

use super::remedy::Remedy;
use super::scan::Scan;
use crate::engine::kubernetes::{OwnerRef, Workload};
use crate::engine::text::Text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    version: u8,
    pub namespaces_checked: usize,
    pub pods_checked: usize,
    pub pods_drifted: usize,
    pub groups: Vec<Group>,
}

/// The Pods of one owner that differ in the same way.
#[derive(Serialize)]
pub struct Group {
    pub namespace: Text,
    pub owner: Owner,
    #[serde(flatten)]
    pub change: Arc<Change>,
    #[serde(flatten)]
    pub drifted: Drifted,
    /// `None` if new Pods would be refused.
    pub command: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
    #[serde(skip)]
    pub remedy: Remedy,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub rules: Vec<Text>,
    pub add: Vec<String>,
    pub remove: Vec<String>,
    pub denial: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub any_node_fits: bool,
    pub pods: Vec<Pod>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pod {
    pub name: Text,
    pub node: Option<Text>,
    pub node_fits: Option<bool>,
    pub misfits: Vec<String>,
}

impl Owner {
    /// `top` is the last known link of the Pod's owner chain. A Pod without one stands for itself.
    pub fn of(pod: &Workload, top: Option<&OwnerRef>) -> Self {
        let remedy = Remedy::of(OwnerRef::principal(&pod.owners), top);
        match top {
            Some(top) => Self { kind: top.kind.clone(), name: top.name.clone(), remedy },
            None => Self { kind: Text::new_static("Pod"), name: pod.name.clone(), remedy },
        }
    }
}

impl Report {
    /// `kubectl` is the start of a command line for the same cluster.
    pub fn new(scan: Scan, namespaces_checked: usize, kubectl: &str) -> Self {
        let groups = scan.drifted.into_iter().map(|((namespace, owner, change), drifted)| {
            let kubectl = format!("{kubectl} -n {namespace}");
            let command = (change.denial.is_none())
                .then(|| owner.remedy.command(&kubectl, &owner, &drifted.pods));
            Group { namespace, owner, change, drifted, command }
        });
        let groups: Vec<_> = groups.collect();
        let pods_drifted = groups.iter().map(|group| group.drifted.pods.len()).sum();
        Self { version: 1, namespaces_checked, pods_checked: scan.checked, pods_drifted, groups }
    }
}
