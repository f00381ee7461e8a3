//! The drifted Pods of one owner. These types are part of `-o json`, so a field may be added but never changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::owner::TopOwner;
use crate::engine::analysis::renewal::Difference;
use crate::engine::kubernetes::PoolName;
use crate::engine::text::Text;

/// The Pods of one owner that differ in the same way.
#[derive(Serialize)]
pub struct Group {
    pub namespace: Text,
    pub owner: TopOwner,
    #[serde(flatten)]
    pub difference: Arc<Difference>,
    #[serde(flatten)]
    pub drifted: Drifted,
    /// The command that replaces the Pods. `None` if that would lose data or work, or give Pods that could not run.
    pub command: Option<String>,
    #[serde(skip)]
    pub withheld: Option<Withheld>,
}

/// Why a group has no command, though its own Pods could be replaced.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Withheld {
    #[error("a restart would also replace its other Pods, which cannot move")]
    Siblings,
    #[error(
        "a restart would stop all of its Pods at once. \
         --evict --dry-run gives the command, if there is room for the new ones"
    )]
    Recreate,
}

/// A group's Pods, and what would become of their replacements.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub any_node_fits: bool,
    /// The NodePool that fits, if no node that exists does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_pool: Option<PoolName>,
    /// The volumes whose data would not follow the Pods.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub data_at_risk: BTreeSet<String>,
    pub pods: Vec<DriftedPod>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedPod {
    pub name: Text,
    pub node: Option<Text>,
    pub node_fits: Option<bool>,
    pub misfits: Vec<String>,
    /// The Pod's volumes, if no node fits both them and a new Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_by: Vec<String>,
    #[serde(skip)]
    pub is_ready: bool,
    /// Whether a ReplicaSet or StatefulSet controls the Pod.
    #[serde(skip)]
    pub has_set: bool,
}

impl Drifted {
    /// Whether replacing the Pods would lose data, or give one of them a successor that could not run.
    pub(super) fn is_stuck(&self, difference: &Difference) -> bool {
        difference.denial.is_some()
            || !self.any_node_fits
            || !self.data_at_risk.is_empty()
            || self.pods.iter().any(|pod| !pod.held_by.is_empty())
    }
}
