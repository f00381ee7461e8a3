//! Whether a placement admits a node, by its labels and taints. A NodePool counts as a node too.

use std::fmt::{self, Display};

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::node_pool::{POOL_LABEL, PoolOffer};
use super::{Required, Requirement, Resources, Scheduling};
use crate::engine::kubernetes::{Labels, labels_from_api};
use crate::engine::text::{Text, counted};

#[derive(PartialEq, Deserialize)]
#[serde(from = "StoredNode")]
pub struct Node {
    pub name: Text,
    pub labels: Labels,
    /// The resources that the node has for Pods. Empty if they are not known.
    pub allocatable: Resources,
    taints: Vec<api::Taint>,
    /// The nodes that a NodePool can make, which it has in place of labels. `None` for a real node.
    offer: Option<Box<PoolOffer>>,
}

/// A Node object without most of its status, which is large.
#[derive(Deserialize)]
struct StoredNode {
    metadata: ObjectMeta,
    spec: Option<api::NodeSpec>,
    status: Option<NodeStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    allocatable: Resources,
}

/// A NodePool, as reports name it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PoolName {
    pub name: Text,
    /// How many nodes the pool has now.
    pub nodes: usize,
}

impl From<StoredNode> for Node {
    fn from(node: StoredNode) -> Self {
        const CORDONED: &str = "node.kubernetes.io/unschedulable";
        let spec = node.spec.unwrap_or_default();
        let mut taints = binding(spec.taints.unwrap_or_default());
        if spec.unschedulable == Some(true) && taints.iter().all(|taint| taint.key != CORDONED) {
            let (key, effect) = (CORDONED.into(), "NoSchedule".into());
            taints.push(api::Taint { key, effect, ..api::Taint::default() });
        }
        Self {
            name: node.metadata.name.unwrap_or_default().into(),
            labels: labels_from_api(node.metadata.labels),
            allocatable: node.status.unwrap_or_default().allocatable,
            taints,
            offer: None,
        }
    }
}

/// Keeps the `taints` that keep Pods off a node, which are all but `PreferNoSchedule`.
fn binding(mut taints: Vec<api::Taint>) -> Vec<api::Taint> {
    taints.retain(|taint| taint.effect != "PreferNoSchedule");
    taints
}

