//! Runtime classes and priority classes. Kubernetes applies a Pod's class before the webhook and
//! again after it. It refuses the Pod if the class does not exist, or if the Pod contradicts the
//! class's selector.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::Deserialize;

use super::{Labels, Toleration};
use crate::engine::json::null_as_default;
use crate::engine::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClassKind {
    Runtime,
    Priority,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClassRef {
    pub kind: ClassKind,
    pub name: Text,
}

/// What is known of one class.
#[derive(Clone)]
pub enum Class {
    Found(Arc<ClassFacts>),
    Missing,
    /// The class cannot be looked up, so it is assumed to exist and to add nothing to a Pod.
    Trusted,
}

/// The fields of a runtime class or a priority class that bear on placement.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassFacts {
    #[serde(rename = "scheduling", deserialize_with = "null_as_default")]
    pub adds: ClassAdditions,
    /// Whether Kubernetes gives this priority class to each Pod that names none.
    #[serde(deserialize_with = "null_as_default")]
    pub global_default: bool,
}

/// What Kubernetes adds to each Pod of a runtime class.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassAdditions {
    #[serde(deserialize_with = "null_as_default")]
    pub node_selector: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub tolerations: Vec<Toleration>,
}

impl ClassKind {
    pub const ALL: [Self; 2] = [Self::Runtime, Self::Priority];

    /// The API group, and the kind as a manifest spells it.
    pub fn group_and_kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Runtime => ("node.k8s.io", "RuntimeClass"),
            Self::Priority => ("scheduling.k8s.io", "PriorityClass"),
        }
    }

    pub fn named(self, name: &Text) -> ClassRef {
        ClassRef { kind: self, name: name.clone() }
    }
}

impl Class {
    pub fn found(&self) -> Option<&Arc<ClassFacts>> {
        match self {
            Self::Found(facts) => Some(facts),
            Self::Missing | Self::Trusted => None,
        }
    }
}

impl Display for ClassRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind.group_and_kind().1, self.name)
    }
}
