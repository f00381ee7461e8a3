//! The conditions of a rule's `match` and `except`, and how they are judged against a workload.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::{Attribute, Expression, Subject};
use crate::engine::kubernetes::{ClassKind, Labels, Need, Selector, image};
use crate::engine::pattern::Pattern;
use crate::engine::text::{Text, clipped, joined};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Attribute(Attribute, Pattern),
    PodLabels(Selector),
    Annotation(Text, Pattern),
    NodeSelector(Selector),
    SelectsNodes(bool),
    HostNetwork(bool),
    NamespaceLabels(Selector),
    Owner(Box<OwnerMatch>),
    Expression(Box<Expression>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
            Self::Annotation(..) => "annotations",
            Self::NodeSelector(_) => "nodeSelector",
            Self::SelectsNodes(_) => "selectsNodes",
            Self::HostNetwork(_) => "hostNetwork",
            Self::NamespaceLabels(_) => "namespaceSelector",
            Self::Owner(_) => "owner",
            Self::Expression(_) => "expression",
        }
    }

    pub fn needs_cluster(&self) -> bool {
        self.reads_namespace() || matches!(self, Self::Owner(_))
    }

    pub fn reads_namespace(&self) -> bool {
        match self {
            Self::Expression(expression) => expression.reads_namespace,
            other => matches!(other, Self::NamespaceLabels(_)),
        }
    }

    pub(super) fn reads_class(&self, kind: ClassKind) -> bool {
        match self {
            Self::Attribute(Attribute::PriorityClass, _) => kind == ClassKind::Priority,
            Self::Attribute(Attribute::Os, _) | Self::NodeSelector(_) | Self::SelectsNodes(_) => {
                kind == ClassKind::Runtime
            }
            Self::Expression(expression) => {
                kind == ClassKind::Runtime || expression.mentions("priorityClassName")
            }
            _ => false,
        }
    }

    /// Whether the condition holds. An expression passes here, because it can also fail. An
    /// [`Evaluator`](super::Evaluator) judges it once all the rule's other conditions hold.
    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        match self {
            Self::Expression(_) => Ok(true),
            Self::Attribute(Attribute::Image, pattern) => {
                Ok(subject.any(Attribute::Image, |image| matches_image(pattern, image)))
            }
            Self::Attribute(attribute, pattern) => {
                Ok(subject.any(*attribute, |value| pattern.matches(value)))
            }
            Self::PodLabels(selector) => Ok(selector.matches(&subject.workload.labels)),
            Self::Annotation(key, pattern) => {
                Ok(subject.own.annotations.get(key).is_some_and(|value| pattern.matches(value)))
            }
            Self::NodeSelector(selector) => Ok(selector.matches(subject.own_selector)),
            Self::SelectsNodes(wanted) => {
                Ok(subject.own.selects_nodes(subject.own_selector) == *wanted)
            }
            Self::HostNetwork(wanted) => Ok(subject.workload.host_network == *wanted),
            Self::NamespaceLabels(selector) => {
                Ok(selector.matches(&subject.facts.namespace()?.labels))
            }
            Self::Owner(_) if subject.presumes_owner => Ok(true),
            Self::Owner(wanted) => subject.any_owner(|kind, name, labels| {
                let selects =
                    |selector: &Selector| labels.is_some_and(|labels| selector.matches(labels));
                wanted.kind.as_ref().is_none_or(|pattern| pattern.matches(kind))
                    && wanted.name.as_ref().is_none_or(|pattern| pattern.matches(name))
                    && wanted.selector.as_ref().is_none_or(selects)
            }),
        }
    }

    /// The values that the workload has where this condition looks, for an explanation of why it
    /// fails.
    pub fn observed(&self, subject: &Subject) -> Vec<String> {
        let mut seen = Vec::new();
        let mut distinct = HashSet::new();
        let mut note = |value: String| seen.extend(distinct.insert(value.clone()).then_some(value));
        let mut note_labels = |selector: &Selector, labels: &Labels| {
            let named = selector.0.iter().filter_map(|wanted| labels.get_key_value(&wanted.key));
            named.for_each(|(key, value)| note(format!("{key}={value}")));
        };
        match (self, subject.facts.namespace()) {
            (Self::PodLabels(selector), _) => note_labels(selector, &subject.workload.labels),
            (Self::NamespaceLabels(selector), Ok(namespace)) => {
                note_labels(selector, &namespace.labels)
            }
            (Self::NamespaceLabels(_), Err(_)) => {}
            (Self::NodeSelector(selector), _) => note_labels(selector, subject.own_selector),
            (Self::Annotation(key, _), _) => {
                subject.own.annotations.get(key).into_iter().for_each(|value| note(clipped(value)))
            }
            (Self::SelectsNodes(_), _) => {
                note(subject.own.selects_nodes(subject.own_selector).to_string())
            }
            (Self::Expression(_), _) => note(false.to_string()),
            (Self::HostNetwork(_), _) => note(subject.workload.host_network.to_string()),
            (Self::Attribute(attribute, _), _) => {
                subject.each(*attribute, |value| note(value.to_owned()))
            }
            (Self::Owner(_), _) => {
                // The owners known so far are worth showing, even if more could be looked up.
                let _ = subject.any_owner(|kind, name, _| {
                    note(format!("{kind}/{name}"));
                    false
                });
            }
        }
        seen
    }
}

/// Whether the image `name` matches `pattern`. A glob that names Docker Hub is also tried on the
/// image's full names. Other globs see only the name that is written in the Pod.
fn matches_image(pattern: &Pattern, name: &str) -> bool {
    let mut on_hub = pattern.0.iter().filter(|glob| glob.starts_with(image::DOCKER_HUB));
    pattern.matches(name)
        || on_hub.any(|glob| image::full_names(name).iter().any(|full| glob.matches(full)))
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.field())?;
        match self {
            Self::Attribute(_, pattern) => pattern.fmt(f),
            Self::PodLabels(selector)
            | Self::NamespaceLabels(selector)
            | Self::NodeSelector(selector) => selector.fmt(f),
            Self::Annotation(key, pattern) => write!(f, "{key}={pattern}"),
            Self::SelectsNodes(wanted) | Self::HostNetwork(wanted) => wanted.fmt(f),
            Self::Expression(expression) => expression.fmt(f),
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

/// Conditions that must all hold. The conditions that need a look-up in the cluster come
/// after the others, and an expression comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Match(pub(super) Box<[Condition]>);

impl Match {
    pub fn conditions(&self) -> &[Condition] {
        &self.0
    }

    /// Whether all the conditions but the [`expression`](Self::expression) hold. This stops at the
    /// first that fails, so the conditions after it cost no look-up.
    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        for condition in &self.0 {
            if !condition.holds(subject)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn expression(&self) -> Option<&Expression> {
        match self.0.last()? {
            Condition::Expression(expression) => Some(expression),
            _ => None,
        }
    }

    pub fn pattern(&self, wanted: Attribute) -> Option<&Pattern> {
        self.0.iter().find_map(|condition| match condition {
            Condition::Attribute(attribute, pattern) if *attribute == wanted => Some(pattern),
            _ => None,
        })
    }
}
