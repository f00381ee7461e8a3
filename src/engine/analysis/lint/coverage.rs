//! Which rules match every workload that another matches.
//!
//! Comparing all pairs of 20,000 rules would take minutes. So each rule is filed under its rarest
//! condition, in a way that any narrower condition can find. A pair may be missed, never invented.

use std::collections::HashMap;

use super::always_holds;
use crate::engine::kubernetes::{Operator, Requirement};
use crate::engine::pattern::Glob;
use crate::engine::policy::{Condition, Match, Rule};
use crate::engine::text::Text;

/// Where thousands of rules share a key, each is compared with this many on either side.
const NEIGHBOURS: usize = 32;

const WILDCARDS: [char; 2] = ['*', '?'];

/// A field of `match`, and a piece of its value.
type Key = (&'static str, Text);

pub struct Coverage<'a> {
    rules: &'a [Rule],
    /// Positions, ascending.
    filed: HashMap<Key, Vec<usize>>,
    unconditional: Vec<usize>,
}

impl<'a> Coverage<'a> {
    pub fn new(rules: &'a [Rule]) -> Self {
        let mut sharers = HashMap::<Key, usize>::new();
        for key in rules.iter().flat_map(filings).flatten() {
            *sharers.entry(key).or_default() += 1;
        }
        let mut coverage = Self { rules, filed: HashMap::new(), unconditional: vec![] };
        for (position, rule) in rules.iter().enumerate() {
            let crowd = |keys: &Vec<Key>| keys.iter().map(|key| sharers[key]).sum::<usize>();
            let Some(keys) = filings(rule).into_iter().min_by_key(crowd) else {
                coverage.unconditional.push(position);
                continue;
            };
            for key in keys {
                coverage.filed.entry(key).or_default().push(position);
            }
        }
        coverage
    }

    /// The other rules whose `match` covers that of the rule at `position`, in order.
    pub fn wider_than(&self, position: usize) -> Vec<(usize, &'a Rule)> {
        let narrow = &self.rules[position].matcher;
        let keys = narrow.conditions().iter().flat_map(search_keys);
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
        let candidates = candidates.into_iter().map(|other| (other, &self.rules[other]));
        candidates.filter(|(_, other)| covers(&other.matcher, narrow)).collect()
    }
}

/// The ways to file `rule`. A rule that it covers searches for a key from each.
fn filings(rule: &Rule) -> Vec<Vec<Key>> {
    let mut ways = Vec::new();
    for condition in rule.matcher.conditions().iter().filter(|it| !always_holds(it)) {
        let field = condition.field();
        match condition {
            Condition::Attribute(_, pattern) => {
                ways.push(pattern.0.iter().map(|glob| (field, fixed_end(glob))).collect());
            }
            Condition::PodLabels(selector) | Condition::NamespaceLabels(selector) => {
                ways.extend(selector.0.iter().map(|it| match it.operator {
                    Operator::In => {
                        it.values.iter().map(|value| (field, pair(it, value))).collect()
                    }
                    _ => vec![(field, it.key.clone())],
                }));
            }
            _ => ways.push(search_keys(condition)),
        }
    }
    ways
}

fn search_keys(condition: &Condition) -> Vec<Key> {
    let pieces: Vec<Text> = match condition {
        Condition::Attribute(_, pattern) => {
            // A wider pattern covers each of these globs, so any one of them finds it.
            let text = pattern.0.first().map(Glob::to_string).unwrap_or_default();
            let halves = text.char_indices().map(|(at, _)| text.split_at(at));
            halves.flat_map(|(start, end)| [start.into(), end.into()]).collect()
        }
        Condition::PodLabels(selector) | Condition::NamespaceLabels(selector) => {
            let pairs = selector.0.iter().filter_map(|it| Some(pair(it, it.values.first()?)));
            selector.0.iter().map(|it| it.key.clone()).chain(pairs).collect()
        }
        _ => vec![condition.to_string().into()],
    };
    pieces.into_iter().map(|piece| (condition.field(), piece)).collect()
}

/// What all that it matches starts or ends with, whichever is longer.
fn fixed_end(glob: &Glob) -> Text {
    let text = glob.to_string();
    let ends = text.split(WILDCARDS).take(1).chain(text.rsplit(WILDCARDS).take(1));
    ends.max_by_key(|end| end.len()).unwrap_or_default().into()
}

fn pair(requirement: &Requirement, value: &str) -> Text {
    format!("{}={value}", requirement.key).into()
}

/// Whether `wide` is sure to hold where `narrow` does.
pub fn covers(wide: &Match, narrow: &Match) -> bool {
    wide.conditions().iter().all(|wide| {
        always_holds(wide) || narrow.conditions().iter().any(|it| condition_covers(wide, it))
    })
}

fn condition_covers(wide: &Condition, narrow: &Condition) -> bool {
    use Condition::{Attribute, NamespaceLabels, PodLabels};
    match (wide, narrow) {
        (Attribute(attribute, wide), Attribute(same, narrow)) => {
            attribute == same
                && narrow.0.iter().all(|it| wide.0.iter().any(|by| glob_covers(by, it)))
        }
        (PodLabels(wide), PodLabels(narrow)) | (NamespaceLabels(wide), NamespaceLabels(narrow)) => {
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
