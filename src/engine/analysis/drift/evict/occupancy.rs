//! What the Pods on each node take up, and which Pods they keep away. A dry run also books its own
//! moves here, so that two Pods are not promised one place.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use crate::engine::analysis::drift::{LivePod, Nodes, shared};
use crate::engine::kubernetes::{
    HasPeers, HostPort, Labels, Node, Operator, Peers, PodTerm, Requests, Required, Requirement,
    Resources, Scheduling, Term, TermList, Workload,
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
    /// The terms of the Pod's required affinity.
    seeks: Vec<Arc<PodTerm>>,
    host_ports: Vec<HostPort>,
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
            seeks: pod.scheduling.pod_terms[TermList::Required].clone(),
            host_ports: spec.requests.host_ports().collect(),
            device_claims: names.collect(),
        }
    }

    /// Whether one of this Pod's terms, which counts `peers`, counts `other`. A `namespaceSelector`
    /// is taken to match every namespace.
    fn counts(&self, peers: &Peers, other: &Self) -> bool {
        let is_in_scope = peers.namespace_selector.is_some()
            || peers.namespaces.contains(&other.namespace)
            || (peers.namespaces.is_empty() && other.namespace == self.namespace);
        is_in_scope
            && peers.label_selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
    }

    /// The topology keys by which this Pod must be kept apart from `other`.
    fn keys_against<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Text> {
        let terms = self.shuns.iter().map(|term| term.peers());
        terms.filter(|peers| self.counts(peers, other)).map(|peers| &peers.topology_key)
    }

    /// The scheduler takes another Pod as company only if it matches every term of the affinity.
    fn seeks(&self, other: &Self) -> bool {
        self.seeks.iter().all(|term| self.counts(term.peers(), other))
    }
}

/// Why none of the nodes that fit a Pod can take it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Crowding {
    #[error("the nodes that fit lack room for a new Pod's requests ({0} has too little {1})")]
    NoRoom(Text, Text),
    #[error("required anti-affinity keeps a new Pod off the nodes that fit and have room")]
    AntiAffinity,
    #[error("required Pod affinity keeps a new Pod off the nodes that fit and have room")]
    Affinity,
    #[error("a host port of the new Pod is taken on the nodes that fit and have room")]
    HostPort,
}

#[derive(Default)]
pub struct Occupancy {
    /// Each Pod with its seat, by UID. A seat is a node or NodePool, as it is displayed.
    pods: HashMap<Text, (Text, Occupant)>,
    /// The sum of the Pods' requests, by seat.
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

    /// Returns the Pod's seat, and what it took up there.
    pub fn remove(&mut self, uid: &str) -> Option<(Text, Occupant)> {
        let (node, occupant) = self.pods.remove(uid)?;
        self.requested.entry(node.clone()).or_default().subtract(&occupant.requests);
        Some((node, occupant))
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

    /// Of `candidates`, the one that would most likely take `new`, the replacement of `old`, which
    /// is `placed` so: the emptiest node that can, or else the first NodePool. `None` if there are
    /// no candidates.
    pub fn seat<'n>(
        &self,
        old: &LivePod,
        (new, placed): (&Occupant, &Scheduling),
        mut candidates: Vec<&'n Node>,
        nodes: &Nodes,
    ) -> Option<Result<&'n Node, Crowding>> {
        let first = *candidates.first()?;
        candidates.retain(|node| self.lacking(node, new).is_none());
        if candidates.is_empty() {
            return Some(Err(Crowding::NoRoom(seat_of(first), self.lacking(first, new)?.clone())));
        }

        let clashing = (self.others(old))
            .filter(|(_, other)| new.host_ports.iter().any(|port| other.host_ports.contains(port)));
        let taken: HashSet<_> = clashing.map(|(node, _)| node).collect();
        candidates.retain(|node| node.is_pool() || !taken.contains(&node.name));
        if candidates.is_empty() {
            return Some(Err(Crowding::HostPort));
        }

