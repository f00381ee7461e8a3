//! Node affinity, as a Pod has it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::node_labels::{HOSTNAME, WINDOWS_BUILD, os_named_by};
use crate::engine::json::{Unknown, bounded, null_as_default};
use crate::engine::kubernetes::{Labels, Requirement};
use crate::engine::text::{Text, joined};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Term {
    /// Whether the term has no requirements. An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty() && self.unknown.is_empty()
    }

    pub fn matches(&self, node_name: &str, labels: &Labels) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|wanted| wanted.matches(labels))
            && self.match_fields.iter().all(|wanted| wanted.admits(Some(node_name)))
    }

    fn os(&self) -> Option<&str> {
        self.match_expressions.iter().find_map(|wanted| {
            let on_windows = wanted.key == WINDOWS_BUILD && !wanted.admits(None);
            on_windows
                .then_some("windows")
                .or_else(|| os_named_by(&wanted.key, wanted.only_value()?))
        })
    }

    /// The node that the term pins a Pod to, by hostname or by name, if it names exactly one.
    fn node(&self) -> Option<&Text> {
        let by_label = self.match_expressions.iter().filter(|wanted| wanted.key == HOSTNAME);
        by_label.chain(&self.match_fields).find_map(Requirement::only_value)
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(self.match_expressions.iter().chain(&self.match_fields), " and ").fmt(f)
    }
}

/// A Pod's required node affinity. A node must match at least one of its terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub struct Required {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "bounded")]
    pub terms: Vec<Term>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl From<Vec<Term>> for Required {
    fn from(terms: Vec<Term>) -> Self {
        Self { terms, unknown: Unknown::default() }
    }
}

impl Required {
    pub fn matches(&self, node_name: &str, labels: &Labels) -> bool {
        self.terms.iter().any(|term| term.matches(node_name, labels))
    }

    /// The requirements on node labels, from all the terms.
    pub fn expressions(&self) -> impl Iterator<Item = &Requirement> {
        self.terms.iter().flat_map(|term| &term.match_expressions)
    }

    /// The OS that every term insists on, if they all insist on the same one.
    pub fn os(&self) -> Option<&str> {
        let mut insisted = self.possible_terms().map(Term::os);
        let first = insisted.next()??;
        insisted.all(|os| os == Some(first)).then_some(first)
    }

    /// The node that the first term names, if every term pins the Pod to one node.
    pub(super) fn node(&self) -> Option<&Text> {
        let mut nodes = self.possible_terms().map(Term::node);
        let first = nodes.next()?;
        first.filter(|_| nodes.all(|node| node.is_some()))
    }

    pub fn possible_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| !term.is_empty())
    }
}

impl Display for Required {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(&self.terms, ", or ").fmt(f)
    }
}

/// One entry of a Pod's preferred node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "they are Kubernetes' names")]
pub struct Preference {
    pub weight: i64,
    pub preference: Term,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (weight {})", self.preference, self.weight)
    }
}
