//! Pods that wait for a node because of the values that podplacer gave them. That is no drift: the
//! policy may ask for just those values.

use serde::Serialize;

use super::nodes::{Nodes, Volume};
use super::owner::TopOwner;
use crate::engine::analysis::renewal::Renewal;
use crate::engine::fields::RULES;
use crate::engine::kubernetes::Scheduling;
use crate::engine::placement::Decision;
use crate::engine::text::Text;

/// The Pods of one owner that the same rules have placed.
#[derive(Serialize)]
pub struct PendingGroup {
    #[serde(flatten)]
    pub placed: PlacedBy,
    pub pods: Vec<PendingPod>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PlacedBy {
    pub namespace: Text,
    pub owner: TopOwner,
    /// The rules that placed the Pods at their admission, which may have been under an earlier policy.
    pub rules: Vec<Text>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingPod {
    pub name: Text,
    #[serde(flatten)]
    pub near_miss: NearMiss,
    pub volumes: Vec<String>,
}

/// Of the nodes that would fit a Pod without podplacer's values, the one that misses least.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NearMiss {
    pub nearest_node: String,
    pub misfits: Vec<String>,
}

impl PlacedBy {
    pub(super) fn of(pod: &Renewal, owner: TopOwner) -> Self {
        let names = pod.running().annotations.get(RULES);
        let rules = names.into_iter().flat_map(|names| names.split(',')).map(Text::from).collect();
        Self { namespace: pod.new.namespace.clone(), owner, rules }
    }
}

impl PendingPod {
    pub(super) fn of(
        pod: &Renewal,
        decision: &Decision,
        volumes: &[Volume],
        nodes: &Nodes,
    ) -> Option<Self> {
        if pod.new.node_name.is_some() {
            return None;
        }
        Some(Self {
            name: pod.new.name.clone(),
            near_miss: NearMiss::of(
                pod.running(),
                &pod.running_unplaced(decision),
                volumes,
                nodes,
            )?,
            volumes: volumes.iter().map(Volume::to_string).collect(),
        })
    }
}

impl NearMiss {
    /// Finds the near miss, if no node fits the Pod as it is `placed` and one would fit its `own` values.
    pub(super) fn of(
        placed: &Scheduling,
        own: &Scheduling,
        volumes: &[Volume],
        nodes: &Nodes,
    ) -> Option<Self> {
        if own == placed || nodes.any_fits(placed, volumes) {
            return None;
        }
        let nearest = nodes.fitting(own, volumes).min_by_key(|node| node.distance(placed))?;
        let misfits = nearest.misfits(placed).map(|misfit| misfit.to_string()).collect();
        Some(Self { nearest_node: nearest.to_string(), misfits })
    }
}
