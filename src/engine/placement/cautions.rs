//! Results that are what the policy says, and yet unlikely to be what anyone wants.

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

/// What a rule insisted on, and a later rule took away without a word about conflicts.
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
        let refusals = blockers.iter().filter(|(_, it)| it.refuses(OnConflict::Deny));
        notices.extend(refusals.map(|(position, _)| {
            let (lost, to) = denying[*position];
            Notice::DenialLapsed { lost: lost.clone(), to }
        }));
    }
    notices
}

/// The last resort, for what no conflict has told of: `Gt`, `Lt`, node names and `spec.os`.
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
        let narrowing = decision.merged().filter(|(it, fate)| {
            *fate == Fate::Holds
                && (it.setting.constraint().is_some()
                    || matches!(*it.setting, Setting::PodTerm(_) | Setting::RuntimeClass(_)))
        });
        let mut rules: Vec<_> = narrowing.map(|(supplied, _)| supplied.rule).collect();
        rules.dedup_by(|a, b| a.id == b.id);
        Notice::Stranded(rules)
    })
}

/// A Tekton task must run on the node of its affinity assistant, which is placed on its own.
fn parted_from_assistant<'p>(decision: &Decision<'p>) -> Option<Notice<'p>> {
    decision.placed.annotations.get(ASSISTANT_ANNOTATION)?;
    let lost = decision.layers.lost.iter().filter(|(it, _)| it.rule.misses_assistant().is_none());
    let assistants: HashSet<_> = lost.map(|(it, _)| &*it.setting).collect();
    let mut elsewhere = selecting(decision).filter(|it| !assistants.contains(&*it.setting));
    elsewhere.find_map(|it| Some(Notice::PartedFromAssistant(it.rule, it.rule.misses_assistant()?)))
}

/// The rules' values in the result that select nodes.
fn selecting<'a, 'p>(decision: &'a Decision<'p>) -> impl Iterator<Item = &'a Supplied<'p>> {
    let holding = decision.merged().filter(|(_, fate)| *fate == Fate::Holds);
    holding.map(|(supplied, _)| supplied).filter(|it| it.setting.constraint().is_some())
}
