//! What a patch must know of the JSON objects around the fields that it changes. A patch can add a
//! field only where the parent exists, and should leave no empty parent behind.

use super::object::{Affinity, PodAffinityLists};
use crate::engine::kubernetes::Scheduling;

/// The JSON objects that hold placed fields. An outer object comes before the objects inside it.
pub type Parents = [Parent; 5];

#[derive(Clone, Copy)]
pub struct Parent {
    pub path: &'static [&'static str],
    pub state: ParentState,
    /// Whether a given placement has any field inside this parent.
    pub is_used: fn(&Scheduling) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParentState {
    Absent,
    /// The parent holds no field but those that podplacer places.
    OnlyOurs,
    Shared,
}

pub(super) fn of(has_metadata: bool, affinity: Option<&Affinity>) -> Parents {
    let parent = |path, holds_others, is_used: fn(&Scheduling) -> bool| {
        let state = match holds_others {
            None => ParentState::Absent,
            Some(false) => ParentState::OnlyOurs,
            Some(true) => ParentState::Shared,
        };
        Parent { path, state, is_used }
    };
    let node = affinity.and_then(|affinity| affinity.node.as_ref());
    let pod = affinity.and_then(|affinity| affinity.pod.as_ref());
    let anti = affinity.and_then(|affinity| affinity.anti.as_ref());
    // A Pod affinity that the workload left empty is not podplacer's to remove. Nor is the
    // `affinity` around it.
    let holds_others = |affinity: &Affinity| {
        let is_theirs = |lists: &PodAffinityLists| {
            !lists.others.is_empty() || (lists.required.is_empty() && lists.preferred.is_empty())
        };
        !affinity.others.is_empty()
            || node.is_some_and(|node| !node.others.is_empty())
            || pod.into_iter().chain(anti).any(is_theirs)
    };
    [
        parent(&["metadata"], has_metadata.then_some(true), |_| true),
        parent(&["spec", "affinity"], affinity.map(holds_others), Scheduling::has_affinity),
        parent(
            &["spec", "affinity", "nodeAffinity"],
            node.map(|node| !node.others.is_empty()),
            Scheduling::has_node_affinity,
        ),
        parent(
            &["spec", "affinity", "podAffinity"],
            pod.map(|pod| !pod.others.is_empty()),
            |pod| pod.pod_terms.has_affinity(),
        ),
        parent(
            &["spec", "affinity", "podAntiAffinity"],
            anti.map(|anti| !anti.others.is_empty()),
            |pod| pod.pod_terms.has_anti_affinity(),
        ),
    ]
}
