//! A value that has won among the rules, and what can become of it in a workload.

use super::Setting;
use crate::engine::kubernetes::{ClassRef, Toleration};
use crate::engine::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Keep,
    Override,
    Deny,
}

pub struct Offer<'a, V> {
    /// Its place among all the offers.
    pub position: usize,
    /// Offers of one rule share it, and a later rule's is higher.
    pub rank: usize,
    pub value: &'a V,
    pub on_conflict: OnConflict,
}

impl<V> Offer<'_, V> {
    pub(super) fn with<'a, W>(&self, value: &'a W) -> Offer<'a, W> {
        Offer { position: self.position, rank: self.rank, value, on_conflict: self.on_conflict }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// The result has it, whether or not the workload had it already.
    Holds,
    /// Another value does its job.
    NotNeeded,
    /// A conflict kept it out.
    Refused,
}

/// What stands in an offer's way.
#[derive(Clone)]
pub enum Blocker {
    /// The workload has this in the same place.
    Value(Setting),
    /// No node can satisfy the rule and these values of the workload's, which are never removed.
    RulesOut(Vec<Setting>),
    /// The workload is for this OS, and a runtime class is for another.
    OtherOs(Text),
    /// The workload's toleration comes first for a taint, and so decides when the Pod is evicted.
    Eviction(Toleration),
    /// The workload names its node, which may or may not fit the value.
    Pinned {
        node: Text,
        is_set: bool,
    },
    /// Kubernetes would refuse the Pod, or find it no node, for the selector of this runtime class.
    Class(Text),
    NoSuchClass(ClassRef),
    TooManyTerms,
    /// etcd would not store the result.
    TooLarge,
}

impl Blocker {
    pub(super) fn pinned<V>(node: &Text, offer: &Offer<V>) -> Self {
        Self::Pinned { node: node.clone(), is_set: offer.on_conflict != OnConflict::Keep }
    }

    /// Whether the rule's value is used all the same.
    pub fn gives_way(&self, on_conflict: OnConflict) -> bool {
        match self {
            Self::Value(_) | Self::RulesOut(_) | Self::OtherOs(_) | Self::Eviction(_) => {
                on_conflict == OnConflict::Override
            }
            Self::Pinned { is_set, .. } => *is_set,
            Self::Class(_) | Self::NoSuchClass(_) | Self::TooManyTerms | Self::TooLarge => false,
        }
    }

    /// Whether the workload is refused over it.
    pub fn refuses(&self, on_conflict: OnConflict) -> bool {
        match self {
            Self::Pinned { .. } => false,
            // The class may be a sandbox, which a rule that insists must not go without.
            Self::NoSuchClass(_) => on_conflict != OnConflict::Keep,
            _ => on_conflict == OnConflict::Deny,
        }
    }
}
