//! Reads stored reservations back. They are stored in the syntax of a policy, so they are loaded
//! and checked like any other policy.

use serde::Deserialize;
use serde_json::{Value, json};

use super::reservation::{ReservationSet, StoredDocument};
use super::{Version, load};
use crate::engine::yaml::Source;

impl ReservationSet {
    /// Reads a set that [`to_json`](Self::to_json) wrote. `None` if the JSON is damaged, or has a
    /// field of a later release.
    pub fn from_json(json: &Value) -> Option<Self> {
        let stored = Vec::<StoredDocument>::deserialize(json).ok()?;
        let versions = stored.iter().map(|document| load_stored(&document.policy, [document]));
        let versions: Vec<_> = versions.collect::<Option<_>>()?;
        Some(versions.iter().flat_map(|version| &version.documents).collect())
    }

    /// A policy that holds only the reservations that came from the ConfigMap `name`.
    pub fn part_from(&self, name: &str) -> Option<Version> {
        let stored: Vec<_> = self.stored().filter(|document| document.policy == name).collect();
        load_stored(&stored.first()?.policy, &stored)
    }
}

/// Loads `documents` as one policy called `name`.
fn load_stored<'a>(
    name: &str,
    documents: impl IntoIterator<Item = &'a StoredDocument>,
) -> Option<Version> {
    let texts = documents
        .into_iter()
        .map(|document| json!({"version": 1, "reservations": document.reservations}).to_string());
    let source = Source::new(name, texts.collect::<Vec<_>>().join("\n---\n").as_bytes());
    Some(Version::new(load(name, &source).ok()?, &source))
}
