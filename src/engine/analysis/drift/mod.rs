//! Live Pods that the policy would place differently now. It takes them one at a time, and keeps a
//! few words about each that has drifted.

pub mod evict;
mod live;
mod nodes;
mod pending;
mod remedy;
mod report;
mod reserved;
mod storage;
mod unschedulable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use live::{LivePod, Obstacle};
pub use nodes::{Nodes, Volume};
pub use pending::{PendingGroup, PendingPod};
pub use report::{Difference, DriftReport, DriftedPod, Group};
pub use reserved::{Offence, Offender, ReservedGroup, ReservedReport};
pub use unschedulable::Unschedulable;

use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Node, OwnerRef, Scheduling, Workload};
use crate::engine::placement::Decision;
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use pending::PlacedBy;
use report::{Drifted, TopOwner};
use reserved::ReservedSurvey;

pub struct Drift {
    nodes: Nodes,
    pub namespaces_checked: usize,
    pub pods_checked: usize,
    /// Thousands of owners usually share a handful of differences.
    differences: BTreeSet<Arc<Difference>>,
    /// By namespace, owner and difference.
    drifted: BTreeMap<(Text, TopOwner, Arc<Difference>), Drifted>,
    pending: BTreeMap<PlacedBy, Vec<PendingPod>>,
    pub unschedulable: Unschedulable,
    /// `None` if the policy has no reservations.
    reserved: Option<ReservedSurvey>,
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
            unschedulable: Unschedulable::default(),
            reserved: policy.reservations().next().map(|_| ReservedSurvey::default()),
            warnings: BTreeSet::new(),
        }
    }

    /// For every Pod of the installation's share. There is a `decision` if its namespace has opted in.
    pub fn hold_to_reservations(
        &mut self,
        policy: &Policy,
        pod: (&Workload, Option<&OwnerRef>),
        decision: Option<&Decision>,
        facts: &Facts,
    ) {
        let Some(reserved) = &mut self.reserved else { return };
        let anew = decision.map(Decision::as_scheduled);
        let node = pod.0.node_name.as_ref().and_then(|name| self.nodes.get(name));
        let added =
            reserved.add(policy, pod, anew.as_ref().unwrap_or(&pod.0.scheduling), node, facts);
        added.expect("reservations need only the namespace, which the facts have");
    }

    /// `top_owner` is the last known link of the Pod's owner chain.
    pub fn add(
        &mut self,
        (pod, top_owner): (&Workload, Option<&OwnerRef>),
        live: &LivePod,
        volumes: &[Volume],
        decision: &Decision,
    ) {
        self.pods_checked += 1;
        let notices = decision.selection.applying.iter().flat_map(|layer| &layer.notices);
        self.warnings.extend(notices.map(ToString::to_string));
        if let Some(pending) = PendingPod::of(pod, decision.own(pod), volumes, &self.nodes) {
            let placed = PlacedBy::of(pod, TopOwner::of(pod, top_owner));
            self.pending.entry(placed).or_default().push(pending);
        }
        if live.obstacle == Some(Obstacle::Unschedulable)
            && self.nodes.any_fits(&pod.scheduling, volumes)
        {
            self.unschedulable.add(live, &pod.scheduling);
        }
        let Some(difference) = Difference::of(&pod.scheduling, decision) else { return };

        let (nodes, wanted) = (&self.nodes, &decision.as_scheduled());
        let misfits: Vec<String> = match pod.node_name.as_ref().map(|name| nodes.get(name)) {
            Some(Some(node)) => node.misfits(wanted).map(|it| it.to_string()).collect(),
            Some(None) => vec!["the node no longer exists".into()],
            None => vec![],
        };
        let node_fits = pod.node_name.is_some().then_some(misfits.is_empty());
        let any_fits = |volumes| node_fits == Some(true) || nodes.any_fits(wanted, volumes);
        let is_held = volumes.iter().any(|it| it.affinity.is_none())
            || (!volumes.is_empty() && !any_fits(volumes));
        let difference = shared(&mut self.differences, difference);
        let key = (pod.namespace.clone(), TopOwner::of(pod, top_owner), difference);
        let group = self.drifted.entry(key).or_insert_with(|| Drifted {
            any_node_fits: any_fits(&[]),
            pods: Vec::with_capacity(1),
        });
        group.pods.push(DriftedPod {
            name: pod.name.clone(),
            node: pod.node_name.clone(),
            node_fits,
            misfits,
            held_by: volumes.iter().filter(|_| is_held).map(Volume::to_string).collect(),
            is_ready: live.is_ready,
            has_set: live.set.is_some(),
        });
    }
}

impl Difference {
    /// `None` if a Pod made now would have the same values. The rules' names alone are no drift.
    pub fn of(now: &Scheduling, decision: &Decision) -> Option<Self> {
        let only_in =
            |pod, other| Setting::only_in(pod, other).iter().map(Setting::to_string).collect();
        let difference = Self {
            rules: decision.selection.rules().map(|rule| rule.name.clone()).collect(),
            add: only_in(&decision.placed, now),
            remove: only_in(now, &decision.placed),
            denial: decision.denial().map(ToString::to_string),
        };
        let Self { add, remove, denial, .. } = &difference;
        (denial.is_some() || !add.is_empty() || !remove.is_empty()).then_some(difference)
    }
}

/// The one copy of `value` in `known`.
pub fn shared<T: Ord>(known: &mut BTreeSet<Arc<T>>, value: T) -> Arc<T> {
    let copy = known.get(&value).cloned().unwrap_or_else(|| Arc::new(value));
    known.insert(Arc::clone(&copy));
    copy
}
