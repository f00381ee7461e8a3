//! Judges a rule's `match`, its `except` and its OS against a workload.

use super::Miss;
use super::fill::Unfilled;
use crate::engine::fields::Setting;
use crate::engine::kubernetes::Need;
use crate::engine::policy::variable::is_template;
use crate::engine::policy::{Evaluator, Expression, Rule, Subject};

/// Why `rule` does not apply to `subject`, if it does not. A look-up is asked for, and an expression
/// is evaluated, only if no reason is certain without it.
pub(super) fn out_of_scope(
    rule: &Rule,
    subject: &Subject,
    evaluator: &mut Evaluator,
) -> Result<Option<Miss>, Need> {
    let matches = rule.matcher.holds(subject);
    if matches == Ok(false) {
        return Ok(Some(Miss::Unmatched));
    }
    let (unpresumed, mut need) = (Subject { presumes_owner: false, ..*subject }, matches.err());
    let mut tests = Vec::from_iter(rule.matcher.expression().map(|expression| Test {
        expression,
        misses_if: false,
        miss: Miss::Unmatched,
    }));
    for (place, except) in rule.except.iter().enumerate() {
        let miss = Miss::Excepted(place);
        match (except.holds(&unpresumed), except.expression()) {
            (Ok(true), None) => return Ok(Some(miss)),
            (Ok(true), Some(expression)) => tests.push(Test { expression, misses_if: true, miss }),
            (other, _) => need = need.or(other.err()),
        }
    }
    let os = rule.settings.iter().rev().find_map(Setting::os).filter(|os| !is_template(os));
    match (other_os(os, subject.os), need) {
        (None, None) => by_expressions(tests, rule, subject, evaluator),
        (None, Some(need)) => Err(need),
        (miss, _) => Ok(miss),
    }
}

/// An expression, with the answer that takes its rule out.
struct Test<'p> {
    expression: &'p Expression,
    misses_if: bool,
    miss: Miss,
}

/// The reason that `tests` give why `rule` does not apply. A failed expression is the reason only
/// if the rule could otherwise apply, since a mandatory rule then refuses the workload.
fn by_expressions(
    tests: Vec<Test>,
    rule: &Rule,
    subject: &Subject,
    evaluator: &mut Evaluator,
) -> Result<Option<Miss>, Need> {
    let mut failure = None;
    for Test { expression, misses_if, miss } in tests {
        match evaluator.holds(expression, subject)? {
            Ok(answer) if answer == misses_if => return Ok(Some(miss)),
            answer => failure = failure.or(answer.err()),
        }
    }
    let Some(failure) = failure else { return Ok(None) };
    for variable in &rule.variables {
        if subject.values_of(variable)?.is_empty() {
            return Ok(Some(Miss::Unfilled(Unfilled::Unset(variable.clone()))));
        }
    }
    Ok(Some(Miss::Undecided(failure)))
}

pub(super) fn other_os(rule: Option<&str>, workload: Option<&str>) -> Option<Miss> {
    let (rule, workload) = rule.zip(workload).filter(|(rule, workload)| rule != workload)?;
    Some(Miss::OtherOs { rule: rule.into(), workload: workload.into() })
}
