//! Rules put Pods on nodes. A reservation keeps everyone else off them, by saying which namespaces
//! may tolerate their taint.

mod allowance;
mod breach;
mod set;

use std::collections::BTreeSet;

pub use allowance::{ANY_VALUE, Allowance, is_value_character};
pub use breach::{Breach, MAX_TOLERATIONS};
pub use set::{ReservationSet, StoredDocument};

use super::variable::is_template;
use crate::engine::kubernetes::{Facts, Need, Toleration};
use crate::engine::pattern::Pattern;
use crate::engine::text::Text;
use crate::engine::yaml::Span;
use allowance::Allowed;

pub struct Reservation {
    pub name: Text,
    /// Where the reservation's name is written in the policy.
    pub span: Span,
    /// The key of the reserved taint.
    pub taint: Text,
    /// The one value that is reserved. `None` reserves every value of the key.
    pub value: Option<Text>,
    pub allow: Vec<Allowance>,
    /// The namespaces whose workloads are meant to be refused, though they have not opted in.
    pub accept_refusals: Option<Pattern>,
    pub audit: bool,
}

impl Reservation {
    /// The taint as the policy has it: `key` or `key=value`.
    pub fn written_taint(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.taint),
            None => self.taint.to_string(),
        }
    }

    /// Whether the reservation covers the taint that has its key and this `value`.
    pub fn reserves(&self, value: &str) -> bool {
        self.value.as_ref().is_none_or(|reserved| reserved == value)
    }

    /// Whether some taint is reserved by both reservations.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.taint == other.taint && other.value.as_ref().is_none_or(|value| self.reserves(value))
    }

    /// Whether `toleration` could open a reserved node. `PreferNoSchedule` keeps no Pod off a node,
    /// so tolerating it opens none.
    pub fn concerns(&self, toleration: &Toleration) -> bool {
        let is_free_value = toleration.names_one_value() && !self.reserves(&toleration.value);
        (toleration.key.is_empty() || toleration.key == self.taint)
            && toleration.effect != "PreferNoSchedule"
            && !is_free_value
    }

    /// The values that `namespace` may tolerate, whoever creates the Pod.
    pub fn allowed(&self, namespace: &str, facts: &Facts) -> Result<Allowed, Need> {
        Allowed::by(self.entries_for_everyone(), namespace, facts)
    }

    /// Whether some namespace could be allowed a rule's `toleration`.
    pub fn may_allow(&self, toleration: &Toleration) -> bool {
        let needed = self.value_needed_for(toleration, true);
        self.entries_for_everyone().any(|entry| entry.may_give(needed))
    }

    /// The value that a namespace must be allowed in order to have `toleration`.
    fn value_needed_for<'a>(&'a self, toleration: &'a Toleration, requests_key: bool) -> &'a str {
        if toleration.names_one_value() {
            return &toleration.value;
        }
        let is_for_resource =
            requests_key && toleration.any_value() && toleration.effect == "NoSchedule";
        let only_value = self.value.as_ref().or(self.resource_value().filter(|_| is_for_resource));
        only_value.filter(|_| !toleration.key.is_empty()).map_or(ANY_VALUE, Text::as_str)
    }

    /// Whether the taint's key could name an extended resource, such as `nvidia.com/gpu`.
    pub fn is_on_a_resource(&self) -> bool {
        self.taint.contains('/') && !self.taint.contains("kubernetes.io/")
    }

    /// The one taint value that an extended resource's nodes have, if `allow` names exactly one
    /// literal value. Kubernetes tolerates such a key with `Exists`, which then opens no other
    /// nodes.
    pub fn resource_value(&self) -> Option<&Text> {
        let values = self.allow.iter().flat_map(|entry| &entry.values);
        let mut values: BTreeSet<_> = values.filter(|value| *value != ANY_VALUE).collect();
        let is_literal = |value: &&Text| !is_template(value) && !value.contains(['*', '?']);
        let first = values.pop_first().filter(is_literal);
        first.filter(|_| values.is_empty() && self.is_on_a_resource())
    }

    pub fn needs_namespace(&self) -> bool {
        self.entries_for_everyone().any(Allowance::needs_namespace)
    }

    /// The entries under `allow` that name no group. Rules and previews use only these, because
    /// they cannot know who will create a Pod.
    fn entries_for_everyone(&self) -> impl Iterator<Item = &Allowance> {
        self.allow.iter().filter(|entry| entry.group.is_none())
    }
}
