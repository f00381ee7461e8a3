//! Applying a manifest again takes our values back out of fields that may not change. This puts
//! them back, from the record alone: with the current policy, an edit to it would fail even
//! `kubectl label`.
//!
//! A value goes back only where the update holds what the workload first had. Anything else is a
//! real edit, which is the API server's to judge.

use std::hash::Hash;

use super::edit::{Edit, undo_list};
use super::{APPLIED, RULES, Record};
use crate::engine::kubernetes::{Kind, Scheduling, Workload};

pub struct Update<'a> {
    pub(super) record: &'a Record,
    pub(super) stored: &'a Scheduling,
    /// `stored` with the record undone.
    pub(super) original: Scheduling,
    /// Whether a queue may still edit the selector, the tolerations and the node affinity.
    pub(super) is_editable: bool,
    /// The update, as far as it has been mended.
    pub(super) result: Scheduling,
}

impl Update<'_> {
    /// What `new` must become. `None` if this update is not ours to touch.
    pub fn restored(old: &Workload, new: &Workload) -> Option<Scheduling> {
        if old.kind == Kind::Pod && !old.owners.is_empty() {
            return None;
        }
        let (stored, record) = (&old.scheduling, &Record::on(&old.scheduling)?);
        let mut update = Update {
            record,
            stored,
            original: record.undo(stored),
            is_editable: old.template_is_mutable,
            result: new.scheduling.clone(),
        };
        update.each_field();
        if !update.is_editable {
            Record::erase(&mut update.result.annotations);
            let marks = [RULES, APPLIED].map(|key| stored.annotations.get_key_value(key));
            let marks = marks.into_iter().flatten().map(|(key, it)| (key.clone(), it.clone()));
            update.result.annotations.extend(marks);
        }
        Some(update.result)
    }
}

/// Makes `updated` the stored list if it differs from the original only in our entries, and says
/// whether it did.
pub fn restore_list<T: Clone + Eq + Hash>(
    edits: &[Edit<T>],
    [stored, original]: [&[T]; 2],
    updated: &mut Vec<T>,
) -> bool {
    let mut without_ours = updated.clone();
    undo_list(edits, &mut without_ours);
    let is_unedited = updated == original || without_ours == original;
    if is_unedited {
        *updated = stored.to_vec();
    }
    is_unedited
}
