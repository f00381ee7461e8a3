//! What the fields share while they put podplacer's values back into an update. See `mend.rs`.

use std::collections::HashSet;
use std::hash::Hash;

use super::Record;
use crate::engine::kubernetes::{Kind, Scheduling};

pub struct Update<'a> {
    pub(super) kind: Kind,
    pub(super) record: Record,
    /// The record of an exported manifest, if the update has one that is not the stored one.
    pub(super) older: Record,
    pub(super) stored: &'a Scheduling,
    pub(super) sent: &'a Scheduling,
    /// `stored` with the record undone.
    pub(super) original: Scheduling,
    /// The update with the record undone. Some clients keep the values that they did not write.
    pub(super) without_ours: Scheduling,
    /// Whether a queue may still edit the selector, the tolerations and the node affinity. An edit
    /// is then left just as it is.
    pub(super) is_editable: bool,
    pub(super) annotations_are_editable: bool,
    /// Whether the update still has the stored record.
    pub(super) keeps_record: bool,
    /// What the update must become.
    pub result: Scheduling,
}

impl Update<'_> {
    /// Whether our values go back into an edited part. Where edits are allowed they do only if the
    /// update brings nothing new, as when a manifest is applied over what a queue has added.
    pub(super) fn may_mend<T: Eq + Hash>(
        &self,
        entries: impl Fn(&Scheduling) -> HashSet<T>,
    ) -> bool {
        !self.is_editable || entries(&self.without_ours).is_subset(&entries(&self.original))
    }

    /// Whether the update has this part as the workload first had it, but for our values.
    pub(super) fn is_unedited<T: PartialEq>(&self, part: impl Fn(&Scheduling) -> &T) -> bool {
        [&self.result, &self.without_ours].into_iter().any(|it| part(it) == part(&self.original))
    }
}
