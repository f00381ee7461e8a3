//! A reservation for each lasting taint, with `allow` entries for whatever tolerates it now.

use std::collections::{BTreeMap, BTreeSet};

use super::labels::{Scope, variable_for};
use super::sample::is_excluded;
use super::{Census, WorkloadName, grouped};
use crate::engine::kubernetes::{Facts, Node, Toleration, Workload};
use crate::engine::pattern::Glob;
use crate::engine::policy::{ANY_VALUE, Reservation};
use crate::engine::text::Text;
use crate::engine::yaml::Span;

/// The taints that say what state a node is in for a while, and not whom the node is for.
const PASSING_TAINTS: [&str; 18] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/*-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/*",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/*",
    "*OfClusterAutoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "*-taint.cluster-autoscaler.kubernetes.io/*",
    "karpenter.sh/disrupt*",
    "karpenter.sh/unregistered",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/*",
    "NodeWithImpairedVolumes",
    // Cilium and the CSI drivers of AWS keep Pods off a node until their agent runs there.
    "*/agent-not-ready",
];

/// For each lasting taint's key, who needs to be allowed what.
pub struct Claims(Vec<TaintClaims>);

struct TaintClaims {
    /// A reservation of the key that allows nothing, so that its breaches name all that is needed.
    closed: Reservation,
    /// The nodes and NodePools that have the taint, by their positions in the census.
    nodes: Vec<usize>,
    /// Each value and namespace that must be allowed, with the first workload that needs this.
    needed: BTreeMap<(Text, Text), WorkloadName>,
}

pub struct ImportedReservation<'a> {
    pub taint: &'a Text,
    pub nodes: Vec<&'a Node>,
    pub allow: Vec<AllowEntry<'a>>,
}

pub struct AllowEntry<'a> {
    pub value: Text,
    pub scope: Scope,
    /// One workload that needs the entry, for each namespace that has any.
    pub needed_by: Vec<&'a WorkloadName>,
}

impl Claims {
    pub fn on(nodes: &[Node]) -> Self {
        let passing = PASSING_TAINTS.map(Glob::new);
        let mut tainted = BTreeMap::<&str, BTreeSet<usize>>::new();
        for (position, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_starting()) {
            for key in node.taint_keys().filter(|key| !passing.iter().any(|glob| glob.matches(key)))
            {
                tainted.entry(key).or_default().insert(position);
            }
        }
        let claims = tainted.into_iter().map(|(key, nodes)| {
            let (name, span, taint) = (Text::default(), Span::default(), key.into());
            let (value, allow, accept_refusals, audit) = Default::default();
            let closed = Reservation { name, span, taint, value, allow, accept_refusals, audit };
            TaintClaims { closed, nodes: nodes.into_iter().collect(), needed: BTreeMap::new() }
        });
        Self(claims.collect())
    }

    /// Notes what the workload `name` needs for a `pod` that has these `tolerations`.
    pub fn add<'a>(
        &mut self,
        name: &WorkloadName,
        pod: &Workload,
        tolerations: impl Iterator<Item = &'a Toleration>,
        has_node_name: bool,
        facts: &'a Facts,
    ) {
        if self.0.is_empty() || is_excluded(&name.namespace) {
            return;
        }
        let of_class = facts.added_by(pod.scheduling.runtime_class()).map(|adds| &adds.tolerations);
        let tolerations: Vec<_> = tolerations.chain(of_class.into_iter().flatten()).collect();
        for TaintClaims { closed, needed, .. } in &mut self.0 {
            // Nothing tells whether a cluster adds tolerations for resources, so those count too.
            let breaches = [
                closed.breach(tolerations.iter().copied(), has_node_name, pod, facts),
                closed.breach_for_resource(pod, facts),
            ];
            for breach in breaches {
                let breach = breach.expect("without entries, a reservation needs no facts");
                for value in breach.into_iter().flat_map(|breach| breach.lacking) {
                    needed.entry((value, name.namespace.clone())).or_insert_with(|| name.clone());
                }
            }
        }
    }
}

impl Census {
    pub fn reservations(&self) -> Vec<ImportedReservation<'_>> {
        let reservations = self.claims.0.iter().map(|claims| ImportedReservation {
            taint: &claims.closed.taint,
            nodes: claims.nodes.iter().map(|position| &self.nodes[*position]).collect(),
            allow: self.entries_for(claims),
        });
        reservations.collect()
    }

    fn entries_for<'a>(&self, TaintClaims { needed, .. }: &'a TaintClaims) -> Vec<AllowEntry<'a>> {
        let needs = |value: &str, namespace: &Text| {
            needed.contains_key(&(Text::from(value), namespace.clone()))
        };
        let mut facts: Vec<_> = (needed.iter())
            .filter(|((_, namespace), _)| self.namespaces.contains_key(namespace))
            .map(|((value, namespace), workload)| (namespace, (value, workload)))
            .collect();
        facts.sort_by_key(|(namespace, _)| *namespace);
        let labels = self
            .explaining_labels(&facts, |(needed, _), _, value| (*needed == value).then_some(()));

        let by_value =
            facts.iter().zip(labels).filter_map(|((namespace, (value, workload)), label)| {
                let is_covered =
                    label.is_none() && *value != ANY_VALUE && needs(ANY_VALUE, namespace);
                let value = label.map_or_else(|| (*value).clone(), |label| variable_for(label));
                (!is_covered).then_some(((value, label), *workload))
            });
        let entries = grouped(by_value).into_iter().map(|((value, label), needed_by)| {
            let members = needed_by.iter().map(|workload| workload.namespace.clone()).collect();
            let scope = match label {
                Some(label) => self.scope_of(label, members, |other, _| !needs(ANY_VALUE, other)),
                None => Scope::Only(members),
            };
            AllowEntry { value, scope, needed_by }
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| (entry.value == ANY_VALUE, entry.value.clone()));
        entries
    }
}
