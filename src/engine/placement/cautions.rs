//! Warnings about results that follow from the policy, but that nobody is likely to want.

use std::collections::HashSet;

use super::{Conflict, Decision, Notice, Supplied};
use crate::engine::fields::{Blocker, Fate, Merge, MergeInput, Offer, OnConflict, Setting};

const ASSISTANT_ANNOTATION: &str = "pipeline.tekton.dev/affinity-assistant";

pub(super) fn about<'p>(decision: &Decision<'p>, input: MergeInput) -> Vec<Notice<'p>> {
    let mut notices = overruled(decision, input);
    notices.extend(stranded(decision, input));
    notices.extend(parted_from_assistant(decision));
    notices
}

/// Warns of each value that a rule insisted on, and that a later rule with no `onConflict`
/// displaced, if the workload so escapes a denial or a runtime class.
fn overruled<'p>(decision: &Decision<'p>, input: MergeInput) -> Vec<Notice<'p>> {
    let lost = decision.layers.lost.iter().filter(|(lost, to)| {
        lost.rule.on_conflict != OnConflict::Keep && !to.states_on_conflict && lost.rule.id != to.id
    });
    let mut notices = Vec::new();
    let mut denying = Vec::new();
    for (lost, to) in lost {
        if matches!(*lost.setting, Setting::RuntimeClass(_))
            && decision.placed.runtime_class().is_none()
        {
            notices.push(Notice::ClassDropped { lost: lost.clone(), to });
        } else if lost.rule.on_conflict == OnConflict::Deny {
            denying.push((lost, *to));
        }
    }
    if !denying.is_empty() {
        let offers = denying.iter().enumerate().map(|(position, (lost, _))| Offer {
            position,
            rank: 0,
            value: &*lost.setting,
            on_conflict: OnConflict::Deny,
        });
        let Merge { blockers, .. } = Merge::of(input, &offers.collect::<Vec<_>>());
        let refusals = blockers.iter().filter(|(_, blocker)| blocker.refuses(OnConflict::Deny));
        notices.extend(refusals.map(|(position, _)| {
            let (lost, to) = denying[*position];
            Notice::DenialLapsed { lost: lost.clone(), to }
        }));
    }
    notices
}

/// Warns if the rules leave the Pod no possible node, and no conflict has said so. Conflicts do not
/// cover `Gt`, `Lt`, node names or `spec.os`.
fn stranded<'p>(decision: &Decision<'p>, input: MergeInput) -> Option<Notice<'p>> {
    let is_told = |Conflict { rule, blocker, .. }: &Conflict| {
        matches!(blocker, Blocker::RulesOut(_) | Blocker::OtherOs(_))
            && blocker.gives_way(rule.on_conflict)
    };
    let is_stranded = (decision.placed.required.is_some()
        || decision.class.is_some()
        || decision.placed.pod_terms.has_anti_affinity())
        && !decision.conflicts.iter().any(is_told)
        && !decision.as_scheduled().admits_some_node(input.declared_os)
        && input.own.admits_some_node(input.declared_os);
    is_stranded.then(|| {
        let narrowing = decision.merged().filter(|(supplied, fate)| {
            *fate == Fate::Holds
                && (supplied.setting.constraint().is_some()
                    || matches!(*supplied.setting, Setting::PodTerm(_) | Setting::RuntimeClass(_)))
        });
        let mut rules: Vec<_> = narrowing.map(|(supplied, _)| supplied.rule).collect();
        rules.dedup_by(|a, b| a.id == b.id);
        Notice::Stranded(rules)
    })
}

/// Warns if a rule sends a Tekton task to other nodes than its affinity assistant. The two must
/// share a node, but the assistant is a separate Pod that the rule may not match.
fn parted_from_assistant<'p>(decision: &Decision<'p>) -> Option<Notice<'p>> {
    decision.placed.annotations.get(ASSISTANT_ANNOTATION)?;
    let lost = decision
        .layers
        .lost
        .iter()
        .filter(|(supplied, _)| supplied.rule.misses_assistant().is_none());
    let assistants: HashSet<_> = lost.map(|(supplied, _)| &*supplied.setting).collect();
    let mut elsewhere =
        selecting(decision).filter(|supplied| !assistants.contains(&*supplied.setting));
    elsewhere.find_map(|supplied| {
        Some(Notice::PartedFromAssistant(supplied.rule, supplied.rule.misses_assistant()?))
    })
}

/// The rules' values in the result that select nodes.
fn selecting<'a, 'p>(decision: &'a Decision<'p>) -> impl Iterator<Item = &'a Supplied<'p>> {
    let holding = decision.merged().filter(|(_, fate)| *fate == Fate::Holds);
    holding.map(|(supplied, _)| supplied).filter(|supplied| supplied.setting.constraint().is_some())
}
