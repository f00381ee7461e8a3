//! Node affinity. Terms are ORed and the requirements within a term are ANDed, so ANDing two
//! affinities takes their cross product.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::OS_LABELS;
use crate::engine::json::{bounded, null_as_default};
use crate::engine::kubernetes::{Labels, Operator, Requirement};
use crate::engine::text::{Text, joined};

/// The cross product grows fast, and the scheduler reads every term for every node.
pub const MAX_TERMS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
    /// Terms are rewritten whole, so fields that are newer than we are must travel along.
    #[serde(flatten)]
    pub unknown: serde_json::Map<String, serde_json::Value>,
}

impl Term {
    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn matches(&self, node_name: &str, labels: &Labels) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|wanted| wanted.matches(labels))
            && self.match_fields.iter().all(|wanted| wanted.admits(Some(node_name)))
    }

    fn contains(&self, other: &Self) -> bool {
        other.match_expressions.iter().all(|it| self.match_expressions.contains(it))
            && other.match_fields.iter().all(|it| self.match_fields.contains(it))
    }

    fn and(&self, other: &Self) -> Self {
        let union = |ours: &[Requirement], theirs: &[Requirement]| {
            ours.iter().chain(theirs.iter().filter(|it| !ours.contains(it))).cloned().collect()
        };
        Self {
            match_expressions: union(&self.match_expressions, &other.match_expressions),
            match_fields: union(&self.match_fields, &other.match_fields),
            unknown: self.unknown.clone(),
        }
    }

    /// The requirements on `key` that can conflict, which `Gt` and `Lt` never do.
    fn on<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Requirement> + Clone {
        let judged = |it: &Requirement| !matches!(it.operator, Operator::Gt | Operator::Lt);
        self.match_expressions.iter().filter(move |it| it.key == key && judged(it))
    }

    /// Whether, for each key that this term names, some value suits it, `other` and `selector`.
    pub fn agrees_with(&self, other: &Self, selector: &Labels) -> bool {
        self.match_expressions.iter().all(|Requirement { key, .. }| {
            let requirements = self.on(key).chain(other.on(key));
            let suits = |value| requirements.clone().all(|it| it.admits(value));
            if let Some(selected) = selector.get(key) {
                return suits(Some(selected));
            }
            match requirements.clone().find(|it| it.operator == Operator::In) {
                Some(listed) => listed.values.iter().any(|value| suits(Some(value))),
                None => {
                    suits(None)
                        || requirements.clone().all(|it| it.operator != Operator::DoesNotExist)
                }
            }
        })
    }

    fn os(&self) -> Option<&Text> {
        let mut on_os = OS_LABELS.iter().flat_map(|key| self.on(key));
        on_os.find_map(|it| match (it.operator, &it.values[..]) {
            (Operator::In, [only]) => Some(only),
            _ => None,
        })
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(self.match_expressions.iter().chain(&self.match_fields), " and ").fmt(f)
    }
}

/// `requiredDuringSchedulingIgnoredDuringExecution`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Required {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "bounded")]
    pub terms: Vec<Term>,
}

impl Required {
    pub fn matches(&self, node_name: &str, labels: &Labels) -> bool {
        self.terms.iter().any(|term| term.matches(node_name, labels))
    }

    /// What a node must satisfy to satisfy both, unless that takes over [`MAX_TERMS`] terms.
    pub fn and(&self, other: &Self) -> Option<Self> {
        // Leaving such a term alone is what keeps a second pass from growing it.
        let settled =
            |term: &Term| term.is_empty() || other.terms.iter().any(|it| term.contains(it));
        if self.terms.iter().all(settled) {
            return Some(self.clone());
        }
        let mut terms = Vec::new();
        for term in &self.terms {
            if settled(term) {
                terms.push(term.clone());
            } else {
                terms.extend(other.terms.iter().map(|theirs| term.and(theirs)));
            }
            if terms.len() > MAX_TERMS {
                return None;
            }
        }
        Some(Self { terms })
    }

    /// Whether no node with `key=value` can satisfy it.
    pub fn rules_out(&self, key: &str, value: &str) -> bool {
        let mut terms = self.possible_terms().peekable();
        terms.peek().is_some() && terms.all(|term| term.on(key).any(|it| !it.admits(Some(value))))
    }

    /// Whether no node can satisfy it together with `other` and `selector`.
    pub fn contradicts(&self, other: Option<&Self>, selector: &Labels) -> bool {
        let agrees =
            |theirs: &Term| self.terms.iter().any(|term| term.agrees_with(theirs, selector));
        match other {
            Some(other) => !other.possible_terms().any(agrees),
            None => !agrees(&Term::default()),
        }
    }

    /// The OS that every term insists on.
    pub fn os(&self) -> Option<&Text> {
        let mut insisted = self.possible_terms().map(Term::os);
        let first = insisted.next()??;
        insisted.all(|os| os == Some(first)).then_some(first)
    }

    fn possible_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| !term.is_empty())
    }
}

impl Display for Required {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(&self.terms, ", or ").fmt(f)
    }
}

/// One entry of `preferredDuringSchedulingIgnoredDuringExecution`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Preference {
    pub weight: i64,
    pub preference: Term,
}

impl Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (weight {})", self.preference, self.weight)
    }
}
