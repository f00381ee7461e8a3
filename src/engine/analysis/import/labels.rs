//! Finds the label of the namespaces that a value always repeats, and the namespaces in which a
//! variable for that label may stand.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::Census;
use super::sample::is_excluded;
use crate::engine::text::Text;

/// The label in which Kubernetes repeats each namespace's name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The namespaces that a rule or an `allow` entry is for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Only(Vec<Text>),
    /// Every namespace that has the variable's label, now or later, apart from these.
    AllBut(Vec<Text>),
}

/// The variable that stands for the namespace's `label`.
pub fn variable_for(label: &str) -> Text {
    if label == NAME_LABEL {
        "$(namespace)".into()
    } else {
        format!("$(namespace.labels.{label})").into()
    }
}

impl Census {
    /// For each of `facts`, which are about one namespace each, chooses the label that explains
    /// most of them. `generalize` is given a fact, a label's key and its value. It returns the fact
    /// with a variable in place of that value, or `None` if the fact does not hold the value.
    ///
    /// A label explains nothing unless it does so with two different values, since one could be
    /// chance.
    pub(super) fn explaining_labels<F, P: Eq + Hash>(
        &self,
        facts: &[(&Text, F)],
        generalize: impl Fn(&F, &Text, &Text) -> Option<P>,
    ) -> Vec<Option<&Text>> {
        let mut explained = HashMap::<_, Vec<_>>::new();
        for (position, (namespace, fact)) in facts.iter().enumerate() {
            for (key, value) in &self.namespaces[*namespace].labels {
                if let Some(pattern) = generalize(fact, key, value).filter(|_| !value.is_empty()) {
                    explained.entry((key, pattern)).or_default().push((position, value));
                }
            }
        }
        let mut best = vec![None; facts.len()];
        for ((key, _), cases) in explained {
            if cases.iter().any(|(_, value)| *value != cases[0].1) {
                let merit = Some((cases.len(), key != NAME_LABEL, Reverse(key)));
                for (position, _) in cases {
                    best[position] = best[position].max(merit);
                }
            }
        }
        best.into_iter().map(|merit| merit.map(|(.., Reverse(key))| key)).collect()
    }

    /// The scope for a variable of `label` that has been seen to hold in `members`, which are in
    /// order. `rules_out` says whether another namespace, with that value of the label, must be
    /// left out.
    pub(super) fn scope_of(
        &self,
        label: &Text,
        members: Vec<Text>,
        rules_out: impl Fn(&Text, &Text) -> bool,
    ) -> Scope {
        let others = self.labelled(label).filter(|(name, _)| members.binary_search(name).is_err());
        let left_out = others.filter(|(name, value)| rules_out(name, value));
        let left_out: Vec<_> = left_out.map(|(name, _)| name.clone()).collect();
        // Every namespace has a name, so a name is no sign that a new namespace is meant too.
        if label != NAME_LABEL && left_out.len() < members.len() {
            Scope::AllBut(left_out)
        } else {
            Scope::Only(members)
        }
    }

    /// The namespaces that are in `scope` now, for a variable of `label`.
    pub(super) fn reach(&self, scope: &Scope, label: Option<&Text>) -> BTreeSet<Text> {
        match scope {
            Scope::Only(names) => names.iter().cloned().collect(),
            Scope::AllBut(names) => {
                let all = label.into_iter().flat_map(|label| self.labelled(label));
                all.map(|(name, _)| name.clone())
                    .filter(|name| names.binary_search(name).is_err())
                    .collect()
            }
        }
    }

    /// The namespaces in which a variable of `label` has a value, each with that value.
    fn labelled(&self, label: &Text) -> impl Iterator<Item = (&Text, &Text)> {
        let all = self.namespaces.iter().filter(|(name, _)| !is_excluded(name));
        let all = all.filter_map(move |(name, facts)| Some((name, facts.labels.get(label)?)));
        all.filter(|(_, value)| !value.is_empty())
    }
}
