//! An explanation for someone who may not read the policy. It is made from the API server's answer
//! to a dry run, in which podplacer's annotations say what the rules did.

use std::collections::HashSet;

use serde_json::Value;

use super::values::{AN_EARLIER_POLICY, THE_WORKLOAD};
use super::{Explanation, RuleReport, Title, ValueReport, ValueStatus};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::fields::{RULES, Record, Setting};
use crate::engine::kubernetes::{Kind, NOT_READY, Scheduling, UNREACHABLE, Workload};
use crate::engine::placement::Exemption;
use crate::engine::text::Text;

/// What the API server said to the creation of a Pod.
pub struct DryRun {
    /// The Pod as it would be stored, or why it is refused.
    pub admitted: Result<Value, String>,
    pub warnings: Vec<String>,
    /// What could not be tried, because the Pod had to be changed for the dry run.
    pub untried: Vec<String>,
}

impl Explanation {
    /// Explains the answer to a dry run of the Pod `sent`.
    pub fn of_dry_run(title: Title, sent: &Workload, answer: DryRun, opt_in: OptIn) -> Self {
        let mut explanation = match answer.admitted {
            Ok(pod) => Self::admitted(title, sent, pod, opt_in),
            Err(refusal) => Self {
                unseen: vec!["the rules and the values, since a refusal gives no Pod back".into()],
                ..Self::bare(title, Conclusion::Denied, Some(refusal))
            },
        };
        explanation.opted_in = opt_in.known();
        explanation.warnings = answer.warnings;
        explanation.warnings.extend(opt_in.warning(&sent.namespace));
        explanation.unseen.extend(answer.untried);
        explanation
    }

    fn admitted(title: Title, sent: &Workload, mut pod: Value, opt_in: OptIn) -> Self {
        let json = pod.to_string();
        let stored = serde_json::from_str(&json).ok();
        let stored = stored.and_then(|stored| Workload::new(Kind::Pod, "", stored, &json));
        let placed = stored.map_or_else(|| sent.scheduling.clone(), |stored| stored.scheduling);
        let names = placed.annotations.get(RULES).map_or("", Text::as_str);
        let rules: Vec<Text> = names.split_terminator(',').map(Text::from).collect();
        let values = values(&sent.scheduling, &placed, &rules);

        let is_changed_by_podplacer = |value: &ValueReport| match value.status {
            ValueStatus::Added => value.reason != ANOTHER_STEP,
            status => status == ValueStatus::Removed,
        };
        let (outcome, reason) = if opt_in.known() == Some(false) {
            (Conclusion::Skipped, Some("nothing in its namespace is placed".into()))
        } else if sent.owners.iter().any(|owner| owner.kind == "DaemonSet") {
            (Conclusion::Skipped, Some(Exemption::DaemonSet.to_string()))
        } else if values.iter().any(is_changed_by_podplacer) {
            (Conclusion::Patched, None)
        } else {
            (Conclusion::Unchanged, rules.is_empty().then(|| "no rule changed it".into()))
        };
        let mut unseen = vec![
            "the rules that do not apply, and the values that lost".to_owned(),
            "the nodes that fit".to_owned(),
        ];
        if rules.len() > 1 {
            unseen.push("which of the rules gave each value".into());
        } else if rules.is_empty() && outcome != Conclusion::Skipped {
            unseen.push("whether podplacer answered, and any rule that changes nothing".into());
        }
        let rules = rules.into_iter().map(RuleReport::applied).collect();
        let mut explanation = Self { rules, values, unseen, ..Self::bare(title, outcome, reason) };
        explanation.show_placement(pod["spec"].take());
        explanation
    }
}

const ANOTHER_STEP: &str = "another admission step";

/// Reports each value of the Pod as it is `placed`, and then each that only the Pod as `sent` has.
fn values(sent: &Scheduling, placed: &Scheduling, rules: &[Text]) -> Vec<ValueReport> {
    let unplaced = Record::on(placed).map_or_else(|| placed.clone(), |record| record.undo(placed));
    let lists = [sent, &unplaced, placed].map(Setting::all_in);
    let [was_sent, is_unplaced, is_placed] = lists.each_ref().map(HashSet::<&Setting>::from_iter);
    let (by_rules, known_rules) = match rules {
        [only] => (format!("rule {only}"), rules),
        _ => ("one of the rules".to_owned(), &[][..]),
    };
    let report = |setting: &Setting, status, reason: &str, rules: &[Text]| ValueReport {
        rules: rules.to_vec(),
        ..ValueReport::new(setting, status, &[], reason.to_owned())
    };
    let mut reports = Vec::new();
    for setting in &lists[2] {
        let is_new = !was_sent.contains(setting);
        let status = if is_new { ValueStatus::Added } else { ValueStatus::Kept };
        if !is_unplaced.contains(setting) {
            reports.push(report(setting, status, &by_rules, known_rules));
        } else if !is_routine(setting) {
            reports.push(report(
                setting,
                status,
                if is_new { ANOTHER_STEP } else { THE_WORKLOAD },
                &[],
            ));
        }
    }
    let removed = format!("{THE_WORKLOAD}, removed by {by_rules}");
    for setting in lists[0].iter().filter(|setting| !is_placed.contains(setting)) {
        if is_unplaced.contains(setting) {
            reports.push(report(setting, ValueStatus::Removed, &removed, known_rules));
        } else if Record::on(sent).is_some() && !is_routine(setting) {
            reports.push(report(setting, ValueStatus::Removed, AN_EARLIER_POLICY, &[]));
        }
    }
    reports
}

/// Whether nearly every Pod has such a value, so that it is worth showing only if a rule set it.
fn is_routine(setting: &Setting) -> bool {
    match setting {
        Setting::Toleration(toleration) => [NOT_READY, UNREACHABLE].contains(&&*toleration.key),
        other => matches!(other, Setting::Annotation(_)),
    }
}
