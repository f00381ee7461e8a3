//! What each rule places now, and what each audited reservation would refuse.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::engine::analysis::drift::{NamespacedOwner, ReservedGroup};
use crate::engine::fields::Fate;
use crate::engine::placement::{Decision, Exemption, Outcome};
use crate::engine::policy::{Policy, Rule, RuleId};
use crate::engine::text::Text;

/// The counts of a scan that is under way.
#[derive(Default)]
pub struct Usage(HashMap<RuleId, Tally>);

#[derive(Default, Serialize)]
pub struct Tally {
    /// Whether the rule applies to any workload, even if it decides nothing there.
    pub applies: bool,
    /// The workloads for which the rule decides something, with or without a Pod now.
    pub workloads: BTreeSet<NamespacedOwner>,
    pub pods: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    pub rules: Vec<RuleUsage>,
    pub audited_reservations: Vec<AuditedReservation>,
}

#[derive(Serialize)]
pub struct RuleUsage {
    pub policy: Text,
    pub name: Text,
    pub audit: bool,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditedReservation {
    pub name: Text,
    pub would_refuse: Vec<Refused>,
}

/// A workload whose next Pod a reservation would refuse.
#[derive(Serialize)]
pub struct Refused {
    #[serde(flatten)]
    pub workload: NamespacedOwner,
    pub pods: usize,
    pub reason: String,
}

impl Usage {
    /// Counts a `decision` for `workload`. `pods` is 1 for a running Pod, and 0 for the next Pod of a
    /// workload that has none.
    pub fn add(&mut self, workload: &NamespacedOwner, pods: usize, decision: &Decision) {
        for rule in decision.selection.rules() {
            let tally = self.0.entry(rule.id).or_default();
            tally.applies = true;
            if has_a_say(rule, decision) {
                tally.workloads.insert(workload.clone());
                tally.pods += pods;
            }
        }
    }

    /// `offences` are the workloads that the same scan found at odds with a reservation.
    pub fn report(mut self, policy: &Policy, offences: &[ReservedGroup]) -> UsageReport {
        let rules = policy.rules().map(|rule| RuleUsage {
            policy: rule.policy.clone(),
            name: rule.name.clone(),
            audit: rule.audit,
            tally: self.0.remove(&rule.id).unwrap_or_default(),
        });
        let audited = policy.reservations().filter(|reservation| reservation.audit);
        let audited = audited.map(|reservation| AuditedReservation {
            name: reservation.name.clone(),
            would_refuse: (offences.iter())
                .filter(|group| {
                    group.offence.reservation == reservation.name && !group.offence.enforced
                })
                .filter_map(Refused::among)
                .collect(),
        });
        UsageReport { rules: rules.collect(), audited_reservations: audited.collect() }
    }
}

impl Refused {
    fn among(ReservedGroup { offence, pods }: &ReservedGroup) -> Option<Self> {
        let (namespace, owner) = (offence.namespace.clone(), offence.owner.clone());
        let workload = NamespacedOwner { namespace, owner };
        Some(Self { workload, pods: pods.len(), reason: offence.refusal.clone()? })
    }
}

/// Whether `rule`, which applies, has any effect on the `decision`.
fn has_a_say(rule: &Rule, decision: &Decision) -> bool {
    if let Outcome::Skipped(Exemption::Rule(skipping)) = decision.outcome {
        return skipping.id == rule.id;
    }
    let counts = |fate| fate == Fate::Holds || (fate == Fate::Refused && rule.is_mandatory());
    decision.merged().any(|(supplied, fate)| supplied.rule.id == rule.id && counts(fate))
        || decision.layers.lost.iter().any(|(_, winner)| winner.id == rule.id)
        || rule.patch_jobs.is_some()
}
