//! Finds the live Pods that the policy would place differently now. Pods are added one at a time,
//! and only a few words are kept about each that has drifted.

pub mod evict;
mod group;
mod idle;
mod live;
mod nodes;
mod owner;
mod pending;
mod report;
mod reserved;
mod storage;
mod unschedulable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use super::renewal::Difference;
pub use group::{DriftedPod, Group};
pub use idle::IdleWorkload;
pub use live::{LivePod, Obstacle};
pub use nodes::{Nodes, Volume};
pub use owner::TopOwner;
pub use pending::{NearMiss, PendingGroup, PendingPod};
pub use report::{DriftReport, ForeignValue, NamespacedOwner};
pub use reserved::{Offence, Offender, ReservedGroup, ReservedReport};
pub use unschedulable::Unschedulable;

use super::renewal::Renewal;
use super::status::Usage;
use crate::engine::kubernetes::{Facts, Node, OwnerRef, Workload};
use crate::engine::placement::Decision;
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use group::Drifted;
use owner::Remedy;
use pending::PlacedBy;
use reserved::{NextPod, ReservedSurvey};

const ONLY_THE_NAMESPACE: &str = "reservations need only the namespace, which the facts have";

/// The findings of a scan, while it is under way.
pub struct Drift {
    nodes: Nodes,
    pub namespaces_checked: usize,
    pub pods_checked: usize,
    /// Thousands of owners usually share a handful of differences.
    differences: BTreeSet<Arc<Difference>>,
    /// The drifted Pods, grouped by namespace, owner and difference.
    drifted: BTreeMap<(Text, TopOwner, Arc<Difference>), Drifted>,
    pending: BTreeMap<PlacedBy, Vec<PendingPod>>,
    idle: Vec<IdleWorkload>,
    /// The owners whose Pods have a value from another mutator, by that value.
    foreign: BTreeMap<String, BTreeSet<NamespacedOwner>>,
    pub unschedulable: Unschedulable,
    /// The namespace and name of each Deployment that stops all of its Pods before it starts new ones.
    pub recreating: BTreeSet<(Text, Text)>,
    /// The Pods at odds with a reservation. `None` if the policy has no reservations.
    reserved: Option<ReservedSurvey>,
    /// What each rule decides. It is counted only if a caller asks for that.
    pub usage: Option<Usage>,
    /// What rules could not inherit, and what could not be read.
    pub warnings: BTreeSet<String>,
}

impl Drift {
    pub fn new(policy: &Policy, namespaces_checked: usize, nodes: Vec<Node>) -> Self {
        Self {
            nodes: nodes.into(),
            namespaces_checked,
            pods_checked: 0,
            differences: BTreeSet::new(),
            drifted: BTreeMap::new(),
            pending: BTreeMap::new(),
            idle: Vec::new(),
            foreign: BTreeMap::new(),
            unschedulable: Unschedulable::default(),
            recreating: BTreeSet::new(),
            reserved: policy.reservations().next().map(|_| ReservedSurvey::default()),
            usage: None,
            warnings: BTreeSet::new(),
        }
    }

    /// Judges a Pod against the reservations. There is a `decision` if its namespace has opted in.
    pub fn hold_to_reservations(
        &mut self,
        policy: &Policy,
        (pod, top_owner): (&Renewal, Option<&OwnerRef>),
        decision: Option<&Decision>,
        facts: &Facts,
    ) {
        let Some(reserved) = &mut self.reserved else { return };
        let node = pod.new.node_name.as_ref().and_then(|name| self.nodes.get(name));
        let new_pod = NextPod::of(&pod.new, top_owner, decision, facts);
        self.warnings.extend(
            reserved
                .add(policy, &new_pod, &pod.foreign_tolerations(), node)
                .expect(ONLY_THE_NAMESPACE),
        );
    }

