//! Where a Pod could go, given its placement and the volumes that it is bound to.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::engine::kubernetes::{Node, Required, Scheduling};
use crate::engine::text::Text;

/// A bound volume that only some nodes can reach.
#[derive(Clone)]
pub struct Volume {
    pub claim: Text,
    /// `None` if the volume is missing, so that no node can.
    pub affinity: Option<Arc<Required>>,
}

impl Volume {
    fn is_within_reach_of(&self, node: &Node) -> bool {
        self.affinity.as_ref().is_some_and(|it| it.matches(&node.name, &node.labels))
    }
}

impl Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.affinity {
            Some(affinity) => write!(f, "volume {} ({affinity})", self.claim),
            None => write!(f, "volume {} (missing)", self.claim),
        }
    }
}

pub struct Nodes(BTreeMap<Text, Node>);

impl From<Vec<Node>> for Nodes {
    fn from(nodes: Vec<Node>) -> Self {
        Self(nodes.into_iter().map(|node| (node.name.clone(), node)).collect())
    }
}

impl Nodes {
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.0.get(name)
    }

    /// Those that admit `pod` and reach all of `volumes`.
    pub fn fitting(&self, pod: &Scheduling, volumes: &[Volume]) -> impl Iterator<Item = &Node> {
        self.0
            .values()
            .filter(|node| volumes.iter().all(|it| it.is_within_reach_of(node)) && node.fits(pod))
    }

    /// One that would end the drift of `pod`, and that its replacement could go to.
    pub fn destination(
        &self,
        pod: &Scheduling,
        new: &Scheduling,
        volumes: &[Volume],
    ) -> Option<&Node> {
        self.fitting(new, volumes).find(|node| node.fits(pod))
    }

    pub fn any_fits(&self, pod: &Scheduling, volumes: &[Volume]) -> bool {
        self.fitting(pod, volumes).next().is_some()
    }
}
