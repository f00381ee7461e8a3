//! Why each rule did or did not apply, and which of a large policy's rules are worth showing.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::placement::{Miss, Verdict};
use crate::engine::policy::{Condition, Match};
use crate::engine::text::{Text, joined};

/// If at most this many rules do not apply, all of them are shown.
const FEW: usize = 10;
/// If more than [`FEW`] rules do not apply, only this many of the closest are shown.
const NEAREST: usize = 5;

#[derive(Serialize)]
pub struct RuleReport {
    pub policy: Text,
    pub name: Text,
    pub applies: bool,
    pub reason: String,
    /// The fields of the rule's `match` that the workload fails.
    pub failed: Vec<&'static str>,
    /// How far the rule is from matching. Each failed condition adds between 1, for a near miss, and 2.
    #[serde(skip)]
    distance: f64,
}

impl RuleReport {
    /// A rule of which only the name is known, and that it applied.
    pub(super) fn applied(name: Text) -> Self {
        let (policy, reason) = Default::default();
        Self { policy, name, applies: true, reason, failed: vec![], distance: 0.0 }
    }
}

impl From<&Verdict<'_>> for RuleReport {
    fn from(verdict: &Verdict) -> Self {
        Self {
            policy: verdict.rule.policy.clone(),
            name: verdict.rule.name.clone(),
            applies: verdict.miss.is_none(),
            reason: reason(verdict),
            failed: verdict.failed.iter().map(|(condition, _)| condition.field()).collect(),
            distance: verdict
                .failed
                .iter()
                .map(|(condition, seen)| 2.0 - likeness(condition, seen))
                .sum(),
        }
    }
}

fn reason(Verdict { rule, miss, failed }: &Verdict) -> String {
    let conditions = |matcher: &Match| joined(matcher.conditions(), ", ").to_string();
    match miss {
        None if rule.matcher.conditions().is_empty() => "every workload".to_owned(),
        None => conditions(&rule.matcher),
        Some(Miss::Unmatched) => match failed.first() {
            Some((wanted, seen)) if seen.is_empty() => format!("wants {wanted}, found none"),
            Some((wanted, seen)) => format!("wants {wanted}, found {}", joined(seen, ", ")),
            None => "does not match".to_owned(),
        },
        Some(Miss::Excepted(place)) => format!("excepts {}", conditions(&rule.except[*place])),
        Some(Miss::Undecided(failure)) => failure.to_string(),
        Some(Miss::Unfilled(cause)) => cause.to_string(),
        Some(Miss::Barred(name)) => {
            format!("brings a toleration that reservation {name} does not allow here")
        }
        Some(Miss::OtherOs { rule, workload }) => {
            format!("selects {rule} nodes, and this workload is for {workload}")
        }
        Some(Miss::Audit) => "would apply, but has mode audit".to_owned(),
    }
}

/// How closely a value that was `seen` resembles the condition's pattern, from 0 for unrelated text
/// to 1 for the same. This puts a rule with a mistyped name first.
fn likeness(condition: &Condition, seen: &[String]) -> f64 {
    let Condition::Attribute(_, pattern) = condition else { return 0.0 };
    let wanted = pattern.to_string();
    seen.iter()
        .map(|value| strsim::normalized_damerau_levenshtein(&wanted, value))
        .fold(0.0, f64::max)
}

/// The rules to show, in their order, and a line that sums up the rest.
pub fn shortlist(rules: &[RuleReport]) -> (Vec<&RuleReport>, Option<String>) {
    let mut missed: Vec<_> = rules.iter().enumerate().filter(|(_, rule)| !rule.applies).collect();
    if missed.len() <= FEW {
        return (rules.iter().collect(), None);
    }
    missed.sort_by(|(_, a), (_, b)| a.distance.total_cmp(&b.distance));
    let (near, far) = missed.split_at(NEAREST);
    let shown = rules
        .iter()
        .enumerate()
        .filter(|(position, rule)| rule.applies || near.iter().any(|(near, _)| near == position));
    let mut counts = BTreeMap::<_, usize>::new();
    for (_, rule) in far {
        *counts
            .entry(rule.failed.first().unwrap_or(&"except, OS, mode or variable"))
            .or_default() += 1;
    }
    let counts = joined(counts.iter().map(|(field, count)| format!("{count} by {field}")), ", ");
    let summary = format!("{} more do not apply: {counts}. `-o json` lists them all", far.len());
    (shown.map(|(_, rule)| rule).collect(), Some(summary))
}
