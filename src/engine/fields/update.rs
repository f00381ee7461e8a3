//! What the fields share while they put podplacer's values back into an update. See `mend.rs`.

use std::collections::HashSet;
use std::hash::Hash;

use super::Record;
use crate::engine::kubernetes::{Kind, Scheduling};

/// An update of a placed workload, while podplacer's values are put back into it.
pub struct Update<'a> {
    pub(super) kind: Kind,
    /// The record on the stored workload.
    pub(super) record: Record,
    /// The record that the update carries, if it differs from the stored record. A manifest that
    /// was exported from a cluster has such a record.
    pub(super) older: Record,
    pub(super) stored: &'a Scheduling,
    pub(super) sent: &'a Scheduling,
    /// The workload before placement: `stored` with the record undone.
    pub(super) original: Scheduling,
    /// The update with the record undone. It differs from the update when the client has kept
    /// values that it did not write, as some clients do.
    pub(super) without_ours: Scheduling,
    /// Whether the API server still allows edits of the selector, the tolerations and the node
    /// affinity, as it does for a suspended Job. A queue's edit is then left just as it is.
    pub(super) is_editable: bool,
    pub(super) annotations_are_editable: bool,
    /// Whether the update still has the stored record.
    pub(super) keeps_record: bool,
    /// The placement that the update must be patched to have.
    pub result: Scheduling,
}

impl Update<'_> {
    /// Whether podplacer's values may go back into a field that the update has edited. `entries`
    /// reads that field. If the field is editable, they go back only when the update adds no entry
    /// of its own, as when a manifest is applied over what a queue has added.
    pub(super) fn may_mend<T: Eq + Hash>(
        &self,
        entries: impl Fn(&Scheduling) -> HashSet<T>,
    ) -> bool {
        !self.is_editable || entries(&self.without_ours).is_subset(&entries(&self.original))
    }

    /// Whether the update has the field that `part` reads as the workload had it before placement,
    /// with or without podplacer's values.
    pub(super) fn is_unedited<T: PartialEq>(&self, part: impl Fn(&Scheduling) -> &T) -> bool {
        [&self.result, &self.without_ours].into_iter().any(|pod| part(pod) == part(&self.original))
    }
}
