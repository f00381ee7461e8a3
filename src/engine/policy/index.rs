//! Finds the few rules that may apply, so that a review costs the same at any number of rules.
//!
//! Each rule is filed under one of its conditions: the one that the fewest other rules share.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::{Condition, Fact, Rule, Subject};
use crate::engine::kubernetes::Operator;

/// Something that a workload has or lacks.
#[derive(Hash)]
enum Key<'a> {
    Fact(Fact, &'a str),
    Label(&'a str, &'a str),
    HasLabel(&'a str),
}

#[derive(Default)]
pub struct Index {
    hasher: RandomState,
    /// A key's hash and a rule's position, sorted. A collision only adds a candidate.
    filed: Vec<(u64, usize)>,
    unfiled: Vec<usize>,
    /// What is worth reading from a workload.
    facts: Vec<Fact>,
    labels: bool,
}

impl Index {
    pub fn new(rules: &[Rule]) -> Self {
        let mut index = Self::default();
        let mut sharers = HashMap::<u64, usize>::new();
        for key in rules.iter().flat_map(filings).flatten() {
            *sharers.entry(index.hasher.hash_one(key)).or_default() += 1;
        }
        for (position, rule) in rules.iter().enumerate() {
            let crowd = |keys: &Vec<Key>| -> usize {
                keys.iter().map(|key| sharers[&index.hasher.hash_one(key)]).sum()
            };
            match filings(rule).into_iter().min_by_key(crowd) {
                Some(keys) => keys.iter().for_each(|key| index.file(key, position)),
                None => index.unfiled.push(position),
            }
        }
        index.filed.sort_unstable();
        index
    }

    fn file(&mut self, key: &Key, position: usize) {
        match key {
            Key::Fact(fact, _) if !self.facts.contains(fact) => self.facts.push(*fact),
            Key::Fact(..) => {}
            Key::Label(..) | Key::HasLabel(_) => self.labels = true,
        }
        self.filed.push((self.hasher.hash_one(key), position));
    }

    /// Positions of rules, ascending.
    pub fn candidates(&self, subject: &Subject) -> Vec<usize> {
        let mut positions = self.unfiled.clone();
        let mut look_up = |key: Key| {
            let hash = self.hasher.hash_one(key);
            let from = self.filed.partition_point(|(filed, _)| *filed < hash);
            let found = self.filed[from..].iter().take_while(|(filed, _)| *filed == hash);
            positions.extend(found.map(|(_, position)| position));
        };
        for &fact in &self.facts {
            subject.each(fact, |value| look_up(Key::Fact(fact, value)));
        }
        if self.labels {
            for (key, value) in &subject.workload.labels {
                look_up(Key::Label(key, value));
                look_up(Key::HasLabel(key));
            }
        }
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

/// The ways to file `rule`. It can apply only to a workload that has a key from each.
fn filings(rule: &Rule) -> Vec<Vec<Key<'_>>> {
    let mut ways = Vec::new();
    for condition in rule.matcher.conditions() {
        match condition {
            Condition::Fact(fact, pattern) => {
                let keys = pattern.0.iter().map(|glob| Some(Key::Fact(*fact, glob.literal()?)));
                ways.extend(keys.collect::<Option<Vec<_>>>());
            }
            Condition::PodLabels(selector) => {
                ways.extend(selector.0.iter().filter_map(|it| match it.operator {
                    Operator::In => {
                        Some(it.values.iter().map(|v| Key::Label(&it.key, v)).collect())
                    }
                    Operator::Exists => Some(vec![Key::HasLabel(&it.key)]),
                    _ => None,
                }));
            }
            Condition::NamespaceLabels(_) | Condition::Owner(_) => {}
        }
    }
    ways
}
