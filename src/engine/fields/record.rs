//! `podplacer.io/applied`: what podplacer added and replaced, so that it can tell its own output
//! from the workload's.
//!
//! Clusters hold these records, so every later release must read version 1. So must every earlier
//! one, after a rollback. The first release ignores an unknown key only at the top level, so that
//! is where a new field goes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use crate::engine::json::{is_default, or_default};
use crate::engine::kubernetes::{
    Labels, PodTerm, Preference, Required, Scheduling, Spread, TermList, Toleration,
};
use crate::engine::text::Text;

pub const RULES: &str = "podplacer.io/rules";
pub const APPLIED: &str = "podplacer.io/applied";

/// The API server refuses an object with more.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// A part that cannot be read counts as empty, and takes no other part with it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: Version1,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) node_selector: BTreeMap<Text, Edit<Text>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) tolerations: Vec<Edit<Toleration>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) required: Option<Edit<Arc<Required>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) preferred: Vec<Edit<Arc<Preference>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) scalars: Scalars,
    /// The overhead that went with the workload's own runtime class.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) overhead: Option<serde_json::Value>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) removed: Removed,
    /// In place of `required`, where that would be too long to keep.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) long_required: Option<LongRequired>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) priority_class_name: Option<Edit<Text>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) spread: Vec<Edit<Arc<Spread>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) pod_terms: BTreeMap<TermList, Vec<Edit<Arc<PodTerm>>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) annotations: BTreeMap<Text, Edit<Text>>,
    /// The labels that stood for the Pod's siblings. A running Pod's labels can change.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub siblings: Labels,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct LongRequired {
    /// Of the JSON of what was set.
    pub sha256: String,
    pub was: Option<Arc<Required>>,
}

/// The workload's own values that were taken out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Removed {
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: Labels,
    /// In ascending order of their places.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerations: Vec<RemovedEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct RemovedEntry {
    pub at: usize,
    pub was: Toleration,
}

/// Nothing may be added here: the first release would drop the whole record.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Scalars {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub scheduler_name: Option<Edit<Text>>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub runtime_class_name: Option<Edit<Text>>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum NoRoom {
    #[error("the annotations are too large to take {APPLIED} as well")]
    InAnnotations,
    #[error("the object is too large to take {APPLIED} as well")]
    InObject,
}

/// As the API server counts them.
pub(super) fn annotation_bytes(annotations: &Labels) -> usize {
    annotations.iter().map(|(key, value)| key.len() + value.len()).sum()
}

impl Record {
    /// `None` if the Pod has none, or one of another version.
    pub fn on(pod: &Scheduling) -> Option<Self> {
        // Not validated yet, so it may be larger than any that we could have written.
        let text = pod.annotations.get(APPLIED).filter(|it| it.len() <= MAX_ANNOTATION_BYTES)?;
        serde_json::from_str(text).ok()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Writes it and the rules' names into `annotations`, if they and the object have room for that.
    pub fn write(&self, rules: Text, annotations: &mut Labels, room: usize) -> Result<(), NoRoom> {
        let applied = serde_json::to_string(self).expect("every key is a string");
        let ours = RULES.len() + rules.len() + APPLIED.len() + applied.len();
        Self::erase(annotations);
        if annotation_bytes(annotations) + ours > MAX_ANNOTATION_BYTES {
            return Err(NoRoom::InAnnotations);
        } else if ours > room {
            return Err(NoRoom::InObject);
        }
        annotations.insert(Text::new_static(RULES), rules);
        annotations.insert(Text::new_static(APPLIED), applied.into());
        Ok(())
    }

    pub fn erase(annotations: &mut Labels) {
        annotations.remove(RULES);
        annotations.remove(APPLIED);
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
