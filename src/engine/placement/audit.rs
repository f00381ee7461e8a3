//! Audit rules change nothing. A second decision with them enforced shows what they would change.

use std::collections::HashMap;
use std::fmt::{self, Display};

use super::{Decision, Denial, Miss, Notice};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Need};
use crate::engine::policy::Rule;
use crate::engine::text::{clipped, joined};

#[derive(Clone)]
pub struct AuditDifference<'p> {
    /// The audit rules that would apply.
    pub rules: Vec<&'p Rule>,
    would: Would<'p>,
}

#[derive(Clone)]
enum Would<'p> {
    Deny(Denial<'p>),
    Admit,
    Change { set: Vec<Setting>, drop: Vec<Setting> },
}

/// Adds to `decision` how the `audited` one differs.
pub(super) fn compare<'p>(
    decision: &mut Decision<'p>,
    audited: Result<Decision<'p>, Need>,
    facts: &Facts,
) -> Result<(), Need> {
    let audited = match (audited, &facts.failure) {
        (Ok(audited), _) => audited,
        (Err(need), None) => return Err(need),
        // An audit rule must not be able to refuse a Pod.
        (Err(_), Some(cause)) => {
            decision.notices.push(Notice::AuditFailed(cause.clone()));
            return Ok(());
        }
    };
    if let Some(would) = would(decision, &audited) {
        // A strict rule that cannot use a variable's value refuses without applying.
        let reasons = audited.denial().into_iter().flat_map(|denial| &denial.0);
        let refusing = reasons.filter_map(|notice| match notice {
            Notice::BadValue(rule, _) => Some(*rule),
            _ => None,
        });
        let rules = audited.selection.rules().chain(refusing).filter(|rule| rule.audit).collect();
        decision.notices.push(Notice::Audit(AuditDifference { rules, would }));
    }

    // Where an audit rule would not apply anyway, that is the better reason to give.
    let verdicts = audited.selection.verdicts.into_iter();
    let mut misses: HashMap<_, _> =
        verdicts.filter_map(|it| Some((std::ptr::from_ref(it.rule), it.miss?))).collect();
    for verdict in decision.selection.verdicts.iter_mut().filter(|it| it.rule.audit) {
        verdict.miss = misses.remove(&std::ptr::from_ref(verdict.rule)).or(Some(Miss::Audit));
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

impl Display for AuditDifference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "audit: rule {} would ", joined(self.rules.iter().map(|rule| &rule.name), ", "))?;
        match &self.would {
            Would::Deny(denial) => write!(f, "deny this workload: {denial}"),
            Would::Admit => f.write_str("admit this workload"),
            Would::Change { set, drop } => {
                let steps = [("set", set), ("drop", drop)];
                let steps = steps.iter().filter(|(_, settings)| !settings.is_empty());
                joined(
                    steps.map(|(verb, it)| clipped(format_args!("{verb} {}", joined(*it, ", ")))),
                    " and ",
                )
                .fmt(f)
            }
        }
    }
}
