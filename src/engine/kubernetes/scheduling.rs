//! Everything in a Pod that podplacer may change.

use std::sync::Arc;

use super::demands::can_be_met;
use super::{ClassAdditions, ClassKind, ClassRef, Labels, Preference, Required, Toleration};
use crate::engine::text::Text;

const OS: &str = "kubernetes.io/os";
const BETA_OS: &str = "beta.kubernetes.io/os";
pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(super) const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub required: Option<Arc<Required>>,
    pub preferred: Vec<Arc<Preference>>,
    pub scheduler_name: Option<Text>,
    pub runtime_class_name: Option<Text>,
    /// Kubernetes copies it from the runtime class, and refuses a Pod where the two disagree.
    pub overhead: Option<serde_json::Value>,
    pub annotations: Labels,
}

impl Scheduling {
    /// The OS that the selector, or else the required affinity, insists on.
    pub fn os(&self) -> Option<&str> {
        os_selected_by(&self.node_selector).or_else(|| self.required.as_ref()?.os())
    }

    /// The node that the selector names, or that the required affinity does in each of its terms.
    pub fn pinned_to(&self) -> Option<&Text> {
        self.node_selector.get(HOSTNAME).or_else(|| self.required.as_ref()?.node())
    }

    pub fn runtime_class(&self) -> Option<&Text> {
        self.runtime_class_name.as_ref().filter(|name| !name.is_empty())
    }

    /// The classes that it names.
    pub fn classes(&self) -> impl Iterator<Item = ClassRef> {
        self.runtime_class().map(|name| ClassKind::Runtime.named(name)).into_iter()
    }

    /// Whether any node could suit it, whatever its labels and name. `os` is the one that the Pod
    /// declares elsewhere.
    pub fn admits_some_node(&self, os: Option<&str>) -> bool {
        let Some(required) = &self.required else { return true };
        let mut selector = self.node_selector.clone();
        if let Some(os) = os.or(os_selected_by(&self.node_selector)) {
            selector.entry(Text::new_static(OS)).or_insert(os.into());
        }
        required.possible_terms().any(|term| {
            can_be_met(&term.match_expressions, &selector)
                && can_be_met(&term.match_fields, &Labels::new())
        })
    }

    /// As the scheduler will see it, once Kubernetes has added what its runtime class asks for.
    pub fn with_additions(mut self, class: Option<&ClassAdditions>) -> Self {
        if let Some(class) = class {
            self.node_selector.extend(class.node_selector.clone());
            self.tolerations.extend_from_slice(&class.tolerations);
        }
        self
    }

    /// Whether the two differ in nothing but annotations.
    pub fn has_spec_of(&self, other: &Self) -> bool {
        *self == Self { annotations: self.annotations.clone(), ..other.clone() }
    }

    pub(super) fn has_node_affinity(&self) -> bool {
        self.required.is_some() || !self.preferred.is_empty()
    }

    pub(super) fn has_affinity(&self) -> bool {
        self.has_node_affinity()
    }
}

/// The OS of a node that has this label, if the label tells.
pub fn os_named_by<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    match key {
        OS | BETA_OS => Some(value),
        WINDOWS_BUILD => Some("windows"),
        _ => None,
    }
}

pub fn os_selected_by(selector: &Labels) -> Option<&str> {
    [OS, BETA_OS, WINDOWS_BUILD].iter().find_map(|key| os_named_by(key, selector.get(*key)?))
}
