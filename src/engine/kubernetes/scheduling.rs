//! The scheduling fields of a Pod, and what they say about the nodes that it can run on.

use std::collections::HashSet;
use std::sync::Arc;

use super::demands::can_be_met;
use super::node_labels::{
    HOSTNAME, OS, PLATFORM, RENAMED, os_named_by, os_selected_by, with_current_names,
};
use super::{
    ClassAdditions, ClassKind, ClassRef, Labels, PodTerms, Preference, Required, Spread, TermList,
    Toleration,
};
use crate::engine::text::Text;

/// The fields of a Pod that podplacer may change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub required: Option<Arc<Required>>,
    pub preferred: Vec<Arc<Preference>>,
    pub scheduler_name: Option<Text>,
    pub runtime_class_name: Option<Text>,
    /// The Pod's overhead. Kubernetes copies it from the runtime class, and refuses a Pod whose
    /// overhead differs from its class's.
    pub overhead: Option<serde_json::Value>,
    pub priority_class_name: Option<Text>,
    /// Kubernetes copies `priority` and `preemption_policy` from the priority class.
    pub priority: Option<i64>,
    pub preemption_policy: Option<Text>,
    pub spread: Vec<Arc<Spread>>,
    pub pod_terms: PodTerms,
    pub annotations: Labels,
}

impl Scheduling {
    /// The OS that the selector, or else the required affinity, insists on.
    pub fn os(&self) -> Option<&str> {
        os_selected_by(&self.node_selector).or_else(|| self.required.as_ref()?.os())
    }

    /// The node that the Pod is pinned to, by its selector or by every term of its required
    /// affinity.
    pub fn pinned_to(&self) -> Option<&Text> {
        self.node_selector.get(HOSTNAME).or_else(|| self.required.as_ref()?.node())
    }

    pub fn runtime_class(&self) -> Option<&Text> {
        self.runtime_class_name.as_ref().filter(|name| !name.is_empty())
    }

    pub fn priority_class(&self) -> Option<&Text> {
        self.priority_class_name.as_ref().filter(|name| !name.is_empty())
    }

    /// The runtime class and the priority class that the Pod names.
    pub fn classes(&self) -> impl Iterator<Item = ClassRef> {
        let names = [self.runtime_class(), self.priority_class()];
        ClassKind::ALL.into_iter().zip(names).filter_map(|(kind, name)| Some(kind.named(name?)))
    }

    /// Whether `selector` or the required affinity names anything but an OS and an architecture.
    pub fn selects_nodes(&self, selector: &Labels) -> bool {
        let is_choice = |key: &Text| !PLATFORM.contains(&key.as_str());
        let mut terms = self.required.iter().flat_map(|required| &required.terms);
        selector.keys().any(is_choice)
            || terms.any(|term| {
                term.match_expressions.iter().any(|wanted| is_choice(&wanted.key))
                    || !term.match_fields.is_empty()
                    || !term.unknown.is_empty()
            })
    }

    /// Whether some node, with any labels and any name, could suit the Pod. `os` is the OS that the
    /// Pod declares outside its selector and affinity.
    pub fn admits_some_node(&self, os: Option<&str>) -> bool {
        let mut systems =
            self.node_selector.iter().filter_map(|(key, value)| os_named_by(key, value)).chain(os);
        if systems.next().is_some_and(|first| systems.any(|other| other != first)) {
            return false;
        }
        let selected = |key| self.node_selector.get(key);
        if RENAMED
            .iter()
            .filter_map(|(old, new)| selected(*old).zip(selected(*new)))
            .any(|(old, new)| old != new)
        {
            return false;
        }
        let shunned: HashSet<_> = self.pod_terms[TermList::AntiRequired].iter().collect();
        if self.pod_terms[TermList::Required].iter().any(|term| shunned.contains(term)) {
            return false;
        }
        let Some(required) = &self.required else { return true };
        let mut selector = with_current_names(self.node_selector.clone());
        if let Some(os) = os.or(os_selected_by(&self.node_selector)) {
            selector.entry(Text::new_static(OS)).or_insert(os.into());
        }
        required.possible_terms().any(|term| {
            can_be_met(&term.match_expressions, &selector)
                && can_be_met(&term.match_fields, &Labels::new())
        })
    }

    /// The placement as the scheduler will see it, once Kubernetes has added the selector and
    /// tolerations of the runtime `class`.
    pub fn with_additions(mut self, class: Option<&ClassAdditions>) -> Self {
        if let Some(class) = class {
            self.node_selector.extend(class.node_selector.clone());
            self.tolerations.extend_from_slice(&class.tolerations);
        }
        self
    }

    /// Whether this placement and `other` differ in nothing but annotations.
    pub fn has_spec_of(&self, other: &Self) -> bool {
        *self == Self { annotations: self.annotations.clone(), ..other.clone() }
    }

    pub fn has_node_affinity(&self) -> bool {
        self.required.is_some() || !self.preferred.is_empty()
    }

    pub(super) fn has_affinity(&self) -> bool {
        self.has_node_affinity()
            || self.pod_terms.has_affinity()
            || self.pod_terms.has_anti_affinity()
    }
}
