//! The rules for whole namespaces. Namespaces that get the same values share a rule, and so do
//! namespaces whose values differ only by a label of theirs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::labels::{Scope, variable_for};
use super::usual::Usual;
use super::values::is_only_appended;
use super::{Census, grouped};
use crate::engine::fields::Setting;
use crate::engine::text::Text;

pub struct ImportedRule {
    pub scope: Scope,
    /// The namespaces' label that the variable in `settings` stands for.
    pub label: Option<Text>,
    /// The kind and the names of the owners that the rule is for. `None` means all workloads.
    pub owners: Option<(Text, Vec<Text>)>,
    pub settings: Vec<Setting>,
    /// The fields in which the rule discards what earlier rules supply.
    pub replace: Vec<&'static str>,
    pub overrides: bool,
    /// The namespaces in which Pods were seen to get the rule's values.
    pub seen_in: BTreeSet<Text>,
    /// The other namespaces that the rule applies in. They have its label, and no Pod against it.
    pub extends_to: BTreeSet<Text>,
}

impl ImportedRule {
    pub fn new(scope: Scope, settings: Vec<Setting>) -> Self {
        let (label, owners, replace, overrides, seen_in, extends_to) = Default::default();
        Self { scope, label, owners, settings, replace, overrides, seen_in, extends_to }
    }
}

/// One value, perhaps with a variable, and the namespaces that get it.
struct Habit {
    settings: Vec<Setting>,
    label: Option<Text>,
    scope: Scope,
    seen_in: Vec<Text>,
    overrides: bool,
}

impl Census {
    /// The rules for whole namespaces, with only the values that a rule `can_set`.
    pub fn namespace_rules(&self, can_set: &impl Fn(&Setting) -> bool) -> Vec<ImportedRule> {
        let (with_variable, mut literal): (Vec<_>, Vec<_>) =
            self.habits(can_set).into_iter().partition(|habit| habit.label.is_some());
        let by_scope = |habits: Vec<Habit>| {
            grouped(
                habits.into_iter().map(|habit| ((habit.scope.clone(), habit.label.clone()), habit)),
            )
        };
        let mut rules = Vec::new();
        for ((scope, label), mut habits) in by_scope(with_variable) {
            let reach = self.reach(&scope, label.as_ref());
            habits.extend(literal.extract_if(.., |habit| self.holds_throughout(habit, &reach)));
            rules.extend(rules_of(habits, &scope, label.as_ref(), &reach));
        }
        for ((scope, _), habits) in by_scope(literal) {
            rules.extend(rules_of(habits, &scope, None, &self.reach(&scope, None)));
        }
        rules
    }

    fn habits(&self, can_set: &impl Fn(&Setting) -> bool) -> Vec<Habit> {
        let usual = self.namespaces.keys().flat_map(|namespace| {
            self.usual_in(namespace, can_set).into_iter().map(move |usual| (namespace, usual))
        });
        let usual: Vec<_> = usual.collect();
        let generalize = |usual: &Usual, label: &Text, value: &Text| {
            replaced(usual.settings.iter().map(Arc::as_ref), value, || variable_for(label))
        };
        let labels = self.explaining_labels(&usual, generalize);
        let patterns = usual.iter().zip(labels).map(|((namespace, usual), label)| {
            let of_namespace = &self.namespaces[*namespace].labels;
            let settings = label.and_then(|label| generalize(usual, label, &of_namespace[label]));
            let literal = || usual.settings.iter().map(|value| Setting::clone(value)).collect();
            ((settings.unwrap_or_else(literal), label), (*namespace, usual))
        });

        let mut habits = Vec::new();
        for ((settings, label), cases) in grouped(patterns) {
            if !cases.iter().any(|(_, usual)| usual.is_certain) {
                continue;
            }
            let seen_in: Vec<_> = cases.iter().map(|(namespace, _)| (*namespace).clone()).collect();
            let scope = match label.filter(|_| self.named.is_empty()) {
                Some(label) => self.scope_of(label, seen_in.clone(), |namespace, value| {
                    let filled = replaced(&settings, &variable_for(label), || value.clone());
                    self.is_lacking_in(namespace, &filled.unwrap_or_default())
                }),
                None => Scope::Only(seen_in.clone()),
            };
            let overrides = cases.iter().any(|(_, usual)| usual.overrides);
            habits.push(Habit { settings, label: label.cloned(), scope, seen_in, overrides });
        }
        habits
    }

    /// Whether a literal `habit` can join the rule for the namespaces in `reach`: several of them
    /// show the habit, none goes against it, and no other namespace has it.
    fn holds_throughout(&self, habit: &Habit, reach: &BTreeSet<Text>) -> bool {
        let mut others = reach.iter().filter(|name| habit.seen_in.binary_search(name).is_err());
        habit.seen_in.iter().all(|name| reach.contains(name))
            && habit.seen_in.len() > 1
            && !others.any(|namespace| self.is_lacking_in(namespace, &habit.settings))
    }

    fn is_lacking_in(&self, namespace: &Text, settings: &[Setting]) -> bool {
        self.running_in(namespace).any(|sample| settings.iter().any(|value| sample.lacks(value)))
    }
}

/// The rule for `habits`, which are all for the namespaces in `reach`. `onConflict` holds for a
/// whole rule, so there are two rules if only some values were seen to override a workload's own.
fn rules_of(
    habits: Vec<Habit>,
    scope: &Scope,
    label: Option<&Text>,
    reach: &BTreeSet<Text>,
) -> impl Iterator<Item = ImportedRule> {
    let any_overrides = habits.iter().any(|habit| habit.overrides);
    let by_conflict = habits.into_iter().map(|habit| {
        (habit.overrides || (any_overrides && is_only_appended(&habit.settings[0])), habit)
    });
    grouped(by_conflict).into_iter().map(move |(overrides, habits)| {
        let seen_in: BTreeSet<_> = habits.iter().flat_map(|habit| habit.seen_in.clone()).collect();
        let label = label.filter(|_| habits.iter().any(|habit| habit.label.is_some())).cloned();
        let (scope, extends_to) = match label {
            Some(_) => (scope.clone(), reach - &seen_in),
            None => (Scope::Only(seen_in.iter().cloned().collect()), BTreeSet::new()),
        };
        let settings = habits.into_iter().flat_map(|habit| habit.settings).collect();
        ImportedRule { label, overrides, seen_in, extends_to, ..ImportedRule::new(scope, settings) }
    })
}

/// `settings` with each text that equals `old` replaced. `None` if there is no such text.
fn replaced<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    old: &Text,
    new: impl Fn() -> Text,
) -> Option<Vec<Setting>> {
    let mut settings: Vec<_> = settings.into_iter().cloned().collect();
    let mut is_changed = false;
    for setting in &mut settings {
        setting.visit_texts(&mut |text, _| {
            if text == old {
                (*text, is_changed) = (new(), true);
            }
        });
    }
    is_changed.then_some(settings)
}
