//! In a dry run, a Pod may describe its Job or ReplicaSet, which need not exist yet. So `explain`
//! gets the answer that the real Pod will get from rules with `owner`.

use std::sync::Arc;

use serde_json::json;

use super::{OwnerRef, Workload};
use crate::engine::kubernetes::OwnerFacts;

/// The annotation that holds the owner's labels and its own owner.
pub const ASSUMED_OWNER: &str = "podplacer.io/assumed-owner";

impl OwnerFacts {
    /// The value of [`ASSUMED_OWNER`] for a Pod that has this owner.
    pub fn to_annotation(&self) -> String {
        json!([self.labels, self.owner.as_ref().map(OwnerRef::to_json)]).to_string()
    }
}

impl Workload<'_> {
    /// The owner that the Pod describes, in the form of `Facts::owners`.
    pub fn assumed_owner(&self) -> Option<(OwnerRef, Option<Arc<OwnerFacts>>)> {
        let annotation = self.scheduling.annotations.get(ASSUMED_OWNER)?;
        let (labels, owner) = serde_json::from_str(annotation).ok()?;
        let reference = OwnerRef::principal(&self.owners)?.clone();
        Some((reference, Some(Arc::new(OwnerFacts { labels, owner }))))
    }
}
