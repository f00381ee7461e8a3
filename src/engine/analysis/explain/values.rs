//! Who supplied each value of a placement, and which values lost to which.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::engine::analysis::renewal::Renewal;
use crate::engine::fields::{Fate, Precision, Setting};
use crate::engine::placement::{Decision, Origin, Supplied};
use crate::engine::text::{Text, joined};

pub(super) const THE_WORKLOAD: &str = "the workload";
const ANOTHER_MUTATOR: &str = "another mutator";
pub(super) const AN_EARLIER_POLICY: &str = "an earlier policy";

#[derive(Serialize)]
pub struct ValueReport {
    #[serde(skip)]
    pub(super) setting: Setting,
    pub field: &'static str,
    pub value: String,
    pub status: ValueStatus,
    /// The names of the rules that supplied the value.
    pub rules: Vec<Text>,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueStatus {
    Added,
    Kept,
    Removed,
    Lost,
}

impl ValueReport {
    pub(super) fn new(
        setting: &Setting,
        status: ValueStatus,
        by: &[&Supplied],
        reason: String,
    ) -> Self {
        Self {
            setting: setting.clone(),
            field: setting.field(),
            value: setting.to_string(),
            status,
            rules: by.iter().map(|supplied| supplied.rule.name.clone()).collect(),
            reason,
        }
    }

    fn foreign(setting: &Setting, gives_way: bool) -> Self {
        if gives_way {
            return Self::new(setting, ValueStatus::Removed, &[], ANOTHER_MUTATOR.into());
        }
        let reason = format!("{ANOTHER_MUTATOR}; a new Pod gets it only while that mutator runs");
        Self::new(setting, ValueStatus::Lost, &[], reason)
    }

    fn lost(supplied: &Supplied, how: &str) -> Self {
        let reason = format!("{}, {how}", supplier(supplied));
        Self::new(&supplied.setting, ValueStatus::Lost, &[supplied], reason)
    }
}

/// Reports each value of the resulting placement, followed by the values that gave way to it.
pub fn of(renewal: &Renewal, decision: &Decision) -> Vec<ValueReport> {
    let lists =
        [renewal.running(), decision.own(&renewal.new), &decision.placed].map(Setting::all_in);
    let [arrived, own, placed] = lists.each_ref().map(HashSet::<&Setting>::from_iter);
    let own_parts: HashSet<_> = own.iter().map(|setting| part(setting)).collect();
    let of_class: HashSet<_> = decision.added_by_class().into_iter().collect();
    let mut suppliers = HashMap::<_, Vec<_>>::new();
    for (supplied, _) in decision.merged().filter(|(_, fate)| *fate == Fate::Holds) {
        suppliers.entry(part(&supplied.setting)).or_default().push(supplied);
    }

    // A Pod has many annotations, and only those that a rule has touched bear on its placement.
    let offered: HashSet<_> = decision
        .merged()
        .filter_map(|(supplied, _)| supplied.setting.slot(Precision::Loose))
        .collect();
    let is_shown = |setting: &&Setting| {
        let is_untouched = own.contains(setting) && arrived.contains(setting);
        !(matches!(setting, Setting::Annotation(_)) && is_untouched)
            || setting.slot(Precision::Loose).is_some_and(|slot| offered.contains(&slot))
    };
    let winners = lists[2].iter().filter(is_shown).map(|setting| {
        let by = suppliers.get(&part(setting)).filter(|_| !own.contains(setting));
        let by = by.map_or(&[][..], Vec::as_slice);
        let workload = match decision.placed.runtime_class().filter(|_| of_class.contains(setting))
        {
            Some(class) => Some(format!("RuntimeClass {class}")),
            None => own_parts.contains(&part(setting)).then(|| THE_WORKLOAD.to_owned()),
        };
        let names: Vec<_> =
            workload.into_iter().chain(by.iter().map(|supplied| supplier(supplied))).collect();
        let reason = if names.is_empty() { AN_EARLIER_POLICY.into() } else { names.join(" and ") };
        let status = if arrived.contains(setting) { ValueStatus::Kept } else { ValueStatus::Added };
        ValueReport::new(setting, status, by, reason)
    });

    let foreign: HashMap<_, _> = renewal.foreign(decision).into_iter().collect();
    let gone = lists[0].iter().filter(|setting| !placed.contains(setting));
    let removed = gone.filter(|setting| !of_class.contains(*setting)).map(|setting| {
        if let Some(gives_way) = foreign.get(setting) {
            return ValueReport::foreign(setting, *gives_way);
        }
        let takes =
            |supplied: &&Supplied| matches!(&*supplied.setting, Setting::Removal(removal) if removal.takes(setting));
        match (own.contains(setting), decision.layers.won.iter().find(takes)) {
            (true, Some(by)) => {
                let reason = format!("{THE_WORKLOAD}, removed by {}", supplier(by));
                ValueReport::new(setting, ValueStatus::Removed, &[by], reason)
            }
            (true, None) => ValueReport::new(setting, ValueStatus::Removed, &[], THE_WORKLOAD.into()),
            (false, _) => ValueReport::new(setting, ValueStatus::Removed, &[], AN_EARLIER_POLICY.into()),
        }
    });
    let unmerged = decision.merged().filter_map(|(supplied, fate)| match fate {
        Fate::Refused => Some(ValueReport::lost(supplied, "conflicts with the workload")),
        Fate::NotNeeded if decision.denial().is_none() => {
            Some(ValueReport::lost(supplied, "not needed"))
        }
        Fate::NotNeeded | Fate::Holds => None,
    });
    let overruled = (decision.layers.lost.iter().rev())
        .filter(|(supplied, _)| !placed.contains(&*supplied.setting))
        .map(|(supplied, to)| ValueReport::lost(supplied, &format!("lost to {}", to.name)));
    beside_their_rivals(winners.collect(), removed.chain(unmerged).chain(overruled))
}

/// The value of the result that `setting` goes into. All required affinities go into one.
fn part(setting: &Setting) -> Option<&Setting> {
    Some(setting).filter(|setting| !matches!(setting, Setting::Required(_)))
}

/// Orders the rows of the report. Each losing value goes after the winner of its slot, or else
/// after the last winner of its field, or else at the end.
fn beside_their_rivals(
    winners: Vec<ValueReport>,
    losers: impl Iterator<Item = ValueReport>,
) -> Vec<ValueReport> {
    let mut rows: Vec<_> = winners.into_iter().enumerate().collect();
    let mut by_slot: HashMap<_, _> = rows
        .iter()
        .filter_map(|(place, winner)| Some((winner.setting.slot(Precision::Loose)?, *place)))
        .collect();
    let mut by_field: HashMap<_, _> =
        rows.iter().map(|(place, winner)| (winner.field, *place)).collect();
    for loser in losers {
        let after_field = *by_field.entry(loser.field).or_insert(rows.len());
        let place = loser
            .setting
            .slot(Precision::Loose)
            .map(|slot| *by_slot.entry(slot).or_insert(after_field));
        rows.push((place.unwrap_or(after_field), loser));
    }
    rows.sort_by_key(|(place, _)| *place);
    rows.into_iter().map(|(_, row)| row).collect()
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
