//! `podplacer.io/applied`: what podplacer added and replaced, so that it can tell its own output
//! from the workload's. Clusters hold these records, so every later release must read version 1.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::MAX_ANNOTATION_BYTES;
use crate::engine::kubernetes::{Preference, Required, Scalar, Scheduling, Toleration};
use crate::engine::text::Text;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Change<T> {
    pub set: T,
    /// Absent for a value that was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<T>,
}

impl<T: Clone> Change<T> {
    pub fn new(set: &T, was: Option<&T>) -> Self {
        Self { set: set.clone(), was: was.cloned() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "u8", into = "u8")]
struct Version1;

impl TryFrom<u8> for Version1 {
    type Error = &'static str;

    fn try_from(version: u8) -> Result<Self, Self::Error> {
        if version == 1 { Ok(Self) } else { Err("unknown version") }
    }
}

impl From<Version1> for u8 {
    fn from(Version1: Version1) -> Self {
        1
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: Version1,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<Text, Change<Text>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Change<Toleration>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required: Option<Change<Required>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferred: Vec<Change<Preference>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scalars: BTreeMap<Scalar, Change<Text>>,
    /// The overhead that went with the workload's own runtime class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overhead: Option<serde_json::Value>,
}

impl Record {
    /// An unreadable record counts as none.
    pub fn read(annotation: &str) -> Option<Self> {
        // Not validated yet, so it may be larger than any that we could have written.
        (annotation.len() <= MAX_ANNOTATION_BYTES).then(|| serde_json::from_str(annotation).ok())?
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `placed` without the recorded values that are still there.
    pub fn undo(&self, placed: &Scheduling) -> Scheduling {
        let mut own = placed.clone();
        for (key, Change { set, was }) in &self.node_selector {
            if placed.node_selector.get(key) == Some(set) {
                own.node_selector.remove(key);
                own.node_selector.extend(was.iter().map(|was| (key.clone(), was.clone())));
            }
        }
        own.tolerations = undo_list(&self.tolerations, &placed.tolerations).flatten().collect();
        own.preferred = undo_list(&self.preferred, &placed.preferred).flatten().collect();
        if let Some(Change { set, was }) = &self.required
            && placed.required.as_ref() == Some(set)
        {
            own.required.clone_from(was);
        }
        for (&field, Change { set, was }) in &self.scalars {
            if field.of(placed) == Some(set) {
                field.set(&mut own, was.clone());
                if field == Scalar::RuntimeClassName {
                    own.overhead.clone_from(&self.overhead);
                }
            }
        }
        own
    }

    /// Arranges `fresh`, a new placement of `self.undo(placed)`, so that what stays does not move.
    pub fn keep_places(&self, placed: &Scheduling, fresh: &mut Scheduling) {
        keep_list_places(&self.tolerations, &placed.tolerations, &mut fresh.tolerations);
        keep_list_places(&self.preferred, &placed.preferred, &mut fresh.preferred);
        if fresh.runtime_class_name == placed.runtime_class_name {
            // Kubernetes filled it in from that class, after we chose it.
            fresh.overhead.clone_from(&placed.overhead);
        }
    }
}

/// For each entry of `placed`, what the workload itself had there.
fn undo_list<T: Clone + PartialEq>(
    changes: &[Change<T>],
    placed: &[T],
) -> impl Iterator<Item = Option<T>> {
    let mut pending: Vec<_> = changes.iter().collect();
    placed.iter().map(move |entry| match pending.iter().position(|it| it.set == *entry) {
        Some(position) => pending.remove(position).was.clone(),
        None => Some(entry.clone()),
    })
}

/// `fresh` is the workload's own entries, some replaced, and then the added ones.
fn keep_list_places<T: Clone + PartialEq>(changes: &[Change<T>], placed: &[T], fresh: &mut Vec<T>) {
    let is_own: Vec<bool> = undo_list(changes, placed).map(|own| own.is_some()).collect();
    let mut added = fresh.split_off(is_own.iter().filter(|is_own| **is_own).count());
    let mut own = std::mem::take(fresh).into_iter();
    for (entry, is_own) in placed.iter().zip(is_own) {
        if is_own {
            fresh.extend(own.next());
        } else if let Some(position) = added.iter().position(|it| it == entry) {
            fresh.push(added.remove(position));
        }
    }
    fresh.append(&mut added);
}
