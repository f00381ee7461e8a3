//! Live Pods that are at odds with a reservation, whether it is enforced or only audited.

use std::collections::BTreeMap;

use serde::Serialize;

use super::report::TopOwner;
use crate::engine::kubernetes::{Facts, Need, Node, OwnerRef, Scheduling, Workload};
use crate::engine::policy::Policy;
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
    /// The taint of its node that its namespace has no right to.
    pub reserved_taint: Option<String>,
}

impl ReservedSurvey {
    /// `anew` is what a new Pod in its place would have, and `node` is where it runs.
    pub(super) fn add(
        &mut self,
        policy: &Policy,
        (pod, top_owner): (&Workload, Option<&OwnerRef>),
        anew: &Scheduling,
        node: Option<&Node>,
        facts: &Facts,
    ) -> Result<(), Need> {
        self.pods_checked += 1;
        for reservation in policy.reservations().filter(|_| !pod.is_mirror()) {
            let breach = reservation.breach(anew.tolerations.iter(), false, pod, facts)?;
            let mut reserved_taint = None;
            for value in node.into_iter().flat_map(|node| node.values_of_taint(&reservation.taint))
            {
                if reservation.reserves(value)
                    && !reservation.allowed(&pod.namespace, facts)?.has(value)
                {
                    reserved_taint = Some(format!("{}={value}", reservation.taint));
                }
            }
            if breach.is_some() || reserved_taint.is_some() {
                let offence = Offence {
                    namespace: pod.namespace.clone(),
                    owner: TopOwner::of(pod, top_owner),
                    reservation: reservation.name.clone(),
                    enforced: !reservation.audit,
                    refusal: breach.map(|breach| breach.to_string()),
                };
                let offender = Offender {
                    name: pod.name.clone(),
                    node: pod.node_name.clone(),
                    reserved_taint,
                };
                self.found.entry(offence).or_default().push(offender);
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
