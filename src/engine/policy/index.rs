//! The index finds the few rules that may apply, so that a review costs the same at any number of
//! rules.
//!
//! Each rule is filed under one of its conditions: the condition that the fewest other rules share.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::{Attribute, Condition, Rule, Subject};
use crate::engine::kubernetes::{Operator, image};

/// A fact about a workload under which rules can be filed.
#[derive(Hash)]
enum IndexKey<'a> {
    Attribute(Attribute, &'a str),
    Label(&'a str, &'a str),
    HasLabel(&'a str),
    Annotation(&'a str, &'a str),
}

/// Where a rule is in the policy. Positions sort in the policy's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u32, u32);

impl Position {
    pub fn new(document: usize, rule: usize) -> Self {
        let [document, rule] =
            [document, rule].map(|place| place.try_into().expect("sizes are limited"));
        Self(document, rule)
    }

    /// The document's index in the policy, and the rule's index in that document.
    pub fn places(self) -> (usize, usize) {
        (self.0 as usize, self.1 as usize)
    }
}

#[derive(Default)]
pub struct Index {
    hasher: RandomState,
    /// The hash of each key with the position of a rule that is filed under it, sorted. A collision
    /// of hashes only adds a needless candidate.
    filed: Vec<(u64, Position)>,
    /// The rules that have no condition to be filed under. They are candidates for every workload.
    unfiled: Vec<Position>,
    /// The attributes under which some rule is filed. The next two fields say the same of labels
    /// and annotations. Nothing else has to be read from a workload.
    attributes: Vec<Attribute>,
    labels: bool,
    annotations: bool,
}

impl Index {
    pub fn new<'a>(rules: &(impl Iterator<Item = (Position, &'a Rule)> + Clone)) -> Self {
        let mut index = Self::default();
        let mut sharers = HashMap::<u64, usize>::new();
        for key in rules.clone().flat_map(|(_, rule)| filings(rule)).flatten() {
            *sharers.entry(index.hasher.hash_one(key)).or_default() += 1;
        }
        for (position, rule) in rules.clone() {
            let crowd = |keys: &Vec<IndexKey>| -> usize {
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

    fn file(&mut self, key: &IndexKey, position: Position) {
        match key {
            IndexKey::Attribute(attribute, _) if !self.attributes.contains(attribute) => {
                self.attributes.push(*attribute)
            }
            IndexKey::Attribute(..) => {}
            IndexKey::Label(..) | IndexKey::HasLabel(_) => self.labels = true,
            IndexKey::Annotation(..) => self.annotations = true,
        }
        self.filed.push((self.hasher.hash_one(key), position));
    }

    /// Adds the rules that may apply to `positions`, in any order, and some more than once.
    pub fn add_candidates(&self, subject: &Subject, positions: &mut Vec<Position>) {
        positions.extend(&self.unfiled);
        let mut look_up = |key: IndexKey| {
            let hash = self.hasher.hash_one(key);
            let from = self.filed.partition_point(|(filed, _)| *filed < hash);
            let found = self.filed[from..].iter().take_while(|(filed, _)| *filed == hash);
            positions.extend(found.map(|(_, position)| position));
        };
        for &attribute in &self.attributes {
            subject.each(attribute, |value| look_up(IndexKey::Attribute(attribute, value)));
        }
        if self.attributes.contains(&Attribute::Image) {
            let full_names = subject
                .workload
                .containers
                .iter()
                .flat_map(|container| image::full_names(&container.image));
            full_names.for_each(|name| look_up(IndexKey::Attribute(Attribute::Image, &name)));
        }
        if self.annotations {
            for (key, value) in &subject.own.annotations {
                look_up(IndexKey::Annotation(key, value));
            }
        }
        if self.labels {
            for (key, value) in &subject.workload.labels {
                look_up(IndexKey::Label(key, value));
                look_up(IndexKey::HasLabel(key));
            }
        }
    }
}

/// The ways in which `rule` could be filed, each as a list of keys. The rule can apply only to a
/// workload that has one key from every list.
fn filings(rule: &Rule) -> Vec<Vec<IndexKey<'_>>> {
    let mut ways = Vec::new();
    for condition in rule.matcher.conditions() {
        match condition {
            Condition::Attribute(attribute, pattern) => {
                let keys = pattern
                    .0
                    .iter()
                    .map(|glob| Some(IndexKey::Attribute(*attribute, glob.literal()?)));
                ways.extend(keys.collect::<Option<Vec<_>>>());
            }
            Condition::PodLabels(selector) => {
                ways.extend(selector.0.iter().filter_map(|wanted| {
                    match wanted.operator {
                        Operator::In => Some(
                            wanted
                                .values
                                .iter()
                                .map(|value| IndexKey::Label(&wanted.key, value))
                                .collect(),
                        ),
                        Operator::Exists => Some(vec![IndexKey::HasLabel(&wanted.key)]),
                        _ => None,
                    }
                }));
            }
            Condition::Annotation(key, pattern) => {
                let keys =
                    pattern.0.iter().map(|glob| Some(IndexKey::Annotation(key, glob.literal()?)));
                ways.extend(keys.collect::<Option<Vec<_>>>());
            }
            Condition::NodeSelector(_)
            | Condition::SelectsNodes(_)
            | Condition::HostNetwork(_)
            | Condition::NamespaceLabels(_)
            | Condition::Expression(_)
            | Condition::Owner(_) => {}
        }
    }
    ways
}