/// What keeps a Pod off a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Misfit<'a> {
    Selector(&'a Text, &'a Text),
    Affinity(&'a Required),
    Taint(&'a api::Taint),
    /// Why a NodePool makes no node now.
    Closed(&'a str),
}

impl Node {
    /// The node that the NodePool of this name would make.
    pub(super) fn to_come(name: Text, taints: Vec<api::Taint>, offer: PoolOffer) -> Self {
        let (labels, allocatable) = Default::default();
        Self { name, labels, allocatable, taints: binding(taints), offer: Some(offer.into()) }
    }

    /// How much of a resource Pods may request here in all. A NodePool is bound only by its limits.
    pub fn capacity(&self, resource: &str) -> f64 {
        match &self.offer {
            Some(offer) => {
                let limit = offer.headroom.iter().find(|(name, _)| *name == resource);
                limit.map_or(f64::INFINITY, |(_, left)| left)
            }
            None if self.allocatable.is_empty() => f64::INFINITY,
            None => self.allocatable.get(resource),
        }
    }

    pub fn is_pool(&self) -> bool {
        self.offer.is_some()
    }

    /// The NodePool's name, with the number of its nodes among `all`. `None` for a real node.
    pub fn as_pool<'a>(&self, all: impl IntoIterator<Item = &'a Self>) -> Option<PoolName> {
        let is_member = |node: &&Self| node.labels.get(POOL_LABEL) == Some(&self.name);
        self.is_pool().then(|| PoolName {
            name: self.name.clone(),
            nodes: all.into_iter().filter(is_member).count(),
        })
    }

    /// Sorts nodes before NodePools, and each by name. Of two entries with one name, the later
    /// stays.
    pub fn in_order(mut nodes: Vec<Self>) -> Vec<Self> {
        let key = |node: &Self| (node.is_pool(), node.name.clone());
        nodes.reverse();
        nodes.sort_by_key(key);
        nodes.dedup_by(|a, b| key(a) == key(b) && !a.name.is_empty());
        nodes
    }

    /// Whether the node's labels match `selector` and each of `affinities`. A NodePool must be able
    /// to make one node that matches them all.
    pub fn matches(&self, selector: &Labels, affinities: &[&Required]) -> bool {
        let Some(offer) = &self.offer else {
            return selector.iter().all(|(key, value)| self.can_have(key, value))
                && affinities.iter().all(|required| required.matches(&self.name, &self.labels));
        };
        let selector = selector.clone().into_iter();
        let wanted: Vec<_> = selector.map(|(key, value)| Requirement::equals(key, value)).collect();
        offer.allows(&wanted.iter().collect::<Vec<_>>(), affinities)
    }

    /// Whether the node's labels suit `pod`. Taints are ignored.
    pub fn is_selected_by(&self, pod: &Scheduling) -> bool {
        self.matches(&pod.node_selector, pod.required.as_deref().as_slice())
    }

    fn can_have(&self, key: &Text, value: &Text) -> bool {
        match &self.offer {
            Some(offer) => offer.allows(&[&Requirement::equals(key.clone(), value.clone())], &[]),
            None => self.labels.get(key) == Some(value),
        }
    }

    /// The reasons why a Pod with this placement cannot be put on the node. There are none if it
    /// fits.
    pub fn misfits<'a>(&'a self, pod: &'a Scheduling) -> impl Iterator<Item = Misfit<'a>> {
        let unmet = pod.node_selector.iter().filter(|(key, value)| !self.can_have(key, value));
        let unmatched = pod.required.iter().filter(|required| {
            // A selector entry that rules the node out by itself is not the affinity's fault.
            let mut selector =
                if self.is_pool() { pod.node_selector.clone() } else { Labels::new() };
            selector.retain(|key, value| self.can_have(key, value));
            !self.matches(&selector, &[required])
        });
        let closed = self.offer.iter().filter_map(|offer| offer.closed_by.as_deref());
        let untolerated = self.taints.iter().filter(|taint| {
            let value = taint.value.as_deref().unwrap_or_default();
            !pod.tolerations
                .iter()
                .any(|toleration| toleration.tolerates(&taint.key, value, &taint.effect))
        });
        unmet
            .map(|(key, value)| Misfit::Selector(key, value))
            .chain(unmatched.map(|required| Misfit::Affinity(required)))
            .chain(untolerated.map(Misfit::Taint))
            .chain(closed.map(Misfit::Closed))
    }

    /// How far the node is from admitting `pod`, as a key to sort by. Misfits of labels count
    /// first, because a node that is selected but tainted is most likely the intended node.
    pub fn distance(&self, pod: &Scheduling) -> (usize, usize) {
        self.misfits(pod).fold((0, 0), |(by_label, all), misfit| {
            let is_by_label = matches!(misfit, Misfit::Selector(..) | Misfit::Affinity(_));
            (by_label + usize::from(is_by_label), all + 1)
        })
    }

    /// The values of the node's taints with this key. Taints that keep no Pod off are left out.
    pub fn values_of_taint(&self, key: &str) -> impl Iterator<Item = &str> {
        let taints = self.taints.iter().filter(move |taint| taint.key == key);
        taints.map(|taint| taint.value.as_deref().unwrap_or_default())
    }

    /// The keys of the taints that keep Pods off the node.
    pub fn taint_keys(&self) -> impl Iterator<Item = &str> {
        self.taints.iter().map(|taint| taint.key.as_str())
    }

    /// Whether Karpenter has made this node, and still waits for its startup taints to go.
    pub fn is_starting(&self) -> bool {
        self.labels.contains_key(POOL_LABEL)
            && !self.labels.contains_key("karpenter.sh/initialized")
    }

    pub fn fits(&self, pod: &Scheduling) -> bool {
        self.misfits(pod).next().is_none()
    }
}

/// Shows a node by its name, and a NodePool as `NodePool spot`.
impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_pool() { "NodePool " } else { "" }, self.name)
    }
}

impl Display for PoolName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "NodePool {} ({} now)", self.name, counted(self.nodes, "node"))
    }
}

impl Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selector(key, value) => write!(f, "nodeSelector {key}={value}"),
            Self::Affinity(required) => write!(f, "required affinity {required}"),
            Self::Closed(cause) => f.write_str(cause),
            Self::Taint(api::Taint { key, value, effect, .. }) => match value.as_deref() {
                None | Some("") => write!(f, "taint {key}:{effect}"),
                Some(value) => write!(f, "taint {key}={value}:{effect}"),
            },
        }
    }
}
