//! Requirements on labels, as label selectors and node affinity both use them.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Labels;
use crate::engine::json::Unknown;
use crate::engine::text::{Text, joined};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// An operator from a later Kubernetes. podplacer cannot judge it, so it rules nothing out.
    #[serde(untagged)]
    Other(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    /// The values are shared, because a cross product of affinities repeats a requirement in every
    /// term.
    #[serde(default, skip_serializing_if = "<[Text]>::is_empty")]
    #[serde(deserialize_with = "crate::engine::json::null_as_default")]
    pub values: Arc<[Text]>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Requirement {
    pub fn new(key: Text, operator: Operator, values: impl Into<Arc<[Text]>>) -> Self {
        Self { key, operator, values: values.into(), unknown: Unknown::default() }
    }

    pub fn equals(key: Text, value: Text) -> Self {
        Self::new(key, Operator::In, [value])
    }

    /// The value that the label must have, if the requirement allows only one.
    pub fn only_value(&self) -> Option<&Text> {
        match (&self.operator, &*self.values) {
            (Operator::In, [only]) => Some(only),
            _ => None,
        }
    }

    /// Whether the requirement holds for a label with this `value`. `None` is an absent label.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || self.values.iter().any(|listed| Some(listed.as_str()) == value);
        let ordering = || {
            let bound: i64 = self.values.first()?.parse().ok()?;
            Some(value?.parse::<i64>().ok()?.cmp(&bound))
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => ordering().is_some_and(std::cmp::Ordering::is_gt),
            Operator::Lt => ordering().is_some_and(std::cmp::Ordering::is_lt),
            Operator::Other(_) => true,
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.admits(labels.get(&self.key).map(Text::as_str))
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (key, values) = (&self.key, joined(&*self.values, ","));
        match (&self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
            (Operator::Other(operator), _) => write!(f, "{key} {operator} ({values})"),
        }
    }
}

/// A label selector: requirements that must all hold. It is parsed and shown in the syntax of
/// `kubectl -l`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Arc<[Requirement]>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(&*self.0, ",").fmt(f)
    }
}
