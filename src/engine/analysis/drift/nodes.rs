//! Where a Pod could go, given its placement and the volumes that it is bound to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::engine::kubernetes::{Labels, Node, PoolName, Required, Scheduling};
use crate::engine::text::Text;

/// A bound volume that only some nodes can reach.
#[derive(Clone)]
pub struct Volume {
    pub claim: Text,
    /// The nodes that can reach the volume. `None` if the volume is missing, so that no node can.
    pub affinity: Option<Arc<Required>>,
}

impl Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.affinity {
            Some(affinity) => write!(f, "volume {} ({affinity})", self.claim),
            None => write!(f, "volume {} (missing)", self.claim),
        }
    }
}

pub struct Nodes {
    by_name: BTreeMap<Text, Node>,
    pools: Vec<Node>,
}

impl From<Vec<Node>> for Nodes {
    fn from(mut nodes: Vec<Node>) -> Self {
        let pools = nodes.extract_if(.., |node| node.is_pool()).collect();
        Self { by_name: nodes.into_iter().map(|node| (node.name.clone(), node)).collect(), pools }
    }
}

impl Nodes {
    /// The node of this name. NodePools are left out.
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name)
    }

    /// The nodes, and then the NodePools, that admit `pod` and reach all of `volumes`. The NodePool
    /// that the Pod prefers most comes first.
    pub fn fitting(&self, pod: &Scheduling, volumes: &[Volume]) -> impl Iterator<Item = &Node> {
        let of_volumes: Option<Vec<_>> =
            volumes.iter().map(|volume| volume.affinity.as_deref()).collect();
        let reaches = move |node: &Node| match &of_volumes {
            None => false,
            // A NodePool has to make one node that suits both the Pod and its volumes.
            Some(affinities) if node.is_pool() => {
                let all: Vec<_> =
                    affinities.iter().copied().chain(pod.required.as_deref()).collect();
                node.matches(&pod.node_selector, &all)
            }
            Some(affinities) => node.matches(&Labels::new(), affinities),
        };
        let mut pools: Vec<_> = self.pools.iter().collect();
        pools.sort_by_cached_key(|pool| Reverse(preference(pod, pool)));
        self.by_name.values().chain(pools).filter(move |node| node.fits(pod) && reaches(node))
    }

    /// The nodes that the replacement `new` could go to, and that would end the drift of a Pod that
    /// should have had `wanted`. Another mutator may give `new` tolerations that `wanted` lacks.
    pub fn destinations(
        &self,
        wanted: &Scheduling,
        new: &Scheduling,
        volumes: &[Volume],
    ) -> impl Iterator<Item = &Node> {
        self.fitting(new, volumes).filter(|node| node.is_selected_by(wanted))
    }

    pub fn any_fits(&self, pod: &Scheduling, volumes: &[Volume]) -> bool {
        self.fitting(pod, volumes).next().is_some()
    }

    /// Whether some node has the labels that `pod` asks for, whatever its taints.
    pub fn any_is_selected_by(&self, pod: &Scheduling) -> bool {
        self.by_name.values().any(|node| node.is_selected_by(pod))
    }

    /// How a report names a NodePool, with its count of nodes. `None` unless `node` is one.
    pub fn pool_name(&self, node: &Node) -> Option<PoolName> {
        node.as_pool(self.by_name.values())
    }
}

/// The summed weight of the preferences of `pod` that `node` can meet.
fn preference(pod: &Scheduling, node: &Node) -> i64 {
    let met = pod.preferred.iter().filter(|preferred| {
        node.matches(&pod.node_selector, &[&vec![preferred.preference.clone()].into()])
    });
    met.map(|preferred| preferred.weight).sum()
}