    /// Judges a workload that has no Pod now. `next_pod` is what `owner` would create.
    pub fn add_idle(
        &mut self,
        policy: &Policy,
        (next_pod, owner): (&Workload, &OwnerRef),
        decision: Option<&Decision>,
        facts: &Facts,
    ) {
        let new_pod = NextPod::of(next_pod, Some(owner), decision, facts);
        if let Some(reserved) = &mut self.reserved {
            reserved.add_idle(policy, &new_pod).expect(ONLY_THE_NAMESPACE);
        }
        if let Some((usage, decision)) = self.usage.as_mut().zip(decision) {
            let (namespace, owner) = (next_pod.namespace.clone(), new_pod.owner.clone());
            usage.add(&NamespacedOwner { namespace, owner }, 0, decision);
        }
        self.idle.extend(decision.and_then(|decision| {
            IdleWorkload::of(new_pod.owner, next_pod, decision, facts, &self.nodes)
        }));
    }

    /// Judges a Pod of a namespace that has opted in. `top_owner` is the last known link of its owner chain.
    pub fn add(
        &mut self,
        (pod, top_owner): (&Renewal, Option<&OwnerRef>),
        live: &LivePod,
        volumes: &[Volume],
        decision: &Decision,
    ) {
        self.pods_checked += 1;
        let (namespace, owner) = (live.namespace.clone(), TopOwner::of(&pod.new, top_owner));
        if let Some(usage) = &mut self.usage {
            let workload = NamespacedOwner { namespace: namespace.clone(), owner: owner.clone() };
            usage.add(&workload, 1, decision);
        }
        let notices = decision.selection.applying.iter().flat_map(|layer| &layer.notices);
        self.warnings.extend(notices.map(ToString::to_string));
        if let Some(pending) = PendingPod::of(pod, decision, volumes, &self.nodes) {
            self.pending.entry(PlacedBy::of(pod, owner.clone())).or_default().push(pending);
        }
        self.unschedulable.note(live, pod.running(), volumes, &self.nodes);
        for (value, _) in pod.foreign(decision).into_iter().filter(|(_, gives_way)| !gives_way) {
            let owner = NamespacedOwner { namespace: namespace.clone(), owner: owner.clone() };
            self.foreign.entry(value.to_string()).or_default().insert(owner);
        }
        let Some(difference) = pod.difference(decision) else { return };

        let (nodes, wanted) = (&self.nodes, &decision.as_scheduled());
        let misfits: Vec<String> = match live.node.as_ref().map(|name| nodes.get(name)) {
            Some(Some(node)) => node.misfits(wanted).map(|misfit| misfit.to_string()).collect(),
            Some(None) => vec!["the node no longer exists".into()],
            None => vec![],
        };
        let node_fits = live.node.is_some().then_some(misfits.is_empty());
        let stays = node_fits == Some(true);
        let is_held = volumes.iter().any(|volume| volume.affinity.is_none())
            || !(volumes.is_empty() || stays || nodes.any_fits(wanted, volumes));
        // A restart also replaces the siblings of a Pod that has no node, and no data, itself.
        let risks_data = live.node.is_some() || owner.remedy == Remedy::Restart;
        let key = (namespace, owner, shared(&mut self.differences, difference));
        let group = self.drifted.entry(key).or_insert_with(|| {
            let fitting = if stays { None } else { nodes.fitting(wanted, &[]).next() };
            Drifted {
                any_node_fits: stays || fitting.is_some(),
                node_pool: fitting.and_then(|node| nodes.pool_name(node)),
                data_at_risk: BTreeSet::new(),
                pods: Vec::with_capacity(1),
            }
        });
        group.data_at_risk.extend(live.storage.on_node().filter(|_| risks_data));
        group.pods.push(DriftedPod {
            name: live.name.clone(),
            node: live.node.clone(),
            node_fits,
            misfits,
            held_by: volumes.iter().filter(|_| is_held).map(Volume::to_string).collect(),
            is_ready: live.is_ready,
            has_set: live.set.is_some(),
        });
    }
}

/// Returns the one shared copy of `value`, adding it to `known` if it is new.
pub fn shared<T: Ord>(known: &mut BTreeSet<Arc<T>>, value: T) -> Arc<T> {
    let copy = known.get(&value).cloned().unwrap_or_else(|| Arc::new(value));
    known.insert(Arc::clone(&copy));
    copy
}
