//! An offer is a value that has won among the rules. This says what can become of it in a workload.

use super::Setting;
use crate::engine::kubernetes::{ClassRef, Toleration};
use crate::engine::text::Text;

/// A rule's `onConflict`: what happens when the workload has a value that contradicts the rule's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Keep,
    Override,
    Deny,
}

/// A value that has won among the rules, and is now to be merged into a workload.
pub struct Offer<'a, V> {
    /// The offer's index among all the offers of a merge.
    pub position: usize,
    /// The order of the offer's rule. Offers of one rule have the same rank, and a later rule's is
    /// higher.
    pub rank: usize,
    pub value: &'a V,
    pub on_conflict: OnConflict,
}

impl<V> Offer<'_, V> {
    /// The same offer with `value` in place of its own, which is usually a part of that value.
    pub(super) fn with<'a, W>(&self, value: &'a W) -> Offer<'a, W> {
        Offer { position: self.position, rank: self.rank, value, on_conflict: self.on_conflict }
    }
}

/// What became of an offer in the workload.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// The result has the offered value, whether or not the workload had that value already.
    Holds,
    /// The offered value was not added, because another value does the same job.
    NotNeeded,
    /// A conflict kept the offered value out.
    Refused,
}

/// What stands in the way of an offer, and so makes a conflict.
#[derive(Clone)]
pub enum Blocker {
    /// The workload has this other value where the offer would go.
    Value(Setting),
    /// No node can satisfy both the offer and these values of the workload's, which are never
    /// removed.
    RulesOut(Vec<Setting>),
    /// The workload is for this OS, and the offered runtime class is for another OS.
    OtherOs(Text),
    /// This toleration of the workload's matches one of the offer's taints first, and so decides
    /// when the Pod is evicted.
    Eviction(Toleration),
    /// The workload names its node, and podplacer cannot tell whether that node fits the offer.
    Pinned { node: Text, is_set: bool },
    /// The workload is in a scheduling group, all of whose Pods need the group's priority and one
    /// scheduler.
    Gang,
    /// A queue has charged quota for nodes that it chose without seeing the offer.
    Flavor,
    /// The offer contradicts the selector of this runtime class, so Kubernetes would refuse the Pod
    /// or find no node for it.
    Class(Text),
    /// The offer names a class that does not exist.
    NoSuchClass(ClassRef),
    /// The offer and the workload's required affinity would multiply to too many terms.
    TooManyTerms,
    /// With the offer, the workload or its annotations would be too large to store.
    TooLarge,
}

impl Blocker {
    pub(super) fn pinned<V>(node: &Text, offer: &Offer<V>) -> Self {
        Self::Pinned { node: node.clone(), is_set: offer.on_conflict != OnConflict::Keep }
    }

    /// Whether the offer is set in spite of this blocker, for a rule with this `on_conflict`.
    pub fn gives_way(&self, on_conflict: OnConflict) -> bool {
        match self {
            Self::Value(_) | Self::RulesOut(_) | Self::OtherOs(_) | Self::Eviction(_) => {
                on_conflict == OnConflict::Override
            }
            Self::Pinned { is_set, .. } => *is_set,
            Self::Gang | Self::Flavor => on_conflict != OnConflict::Keep,
            Self::Class(_) | Self::NoSuchClass(_) | Self::TooManyTerms | Self::TooLarge => false,
        }
    }

    /// Whether the workload is refused because of this blocker, for a rule with this `on_conflict`.
    pub fn refuses(&self, on_conflict: OnConflict) -> bool {
        match self {
            Self::Pinned { .. } | Self::Gang | Self::Flavor => false,
            // The missing class may be a sandbox. If the rule insists, the Pod must not run without
            // it.
            Self::NoSuchClass(_) => on_conflict != OnConflict::Keep,
            _ => on_conflict == OnConflict::Deny,
        }
    }
}
