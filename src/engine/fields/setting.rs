//! The values that rules can ask for, as plain data. `registry.rs` gives them their behaviour.

use std::sync::Arc;

use serde::Serialize;

use crate::engine::kubernetes::{
    ClassKind, ClassRef, PodTerm, Preference, Required, Spread, TermList, Toleration,
};
use crate::engine::pattern::Glob;
use crate::engine::text::Text;

/// One value of any field, such as one toleration or one entry of the node selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Setting {
    Selector((Text, Text)),
    Toleration(Toleration),
    Required(Arc<Required>),
    Preferred(Arc<Preference>),
    PodTerm((TermList, Arc<PodTerm>)),
    Spread(Arc<Spread>),
    Scheduler(Text),
    RuntimeClass(Text),
    PriorityClass(Text),
    Annotation((Text, Text)),
    /// An entry of `remove`. It is not a field, but it is layered and explained like one.
    Removal(Removal),
}

impl Setting {
    /// The runtime class or priority class that the setting names, if it names one.
    pub fn class(&self) -> Option<ClassRef> {
        match self {
            Self::RuntimeClass(name) => Some(ClassKind::Runtime.named(name)),
            Self::PriorityClass(name) => Some(ClassKind::Priority.named(name)),
            _ => None,
        }
    }
}

/// One entry of a rule's `remove`: a glob for the keys to take out of the workload.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Removal {
    NodeSelector(Glob),
    Tolerations(Glob),
    Spread(Glob),
}

impl Removal {
    pub fn takes(&self, setting: &Setting) -> bool {
        match (self, setting) {
            (Self::NodeSelector(keys), Setting::Selector((key, _))) => keys.matches(key),
            (Self::Tolerations(keys), Setting::Toleration(toleration)) => {
                keys.matches(&toleration.key)
            }
            (Self::Spread(keys), Setting::Spread(spread)) => {
                keys.matches(&spread.peers.topology_key)
            }
            _ => false,
        }
    }
}
