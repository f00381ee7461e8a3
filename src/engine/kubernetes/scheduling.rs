//! Everything in a Pod that podplacer may change.

use std::sync::Arc;

use super::{Labels, Preference, Required, Toleration};
use crate::engine::text::Text;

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
        // In reverse, so that `kubernetes.io/os` comes before its beta form.
        let mut selector = self.node_selector.iter().rev();
        let selected = selector.find_map(|(key, value)| os_named_by(key, value));
        selected.or_else(|| self.required.as_ref()?.os())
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
    matches!(key, "kubernetes.io/os" | "beta.kubernetes.io/os").then_some(value)
}
