//! Which rules match every workload that another matches.
//!
//! Comparing all pairs of 20,000 rules would take minutes. So each rule is filed under its rarest
//! condition, in a way that any narrower condition can find. A pair may be missed, never invented.

use std::collections::HashMap;

use super::keys::{Key, filings, search_keys};
use super::{Parts, Reach, always_holds};
use crate::engine::kubernetes::image::DOCKER_HUB;
use crate::engine::kubernetes::{Operator, Requirement};
use crate::engine::pattern::Glob;
use crate::engine::policy::{Condition, Match, Rule};

/// Where thousands of rules share a key, each is compared with this many on either side.
const NEIGHBOURS: usize = 32;

/// Two rules that cost no more than this are always compared. Others draw on a budget, or one huge
/// rule would be read again for each of thousands of small ones.
const CHEAP: usize = 2 << 10;
/// A few seconds' work at most. It grows with the policy.
const LEAST_BUDGET: usize = 32 << 20;

pub struct Coverage<'a> {
    parts: &'a Parts<'a>,
    /// Positions, ascending.
    filed: HashMap<Key, Vec<usize>>,
    unconditional: Vec<usize>,
    sizes: Vec<Size>,
    budget: usize,
}

/// A rule's parts, in bytes of text.
#[derive(Clone, Copy)]
struct Size {
    conditions: usize,
    whole: usize,
}

impl Size {
    fn of(rule: &Rule) -> Self {
        let conditions = rule.conditions().map(|it| it.to_string().len()).sum();
        let settings: usize = rule.settings.iter().map(|it| it.to_string().len()).sum();
        Self { conditions, whole: conditions + settings }
    }

    /// Each glob is tried on each of the other's, which is far quicker for a byte than layering.
    fn cost_with(self, other: Self) -> usize {
        self.conditions.saturating_mul(other.conditions) / 64 + self.whole + other.whole
    }
}

impl<'a> Coverage<'a> {
    pub(super) fn new(parts: &'a Parts<'a>) -> Self {
        let mut sharers = HashMap::<Key, usize>::new();
        for key in parts.rules.iter().flat_map(|rule| filings(rule)).flatten() {
            *sharers.entry(key).or_default() += 1;
        }
        let (mut filed, mut unconditional) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, rule) in parts.rules.iter().enumerate() {
            let crowd = |keys: &Vec<Key>| keys.iter().map(|key| sharers[key]).sum::<usize>();
            let Some(keys) = filings(rule).into_iter().min_by_key(crowd) else {
                unconditional.push(position);
                continue;
            };
            for key in keys {
                let list = filed.entry(key).or_default();
                list.extend((list.last() != Some(&position)).then_some(position));
            }
        }
        let sizes: Vec<_> = parts.rules.iter().map(|rule| Size::of(rule)).collect();
        let budget = LEAST_BUDGET + 8 * sizes.iter().map(|size| size.whole).sum::<usize>();
        Self { parts, filed, unconditional, sizes, budget }
    }

    /// The rule at `position`, with the others whose `match` covers its own.
    pub(super) fn reach(&mut self, position: usize) -> Reach<'a> {
        let rule = self.parts.rules[position];
        let mut reach = Reach { position, rule, wider: vec![], is_partial: false };
        for at in self.candidates(position) {
            let other = self.parts.rules[at];
            if !self.affords(self.sizes[position].cost_with(self.sizes[at])) {
                reach.is_partial = true;
            } else if covers(&other.matcher, &rule.matcher) && self.reads_alike(other, rule) {
                reach.wider.push((at, other));
            }
        }
        reach
    }

    fn candidates(&self, position: usize) -> Vec<usize> {
        let keys = self.parts.rules[position].matcher.conditions().iter().flat_map(search_keys);
        let lists = keys.filter_map(|key| self.filed.get(&key)).chain([&self.unconditional]);
        let mut candidates: Vec<usize> = lists
            .flat_map(|list| {
                let middle = list.partition_point(|other| *other < position);
                list[middle.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS + 1).copied()
            })
            .filter(|other| *other != position)
            .collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }

    fn affords(&mut self, cost: usize) -> bool {
        cost <= CHEAP || self.budget.checked_sub(cost).map(|left| self.budget = left).is_some()
    }

    /// Whether the conditions of `wide` would mean the same in the document of `narrow`.
    fn reads_alike(&self, wide: &Rule, narrow: &Rule) -> bool {
        let is_identity =
            |it: &Condition| matches!(it, Condition::Attribute(it, _) if it.is_identity());
        !wide.conditions().any(is_identity)
            || self.parts.vocabulary(wide) == self.parts.vocabulary(narrow)
    }
}

/// Whether `wide` is sure to hold where `narrow` does.
pub fn covers(wide: &Match, narrow: &Match) -> bool {
    wide.conditions().iter().all(|wide| {
        always_holds(wide) || narrow.conditions().iter().any(|it| condition_covers(wide, it))
    })
}

fn condition_covers(wide: &Condition, narrow: &Condition) -> bool {
    use Condition::{Attribute, NamespaceLabels, NodeSelector, PodLabels};
    match (wide, narrow) {
        (Attribute(attribute, wide), Attribute(same, narrow)) => {
            // A glob that names Docker Hub also matches short names, which no other sees in full.
            let sees_as_much =
                |by: &Glob, it: &Glob| !it.starts_with(DOCKER_HUB) || by.starts_with(DOCKER_HUB);
            attribute == same
                && narrow
                    .0
                    .iter()
                    .all(|it| wide.0.iter().any(|by| sees_as_much(by, it) && glob_covers(by, it)))
        }
        (PodLabels(wide), PodLabels(narrow))
        | (NamespaceLabels(wide), NamespaceLabels(narrow))
        | (NodeSelector(wide), NodeSelector(narrow)) => {
            wide.0.iter().all(|by| narrow.0.iter().any(|it| requirement_covers(by, it)))
        }
        _ => wide == narrow,
    }
}

fn glob_covers(wide: &Glob, narrow: &Glob) -> bool {
    match narrow.literal() {
        Some(literal) => wide.matches(literal),
        None if wide == narrow => true,
        // Without `?`, only a `*` of the wide one can take up a wildcard of the narrow one.
        None => wide.matches(&narrow.to_string()) && !wide.to_string().contains('?'),
    }
}

fn requirement_covers(wide: &Requirement, narrow: &Requirement) -> bool {
    let admits_each = || narrow.values.iter().all(|value| wide.admits(Some(value)));
    wide == narrow || (wide.key == narrow.key && narrow.operator == Operator::In && admits_each())
}
