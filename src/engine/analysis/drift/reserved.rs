//! Live Pods, and workloads without one, that are at odds with a reservation. Audited reservations
//! count as well as enforced ones.

use std::collections::BTreeMap;

use serde::Serialize;

use super::owner::TopOwner;
use crate::engine::kubernetes::{Facts, Need, Node, OwnerRef, Scheduling, Toleration, Workload};
use crate::engine::placement::Decision;
use crate::engine::policy::{Policy, Reservation};
use crate::engine::text::Text;

#[derive(Default)]
pub struct ReservedSurvey {
    pods_checked: usize,
    found: BTreeMap<Offence, Vec<Offender>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReservedReport {
    pub pods_checked: usize,
    pub groups: Vec<ReservedGroup>,
}

/// The Pods of one owner that are at odds with one reservation in the same way.
#[derive(Serialize)]
pub struct ReservedGroup {
    #[serde(flatten)]
    pub offence: Offence,
    /// The owner's Pods, of which a workload that is idle has none.
    pub pods: Vec<Offender>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Offence {
    pub namespace: Text,
    pub owner: TopOwner,
    pub reservation: Text,
    pub enforced: bool,
    /// Why a new Pod would be refused.
    pub refusal: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offender {
    pub name: Text,
    pub node: Option<Text>,
    /// The taint of the Pod's node, if the Pod's namespace has no right to it.
    pub reserved_taint: Option<String>,
}

/// The Pod that an owner would create next.
pub(super) struct NextPod<'a> {
    pod: &'a Workload<'a>,
    pub owner: TopOwner,
    /// The Pod's placement, as admission would leave it.
    placed: Scheduling,
    facts: &'a Facts,
}

impl<'a> NextPod<'a> {
    /// There is a `decision` if the Pod's namespace has opted in.
    pub fn of(
        pod: &'a Workload<'a>,
        top_owner: Option<&OwnerRef>,
        decision: Option<&Decision>,
        facts: &'a Facts,
    ) -> Self {
        let placed = decision.map_or(&pod.scheduling, |decision| &decision.placed);
        let placed = placed.clone().with_additions(facts.added_by(placed.runtime_class()));
        Self { pod, owner: TopOwner::of(pod, top_owner), placed, facts }
    }

    fn offence(&self, reservation: &Reservation, has_node_name: bool) -> Result<Offence, Need> {
        let breach = reservation.breach(
            self.placed.tolerations.iter(),
            has_node_name,
            self.pod,
            self.facts,
        )?;
        Ok(Offence {
            namespace: self.pod.namespace.clone(),
            owner: self.owner.clone(),
            reservation: reservation.name.clone(),
            enforced: !reservation.audit,
            refusal: breach.map(|breach| breach.to_string()),
        })
    }
}

impl ReservedSurvey {
    /// Judges a Pod that runs on `node`, with the tolerations `foreign` from another mutator. Returns a
    /// warning for each reservation that would refuse only those.
    pub(super) fn add(
        &mut self,
        policy: &Policy,
        new: &NextPod,
        foreign: &[&Toleration],
        node: Option<&Node>,
    ) -> Result<Vec<String>, Need> {
        self.pods_checked += 1;
        let (NextPod { pod, facts, .. }, mut warnings) = (new, Vec::new());
        for reservation in policy.reservations().filter(|_| !pod.is_mirror()) {
            let offence = new.offence(reservation, pod.arrives_with_node_name(true))?;
            if let (None, Some(breach)) =
                (&offence.refusal, reservation.breach(foreign.iter().copied(), false, pod, facts)?)
            {
                warnings.push(format!("another mutator adds a toleration that would get new Pods refused while it runs: {breach}"));
            }
            let mut reserved_taint = None;
            for value in node.into_iter().flat_map(|node| node.values_of_taint(&reservation.taint))
            {
                if reservation.reserves(value)
                    && !reservation.allowed(&pod.namespace, facts)?.has(value)
                {
                    reserved_taint = Some(format!("{}={value}", reservation.taint));
                }
            }
            if offence.refusal.is_some() || reserved_taint.is_some() {
                let offender = Offender {
                    name: pod.name.clone(),
                    node: pod.node_name.clone(),
                    reserved_taint,
                };
                self.found.entry(offence).or_default().push(offender);
            }
        }
        Ok(warnings)
    }

    pub(super) fn add_idle(&mut self, policy: &Policy, new: &NextPod) -> Result<(), Need> {
        for reservation in policy.reservations() {
            let offence = new.offence(reservation, new.pod.node_name.is_some())?;
            if offence.refusal.is_some() {
                self.found.entry(offence).or_default();
            }
        }
        Ok(())
    }
}

impl From<ReservedSurvey> for ReservedReport {
    fn from(ReservedSurvey { pods_checked, found }: ReservedSurvey) -> Self {
        Self {
            pods_checked,
            groups: found
                .into_iter()
                .map(|(offence, pods)| ReservedGroup { offence, pods })
                .collect(),
        }
    }
}