        let mut term = Term::default();
        for (requirements, crowding) in [
            (self.away_from_shunned(old, new, nodes), Crowding::AntiAffinity),
            (self.near_sought(old, new, nodes), Crowding::Affinity),
        ] {
            if requirements.is_empty() {
                continue;
            }
            term.match_expressions.extend(requirements);
            let neighbourhood = Required::from(vec![term.clone()]);
            let affinities: Vec<_> =
                placed.required.as_deref().into_iter().chain([&neighbourhood]).collect();
            candidates.retain(|node| node.matches(&placed.node_selector, &affinities));
            if candidates.is_empty() {
                return Some(Err(crowding));
            }
        }
        let load = |node: &Node| if node.is_pool() { f64::INFINITY } else { self.load(node, new) };
        candidates.into_iter().min_by(|a, b| load(a).total_cmp(&load(b))).map(Ok)
    }

    fn others<'a>(&'a self, old: &'a LivePod) -> impl Iterator<Item = &'a (Text, Occupant)> {
        self.pods.iter().filter(|(uid, _)| **uid != old.uid).map(|(_, seated)| seated)
    }

    /// What a node's labels must be to keep `new` from the Pods that it shuns, or that shun it.
    fn away_from_shunned(&self, old: &LivePod, new: &Occupant, nodes: &Nodes) -> Vec<Requirement> {
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for (node, other) in self.others(old) {
            for key in new.keys_against(other).chain(other.keys_against(new)) {
                places.entry(key).or_default().extend(label_of(nodes, node, key));
            }
        }
        let avoid = |(key, values): (&Text, BTreeSet<_>)| {
            Requirement::new(key.clone(), Operator::NotIn, Vec::from_iter(values))
        };
        places.into_iter().map(avoid).collect()
    }

    /// What a node's labels must be to bring `new` to the Pods that it seeks.
    fn near_sought(&self, old: &LivePod, new: &Occupant, nodes: &Nodes) -> Vec<Requirement> {
        let near = new.seeks.iter().map(|term| {
            let key = &term.peers().topology_key;
            let company = self.others(old).filter(|(_, other)| new.seeks(other));
            let places: BTreeSet<_> =
                company.filter_map(|(node, _)| label_of(nodes, node, key)).collect();
            // The first of a group of Pods that seek each other may go anywhere.
            let is_first = places.is_empty() && new.seeks(new);
            (!is_first).then(|| Requirement::new(key.clone(), Operator::In, Vec::from_iter(places)))
        });
        near.flatten().collect()
    }

    /// The amount of a resource that would be requested on `node` with `new` there.
    fn requested_with(&self, new: &Occupant, node: &Node, resource: &str) -> f64 {
        let before = self.requested.get(&seat_of(node)).map_or(0.0, |sum| sum.get(resource));
        before + new.requests.get(resource)
    }

    /// A resource of which `node` has too little left for `new`.
    fn lacking<'a>(&self, node: &Node, new: &'a Occupant) -> Option<&'a Text> {
        let mut asked =
            new.requests.iter().filter(|(_, amount)| *amount > 0.0).map(|(name, _)| name);
        asked.find(|name| self.requested_with(new, node, name) > node.capacity(name))
    }

    fn load(&self, node: &Node, new: &Occupant) -> f64 {
        let share =
            |name| self.requested_with(new, node, name) / node.allocatable.get(name).max(1.0);
        share("cpu") + share("memory")
    }
}

/// The name under which Pods are booked on a node or NodePool. The two may be namesakes.
pub fn seat_of(node: &Node) -> Text {
    if node.is_pool() { node.to_string().into() } else { node.name.clone() }
}

fn label_of(nodes: &Nodes, node: &str, key: &Text) -> Option<Text> {
    nodes.get(node)?.labels.get(key).cloned()
}
