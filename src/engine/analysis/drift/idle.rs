//! Workloads that have no Pod now, such as a CronJob between runs, and whose next Pod would not run.

use serde::Serialize;

use super::nodes::Nodes;
use super::owner::TopOwner;
use super::pending::NearMiss;
use crate::engine::kubernetes::{Facts, Workload};
use crate::engine::placement::Decision;
use crate::engine::text::Text;

#[derive(Serialize)]
pub struct IdleWorkload {
    pub namespace: Text,
    pub owner: TopOwner,
    pub rules: Vec<Text>,
    /// Why a rule would refuse the workload's next Pod.
    pub denial: Option<String>,
    /// The node that comes closest to fitting that Pod. `None` if the Pod would be refused.
    #[serde(flatten)]
    pub near_miss: Option<NearMiss>,
}

impl IdleWorkload {
    /// The finding about `next_pod`. `None` if podplacer would neither refuse it nor keep it from every node.
    pub(super) fn of(
        owner: TopOwner,
        next_pod: &Workload,
        decision: &Decision,
        facts: &Facts,
        nodes: &Nodes,
    ) -> Option<Self> {
        let rules: Vec<_> = decision.selection.rules().map(|rule| rule.name.clone()).collect();
        let denial = decision.denial().map(ToString::to_string);
        let mut near_miss = None;
        if denial.is_none() {
            if rules.is_empty() {
                return None;
            }
            let own = decision.own(next_pod);
            let own = own.clone().with_additions(facts.added_by(own.runtime_class()));
            near_miss = Some(NearMiss::of(&decision.as_scheduled(), &own, &[], nodes)?);
        }
        Some(Self { namespace: next_pod.namespace.clone(), owner, rules, denial, near_miss })
    }
}
