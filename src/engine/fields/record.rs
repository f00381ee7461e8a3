//! The record in the annotation `podplacer.io/applied`. It lists what podplacer added and replaced,
//! so that podplacer can tell its own values from the workload's.
//!
//! Clusters hold these records, so every later release must read version 1. After a rollback, every
//! earlier release must too. The first release ignores an unknown key only at the top level, so a
//! new field's edits go at the top level.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use crate::engine::json::{is_default, or_default};
use crate::engine::kubernetes::{
    Labels, PodTerm, Preference, Required, Scheduling, Spread, TermList, Toleration,
};
use crate::engine::text::Text;

/// The annotation that names the rules which placed a workload.
pub const RULES: &str = "podplacer.io/rules";
/// The annotation that holds the [`Record`].
pub const APPLIED: &str = "podplacer.io/applied";

/// The API server refuses an object whose annotations have more bytes than this in all.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The edits that podplacer made to one workload. A part of a record that cannot be read counts as
/// empty, and the other parts are still used.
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
    /// The edit of the required affinity, in place of `required`, if that would be too long to
    /// record.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) long_required: Option<LongRequired>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) priority_class_name: Option<Edit<Text>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) spread: Vec<Edit<Arc<Spread>>>,
    /// The workload's own spread constraints that were taken out, in ascending order of their
    /// positions.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) removed_spread: Vec<RemovedEntry<Arc<Spread>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) pod_terms: BTreeMap<TermList, Vec<Edit<Arc<PodTerm>>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(super) annotations: BTreeMap<Text, Edit<Text>>,
    /// The labels by which terms selected the Pod's siblings. They are recorded because a running
    /// Pod's labels can change.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub siblings: Labels,
}

/// An edit of the required affinity that holds a digest in place of the affinity that was set.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct LongRequired {
    /// The digest of the JSON of the affinity that was set, in Base64.
    pub sha256: String,
    pub was: Option<Arc<Required>>,
}

/// The workload's own values that were taken out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Removed {
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: Labels,
    /// The removed tolerations, in ascending order of their positions.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerations: Vec<RemovedEntry<Toleration>>,
}

/// An entry that was removed from a list, and its position among the workload's own.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct RemovedEntry<T> {
    pub at: usize,
    pub was: T,
}

/// The edits of the two names that the first release placed. No field may be added here, because
/// that release would then drop the whole record.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Scalars {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub scheduler_name: Option<Edit<Text>>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub runtime_class_name: Option<Edit<Text>>,
}

/// Why a record could not be written to a workload.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum NoRoom {
    #[error("the annotations are too large to take {APPLIED} as well")]
    InAnnotations,
    #[error("the object is too large to take {APPLIED} as well")]
    InObject,
}

/// The size of `annotations`, counted as the API server counts it.
pub(super) fn annotation_bytes(annotations: &Labels) -> usize {
    annotations.iter().map(|(key, value)| key.len() + value.len()).sum()
}

impl Record {
    /// Reads the record that `pod` carries. `None` if the Pod has no record, or one of another
    /// version.
    pub fn on(pod: &Scheduling) -> Option<Self> {
        // The API server has not validated the Pod yet, so the annotation may be over its limit.
        let text =
            pod.annotations.get(APPLIED).filter(|text| text.len() <= MAX_ANNOTATION_BYTES)?;
        serde_json::from_str(text).ok()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Writes the record and the names of the `rules` into `annotations`. Fails if the annotations
    /// would be over their limit, or if the two need more than the object's `room` in bytes.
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

    /// Removes both of podplacer's annotations.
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
