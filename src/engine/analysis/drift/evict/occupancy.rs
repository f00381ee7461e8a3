//! What the Pods on each node take up, and which Pods they keep away. A dry run also books its own
//! moves here, so that two Pods are not promised one place.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use crate::engine::analysis::drift::{LivePod, Nodes, shared};
use crate::engine::kubernetes::{
    HasPeers, Labels, Node, PodTerm, Requests, Resources, TermList, Workload,
};
use crate::engine::text::Text;

/// A Pod, as far as it stands in the way of others.
#[derive(Clone, Default)]
pub struct Occupant {
    pub namespace: Text,
    pub name: Text,
    labels: Arc<Labels>,
    requests: Resources,
    /// The terms of the Pod's required anti-affinity.
    shuns: Vec<Arc<PodTerm>>,
    /// The names of the Pod's ResourceClaims.
    pub device_claims: Vec<Text>,
}

/// The parts of a stored Pod that only an [`Occupant`] needs.
#[derive(Deserialize)]
pub struct Footprint {
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(flatten)]
    requests: Requests,
    #[serde(default)]
    resource_claims: Vec<DeviceClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    resource_claim_statuses: Vec<DeviceClaim>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceClaim {
    resource_claim_name: Option<Text>,
    /// Where Kubernetes 1.30 has the name.
    source: Option<Box<DeviceClaim>>,
}

impl Occupant {
    pub fn new(pod: &Workload, Footprint { spec, status }: Footprint) -> Self {
        let claims = spec.resource_claims.into_iter().chain(status.resource_claim_statuses);
        let names = claims.filter_map(|claim| {
            claim.resource_claim_name.or_else(|| claim.source?.resource_claim_name)
        });
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            labels: pod.labels.clone().into(),
            requests: spec.requests.total(),
            shuns: pod.scheduling.pod_terms[TermList::AntiRequired].clone(),
            device_claims: names.collect(),
        }
    }

    /// The topology keys by which this Pod must be kept apart from `other`. A `namespaceSelector` is
    /// taken to match every namespace, which can only leave a Pod where it is.
    fn keys_against<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Text> {
        let matching = self.shuns.iter().map(|term| term.peers()).filter(|peers| {
            let is_in_scope = peers.namespace_selector.is_some()
                || peers.namespaces.contains(&other.namespace)
                || (peers.namespaces.is_empty() && other.namespace == self.namespace);
            is_in_scope
                && peers
                    .label_selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(&other.labels))
        });
        matching.map(|peers| &peers.topology_key)
    }
}

/// Why none of the nodes that fit a Pod can take it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Crowding {
    #[error("the nodes that fit lack room for a new Pod's requests ({0} has too little {1})")]
    NoRoom(Text, Text),
    #[error("required anti-affinity keeps a new Pod off the nodes that fit and have room")]
    AntiAffinity,
}

#[derive(Default)]
pub struct Occupancy {
    /// Each Pod with its node, by UID.
    pods: HashMap<Text, (Text, Occupant)>,
    /// The sum of the Pods' requests, by node.
    requested: HashMap<Text, Resources>,
    /// The distinct sets of labels. The Pods of one owner usually share one.
    label_sets: BTreeSet<Arc<Labels>>,
}

impl Occupancy {
    pub fn insert(&mut self, uid: Text, node: Text, mut occupant: Occupant) {
        self.remove(&uid);
        occupant.labels = shared(&mut self.label_sets, Arc::unwrap_or_clone(occupant.labels));
        self.requested.entry(node.clone()).or_default().add(&occupant.requests);
        self.pods.insert(uid, (node, occupant));
    }

    pub fn remove(&mut self, uid: &str) {
        if let Some((node, occupant)) = self.pods.remove(uid) {
            self.requested.entry(node).or_default().subtract(&occupant.requests);
        }
    }

    /// The other Pods that have one of the ResourceClaims of `new`, the replacement of `old`: for
    /// each the claim, the Pod's name and its node.
    pub fn sharing_devices<'a>(
        &'a self,
        old: &'a LivePod,
        new: &'a Occupant,
    ) -> impl Iterator<Item = (&'a Text, &'a Text, &'a Text)> {
        new.device_claims.iter().flat_map(move |claim| {
            let users = self.others(old).filter(move |(_, other)| {
                other.namespace == new.namespace && other.device_claims.contains(claim)
            });
            users.map(move |(node, other)| (claim, &other.name, node))
        })
    }

    /// Of `candidates`, the node that the scheduler would most likely pick for `new`, the
    /// replacement of `old`: the emptiest that can take it. `None` if there are no candidates.
    pub fn seat<'n>(
        &self,
        old: &LivePod,
        new: &Occupant,
        candidates: &[&'n Node],
        nodes: &Nodes,
    ) -> Option<Result<&'n Node, Crowding>> {
        let first = candidates.first()?;
        let mut roomy: Vec<_> =
            candidates.iter().copied().filter(|node| self.lacking(node, new).is_none()).collect();
        if roomy.is_empty() {
            return Some(Err(Crowding::NoRoom(
                first.name.clone(),
                self.lacking(first, new)?.clone(),
            )));
        }
        let shunned = self.shunned(old, new, nodes);
        roomy.retain(|node| !node.labels.iter().any(|label| shunned.contains(&label)));
        let emptiest =
            roomy.into_iter().min_by(|a, b| self.load(a, new).total_cmp(&self.load(b, new)));
        Some(emptiest.ok_or(Crowding::AntiAffinity))
    }

    fn others<'a>(&'a self, old: &'a LivePod) -> impl Iterator<Item = &'a (Text, Occupant)> {
        self.pods.iter().filter(|(uid, _)| **uid != old.uid).map(|(_, seated)| seated)
    }

    /// The node labels that mark a place with a Pod that `new` shuns, or that shuns `new`.
    fn shunned<'a>(
        &'a self,
        old: &'a LivePod,
        new: &'a Occupant,
        nodes: &'a Nodes,
    ) -> HashSet<(&'a Text, &'a Text)> {
        let places = self.others(old).flat_map(|(node, other)| {
            let keys = new.keys_against(other).chain(other.keys_against(new));
            keys.filter_map(move |key| nodes.get(node)?.labels.get_key_value(key))
        });
        places.collect()
    }

    /// The amount of a resource that would be requested on `node` with `new` there.
    fn requested_with(&self, new: &Occupant, node: &Node, resource: &str) -> f64 {
        let before = self.requested.get(&node.name).map_or(0.0, |sum| sum.get(resource));
        before + new.requests.get(resource)
    }

    /// A resource of which `node` has too little left for `new`.
    fn lacking<'a>(&self, node: &Node, new: &'a Occupant) -> Option<&'a Text> {
        let mut asked =
            new.requests.iter().filter(|(_, amount)| *amount > 0.0).map(|(name, _)| name);
        let lacking =
            asked.find(|name| self.requested_with(new, node, name) > node.allocatable.get(name));
        lacking.filter(|_| !node.allocatable.is_empty())
    }

    fn load(&self, node: &Node, new: &Occupant) -> f64 {
        let share =
            |name| self.requested_with(new, node, name) / node.allocatable.get(name).max(1.0);
        share("cpu") + share("memory")
    }
}
