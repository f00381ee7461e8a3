//! Pods that wait for a node because of the values that podplacer gave them. That is no drift: the
//! policy may ask for just those values.

use serde::Serialize;

use super::nodes::{Nodes, Volume};
use super::report::TopOwner;
use crate::engine::fields::RULES;
use crate::engine::kubernetes::{Scheduling, Workload};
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
    /// At admission, which may have been under an earlier policy.
    pub rules: Vec<Text>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingPod {
    pub name: Text,
    /// Of the nodes that would fit without podplacer's values, the one that misses least.
    pub nearest_node: Text,
    pub misfits: Vec<String>,
    pub volumes: Vec<String>,
}

impl PlacedBy {
    pub(super) fn of(pod: &Workload, owner: TopOwner) -> Self {
        let rules = pod.scheduling.annotations.get(RULES).into_iter().flat_map(|it| it.split(','));
        Self { namespace: pod.namespace.clone(), owner, rules: rules.map(Text::from).collect() }
    }
}

impl PendingPod {
    /// `Some` if no node fits `pod`, and one would fit what it asked for itself, which is `own`.
    pub(super) fn of(
        pod: &Workload,
        own: &Scheduling,
        volumes: &[Volume],
        nodes: &Nodes,
    ) -> Option<Self> {
        let placed = &pod.scheduling;
        if pod.node_name.is_some() || own == placed || nodes.any_fits(placed, volumes) {
            return None;
        }
        let nearest = nodes.fitting(own, volumes).min_by_key(|node| node.distance(placed))?;
        Some(Self {
            name: pod.name.clone(),
            nearest_node: nearest.name.clone(),
            misfits: nearest.misfits(placed).map(|it| it.to_string()).collect(),
            volumes: volumes.iter().map(Volume::to_string).collect(),
        })
    }
}
