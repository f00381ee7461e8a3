//! Lints that judge rules against a cluster's classes. A class that cannot be read is assumed to be
//! fine.

use super::{Linter, Reach, Warning, is_open};
use crate::engine::fields::{Constraint, OnConflict, Setting};
use crate::engine::kubernetes::{Class, ClassKind, ClassRef, Facts, NodeSet};
use crate::engine::placement::{Layered, Supplied};
use crate::engine::policy::Rule;
use crate::engine::text::{clipped, joined, quoted};

/// The classes that `rule` names without a variable.
pub fn classes_of(rule: &Rule) -> Vec<ClassRef> {
    rule.settings
        .iter()
        .filter(|setting| !is_open(rule, setting))
        .filter_map(Setting::class)
        .collect()
}

impl<'a> Linter<'a> {
    pub(super) fn missing_class(&self, rule: &'a Rule) -> Option<Warning<'a>> {
        let facts = &self.cluster?.facts;
        let mut missing = classes_of(rule);
        missing.retain(|class| matches!(facts.class(class), Ok(Class::Missing)));
        let verb = match missing.len() {
            0 => return None,
            1 => "does",
            _ => "do",
        };
        let (name, missing) = (quoted(&rule.name), joined(&missing, " and "));
        let message = format!("rule {name} names {missing}, which {verb} not exist");
        let help = match rule.on_conflict {
            OnConflict::Keep => "until it is created, Pods go without it",
            OnConflict::Override | OnConflict::Deny => "until it is created, Pods are refused",
        };
        Some(Warning::new(rule, message, help))
    }

    /// Warns if a rule's value contradicts the selector of a runtime class, where the rule in
    /// `reach` supplies either the value or the class.
    pub(super) fn against_class(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let (facts, rule) = (&self.cluster?.facts, reach.rule);
        // Layer without the facts, so that no value has lost to the class yet.
        let Layered { won, .. } =
            Layered::of(&self.layers(reach, reach.companions()), &Facts::default());
        let (at, chooser, class) =
            won.iter().enumerate().find_map(|(at, supplied)| match &*supplied.setting {
                Setting::RuntimeClass(name) => Some((at, supplied.rule, name)),
                _ => None,
            })?;
        let selector = &facts.added_by(Some(class))?.node_selector;
        let nodes = NodeSet::new(selector.clone(), None);
        let is_told_of = |other: &Rule| {
            let mut wider = reach.wider.iter();
            other.id == rule.id
                || wider.any(|(at, wide)| wide.id == other.id && reach.is_told_of(*at, wide))
        };
        let contradicts = |supplied: &Supplied| {
            let theirs = supplied
                .setting
                .constraint()
                .filter(|_| !is_open(supplied.rule, &supplied.setting))
                .map(Constraint::nodes);
            theirs.is_some_and(|theirs| !theirs.is_empty() && nodes.is_emptied_by(&theirs))
                && [chooser, supplied.rule].iter().any(|party| party.id == rule.id)
                && [chooser, supplied.rule].into_iter().all(is_told_of)
        };
        let (position, value) =
            won.iter().enumerate().rfind(|(_, supplied)| contradicts(supplied))?;

        let (name, class) = (quoted(&rule.name), ClassKind::Runtime.named(class));
        let mention = |other| self.parts.mention(rule, other);
        let message = match (chooser.id == rule.id, value.rule.id == rule.id) {
            (true, true) => format!("rule {name} contradicts its own {class}"),
            (true, false) => format!("{class} of rule {name} contradicts {}", mention(value.rule)),
            (false, _) => format!("rule {name} contradicts {class} of {}", mention(chooser)),
        };
        let selector = joined(selector.iter().map(|(key, value)| format!("{key}={value}")), ",");
        let (selector, setting) = (clipped(selector), clipped(&value.setting));
        let help = if position > at && chooser.id != value.rule.id {
            format!("the class selects {selector}, so it is dropped for {setting}")
        } else {
            format!("the class selects {selector}, so {setting} is never set")
        };
        Some(Warning::new(rule, message, help).naming([chooser, value.rule]))
    }
}
