//! Audit rules change nothing. To tell what they would change, the workload is decided a second
//! time with them enforced, and the two decisions are compared.

use std::collections::HashMap;

use super::notice::{AuditDifference, Would};
use super::{Decision, Miss, Notice};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Need};

/// Adds a notice to `decision` that says how it differs from `audited`, the decision with the audit
/// rules enforced.
pub(super) fn compare<'p>(
    decision: &mut Decision<'p>,
    audited: Result<Decision<'p>, Need>,
    facts: &Facts,
) -> Result<(), Need> {
    let audited = match (audited, &facts.failure) {
        (Ok(audited), _) => audited,
        (Err(need), None) => return Err(need),
        // A look-up that only an audit rule needs has failed. That must not get the Pod refused.
        (Err(_), Some(cause)) => {
            decision.notices.push(Notice::AuditFailed(cause.clone()));
            return Ok(());
        }
    };
    if let Some(would) = would(decision, &audited) {
        // A mandatory rule that cannot use a variable's value refuses the workload, but is not among
        // the rules that apply. It must be named too.
        let reasons = audited.denial().into_iter().flat_map(|denial| &denial.0);
        let refusing = reasons.filter_map(|notice| match notice {
            Notice::BadValue(rule, _) | Notice::Undecided(rule, _) => Some(*rule),
            _ => None,
        });
        let rules = audited.selection.rules().chain(refusing).filter(|rule| rule.audit).collect();
        decision.notices.push(Notice::Audit(AuditDifference { rules, would }));
    }

    // If an audit rule would not apply even when enforced, an explanation gives that reason, and
    // not the rule's mode.
    let verdicts = audited.selection.verdicts.into_iter();
    let mut misses: HashMap<_, _> =
        verdicts.filter_map(|verdict| Some((verdict.rule.id, verdict.miss?))).collect();
    for verdict in decision.selection.verdicts.iter_mut().filter(|verdict| verdict.rule.audit) {
        verdict.miss = misses.remove(&verdict.rule.id).or(Some(Miss::Audit));
    }
    Ok(())
}

fn would<'p>(decision: &Decision, audited: &Decision<'p>) -> Option<Would<'p>> {
    match (decision.denial(), audited.denial()) {
        (Some(_), Some(_)) => None,
        (None, Some(denial)) => Some(Would::Deny(denial.clone())),
        (Some(_), None) => Some(Would::Admit),
        (None, None) => {
            let set = Setting::only_in(&audited.placed, &decision.placed);
            let drop = Setting::only_in(&decision.placed, &audited.placed);
            (!set.is_empty() || !drop.is_empty()).then_some(Would::Change { set, drop })
        }
    }
}
