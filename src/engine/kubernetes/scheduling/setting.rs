//! One value that a rule supplies: the unit that is layered, merged and explained.

use std::fmt::{self, Display};

use super::{OS_LABELS, Preference, Required, Scalar, Toleration};
use crate::engine::kubernetes::Labels;
use crate::engine::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Selector(Text, Text),
    Toleration(Toleration),
    Required(Required),
    Preferred(Box<Preference>),
    Scalar(Scalar, Text),
}

/// The Pod field that a setting goes into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    NodeSelector,
    Tolerations,
    Affinity,
    Scalar(Scalar),
}

impl Field {
    pub fn name(self) -> &'static str {
        match self {
            Self::NodeSelector => "nodeSelector",
            Self::Tolerations => "tolerations",
            Self::Affinity => "affinity",
            Self::Scalar(scalar) => scalar.name(),
        }
    }
}

impl Setting {
    /// A selector and tolerations, as settings.
    pub fn all_of(selector: Labels, tolerations: Vec<Toleration>) -> Vec<Self> {
        let selector = selector.into_iter().map(|(key, value)| Self::Selector(key, value));
        selector.chain(tolerations.into_iter().map(Self::Toleration)).collect()
    }

    pub fn field(&self) -> Field {
        match self {
            Self::Selector(..) => Field::NodeSelector,
            Self::Toleration(_) => Field::Tolerations,
            Self::Required(_) | Self::Preferred(_) => Field::Affinity,
            Self::Scalar(scalar, _) => Field::Scalar(*scalar),
        }
    }

    /// The OS that it selects.
    pub fn os(&self) -> Option<&Text> {
        match self {
            Self::Selector(key, os) if OS_LABELS.contains(&key.as_str()) => Some(os),
            Self::Required(required) => required.os(),
            _ => None,
        }
    }

    /// Whether `earlier` must give way when this is layered over it.
    pub fn displaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Selector(key, _), Self::Selector(same, _)) => key == same,
            (Self::Scalar(field, _), Self::Scalar(same, _)) => field == same,
            (Self::Toleration(a), Self::Toleration(b)) => a.key == b.key && a.effect == b.effect,
            (Self::Preferred(a), Self::Preferred(b)) => a == b,
            (Self::Required(a), Self::Required(b)) => a.contradicts(Some(b), &Labels::new()),
            (Self::Selector(key, value), Self::Required(required))
            | (Self::Required(required), Self::Selector(key, value)) => {
                required.rules_out(key, value)
            }
            _ => false,
        }
    }
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selector(key, value) => write!(f, "nodeSelector {key}={value}"),
            Self::Toleration(toleration) => write!(f, "toleration {toleration}"),
            Self::Required(required) => write!(f, "required affinity {required}"),
            Self::Preferred(preference) => write!(f, "preferred affinity {preference}"),
            Self::Scalar(scalar, name) => write!(f, "{} {name}", scalar.name()),
        }
    }
}
