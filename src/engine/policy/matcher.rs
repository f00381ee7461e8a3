//! `match` and `except`.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::{Attribute, Subject};
use crate::engine::kubernetes::{Labels, Need, Selector};
use crate::engine::pattern::Pattern;
use crate::engine::text::joined;

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Attribute(Attribute, Pattern),
    PodLabels(Selector),
    NamespaceLabels(Selector),
    Owner(Box<OwnerMatch>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnerMatch {
    pub kind: Option<Pattern>,
    pub name: Option<Pattern>,
    pub selector: Option<Selector>,
}

impl Condition {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Attribute(attribute, _) => attribute.field(),
            Self::PodLabels(_) => "podSelector",
            Self::NamespaceLabels(_) => "namespaceSelector",
            Self::Owner(_) => "owner",
        }
    }

    pub fn needs_cluster(&self) -> bool {
        matches!(self, Self::NamespaceLabels(_) | Self::Owner(_))
    }

    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        match self {
            Self::Attribute(attribute, pattern) => {
                Ok(subject.any(*attribute, |value| pattern.matches(value)))
            }
            Self::PodLabels(selector) => Ok(selector.matches(&subject.workload.labels)),
            Self::NamespaceLabels(selector) => {
                Ok(selector.matches(&subject.facts.namespace()?.labels))
            }
            Self::Owner(_) if subject.presumes_owner => Ok(true),
            Self::Owner(wanted) => subject.any_owner(|kind, name, labels| {
                let selects = |selector: &Selector| labels.is_some_and(|it| selector.matches(it));
                wanted.kind.as_ref().is_none_or(|pattern| pattern.matches(kind))
                    && wanted.name.as_ref().is_none_or(|pattern| pattern.matches(name))
                    && wanted.selector.as_ref().is_none_or(selects)
            }),
        }
    }

    /// What the workload has in the place where this condition looks.
    pub fn observed(&self, subject: &Subject) -> Vec<String> {
        let mut seen = Vec::new();
        let mut distinct = HashSet::new();
        let mut note = |value: String| seen.extend(distinct.insert(value.clone()).then_some(value));
        let mut note_labels = |selector: &Selector, labels: &Labels| {
            let named = selector.0.iter().filter_map(|it| labels.get_key_value(&it.key));
            named.for_each(|(key, value)| note(format!("{key}={value}")));
        };
        match (self, subject.facts.namespace()) {
            (Self::PodLabels(selector), _) => note_labels(selector, &subject.workload.labels),
            (Self::NamespaceLabels(selector), Ok(it)) => note_labels(selector, &it.labels),
            (Self::NamespaceLabels(_), Err(_)) => {}
            (Self::Attribute(attribute, _), _) => {
                subject.each(*attribute, |value| note(value.to_owned()))
            }
            (Self::Owner(_), _) => {
                // The links known so far are worth showing, even if more could be looked up.
                let _ = subject.any_owner(|kind, name, _| {
                    note(format!("{kind}/{name}"));
                    false
                });
            }
        }
        seen
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.field())?;
        match self {
            Self::Attribute(_, pattern) => pattern.fmt(f),
            Self::PodLabels(selector) | Self::NamespaceLabels(selector) => selector.fmt(f),
            Self::Owner(owner) => {
                let parts = [
                    owner.kind.as_ref().map(|kind| format!("kind: {kind}")),
                    owner.name.as_ref().map(|name| format!("name: {name}")),
                    owner.selector.as_ref().map(|selector| format!("selector: {selector}")),
                ];
                write!(f, "{{{}}}", joined(parts.iter().flatten(), ", "))
            }
        }
    }
}

/// Conditions that must all hold. Those that need a cluster come last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match(pub(super) Box<[Condition]>);

impl Match {
    pub fn conditions(&self) -> &[Condition] {
        &self.0
    }

    /// `Ok(false)` as soon as one condition fails, so that the ones after it cost no look-up.
    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        for condition in &self.0 {
            if !condition.holds(subject)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn pattern(&self, wanted: Attribute) -> Option<&Pattern> {
        self.0.iter().find_map(|condition| match condition {
            Condition::Attribute(attribute, pattern) if *attribute == wanted => Some(pattern),
            _ => None,
        })
    }
}
