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
use crate::engine::kubernetes::{Labels, Preference, Required, Scheduling, Toleration};
use crate::engine::text::Text;

pub const RULES: &str = "podplacer.io/rules";
pub const APPLIED: &str = "podplacer.io/applied";

/// The API server refuses an object with more.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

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

    /// Writes it and the rules' names into `annotations`. Says whether they had room for that.
    pub fn write(&self, rules: Text, annotations: &mut Labels) -> bool {
        let applied = serde_json::to_string(self).expect("every key is a string");
        annotations.insert(Text::new_static(RULES), rules);
        annotations.insert(Text::new_static(APPLIED), applied.into());
        let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
        if bytes > MAX_ANNOTATION_BYTES {
            Self::erase(annotations);
        }
        bytes <= MAX_ANNOTATION_BYTES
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
