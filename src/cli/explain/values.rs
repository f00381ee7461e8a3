//! Who supplied each value of a placement, and which values lost to which.

use serde::Serialize;

use crate::engine::kubernetes::{Setting, Workload};
use crate::engine::placement::{self, Decision, Origin, Outcome, Supplied};
use crate::engine::text::{Text, joined};

const THE_WORKLOAD: &str = "the workload";

#[derive(Serialize)]
pub struct ValueReport {
    #[serde(skip)]
    setting: Setting,
    pub field: &'static str,
    pub value: String,
    pub status: Status,
    /// The rules that supplied it.
    pub rules: Vec<Text>,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Added,
    Kept,
    Removed,
    Lost,
}

impl ValueReport {
    fn new(setting: &Setting, status: Status, by: &[&Supplied], reason: String) -> Self {
        Self {
            setting: setting.clone(),
            field: setting.field().name(),
            value: setting.to_string(),
            status,
            rules: by.iter().map(|supplied| supplied.rule.name.clone()).collect(),
            reason,
        }
    }

    fn lost(supplied: &Supplied, fate: &str) -> Self {
        let reason = format!("{}, {fate}", supplier(supplied));
        Self::new(&supplied.setting, Status::Lost, &[supplied], reason)
    }
}

/// Each value of the result, followed by those that gave way to it.
pub fn of(workload: &Workload, decision: &Decision) -> Vec<ValueReport> {
    let (before, after) = (workload.scheduling.settings(), decision.placed.scheduling.settings());
    let own = placement::own_scheduling(workload).settings();
    let (refused, granted): (Vec<_>, Vec<_>) = decision.layers.won.iter().partition(|supplied| {
        decision.conflicts.iter().any(|it| it.wanted == supplied.setting && !it.overrides())
    });

    let mut values = Vec::new();
    for setting in &after {
        let status = if before.contains(setting) { Status::Kept } else { Status::Added };
        let mut by = granted.clone();
        by.retain(|supplied| !own.contains(setting) && is_part_of(&supplied.setting, setting));
        let is_own = own.iter().any(|own| is_part_of(own, setting));
        let names = is_own.then(|| THE_WORKLOAD.to_owned()).into_iter();
        let names: Vec<_> = names.chain(by.iter().map(|supplied| supplier(supplied))).collect();
        let reason =
            if names.is_empty() { "an earlier policy".into() } else { names.join(" and ") };
        values.push(ValueReport::new(setting, status, &by, reason));
    }

    let mut losers = Vec::new();
    for setting in before.iter().filter(|setting| !after.contains(setting)) {
        let reason = if own.contains(setting) { THE_WORKLOAD } else { "an earlier policy" };
        losers.push(ValueReport::new(setting, Status::Removed, &[], reason.into()));
    }
    losers.extend(refused.iter().map(|it| ValueReport::lost(it, "conflicts with the workload")));
    if !matches!(decision.outcome, Outcome::Denied) {
        let unused =
            granted.iter().filter(|it| !after.iter().any(|of| is_part_of(&it.setting, of)));
        losers.extend(unused.map(|it| ValueReport::lost(it, "not needed")));
    }
    let overruled =
        decision.layers.lost.iter().rev().filter(|(it, _)| !after.contains(&it.setting));
    losers.extend(overruled.map(|(it, to)| ValueReport::lost(it, &format!("lost to {}", to.name))));

    for loser in losers {
        let rival = values.iter().rposition(|it| it.setting.displaces(&loser.setting));
        let rival = rival.or_else(|| values.iter().rposition(|it| it.field == loser.field));
        values.insert(rival.map_or(values.len(), |position| position + 1), loser);
    }
    values
}

/// Required affinities are ANDed into one.
fn is_part_of(part: &Setting, whole: &Setting) -> bool {
    match (part, whole) {
        (Setting::Required(part), Setting::Required(whole)) => {
            whole.and(part).as_ref() == Some(whole)
        }
        _ => part == whole,
    }
}

fn supplier(Supplied { rule, origin, .. }: &Supplied) -> String {
    let name = &rule.name;
    match origin {
        Origin::Rule => format!("rule {name}"),
        Origin::Namespace => format!("rule {name}, from the namespace"),
        Origin::Deployment => {
            format!("rule {name}, from Deployment {}", joined(&rule.inherit_deployment, ""))
        }
    }
}
