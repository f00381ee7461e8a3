//! Mending an update. When a manifest is applied again, it takes podplacer's values out of fields
//! that may not change, and the API server would refuse it. This puts those values back. It uses
//! only the record, because with the current policy any change of policy would fail even `kubectl
//! label`.
//!
//! A value goes back only where the update holds what the workload had before placement. Anything
//! else is a real edit, which the API server judges.

use std::collections::HashSet;

use super::{APPLIED, RULES, Record, Setting, Update};
use crate::engine::kubernetes::{Class, ClassKind, ClassRef, Kind, Scheduling, Workload};

impl<'a> Update<'a> {
    /// The runtime class that was set by an older record in the update `new`. The caller looks this
    /// class up for [`mend`](Self::mend), because what Kubernetes added for the class was undone
    /// when the workload was created, whether or not the older record lists it.
    pub fn older_class(old: &Workload, new: &Workload) -> Option<ClassRef> {
        let older = older_record(&old.scheduling, &new.scheduling)?;
        Some(ClassKind::Runtime.named(older.runtime_class_on(&new.scheduling)?))
    }

    /// Puts podplacer's values back into `new`, an update of `old`. Returns `None` if neither has a
    /// record. `class` is what is known of the [older class](Self::older_class).
    pub fn mend(old: &'a Workload, new: &'a Workload, class: &Class) -> Option<Self> {
        let (stored, sent) = (&old.scheduling, &new.scheduling);
        let (record, mut older) = (Record::on(stored), older_record(stored, sent));
        if let Some(older) = &mut older {
            older.adopt(class);
        }
        if record.is_none() && older.is_none() {
            return None;
        }
        let record = record.unwrap_or_default();
        let original = record.undo(stored);
        // When the workload was created, the older record was not undone if that would have brought
        // back a deleted class. The same must hold here.
        let was_usable =
            |class| sent.classes().chain(original.classes()).any(|usable| usable == class);
        let undone = (older.as_ref())
            .map(|older| older.undo(sent))
            .filter(|undone| undone.classes().all(was_usable));
        let result = undone.unwrap_or_else(|| sent.clone());
        let without_ours = record.undo(&result);
        let is_editable = old.template_is_mutable;
        let mut update = Self {
            kind: old.kind,
            record,
            older: older.unwrap_or_default(),
            sent,
            stored,
            original,
            without_ours,
            is_editable,
            annotations_are_editable: is_editable || old.kind == Kind::Pod,
            keeps_record: sent.annotations.get(APPLIED) == stored.annotations.get(APPLIED),
            result,
        };
        update.restore_each_field();

        Record::erase(&mut update.result.annotations);
        let marks = [RULES, APPLIED].map(|key| stored.annotations.get_key_value(key));
        let marks = marks.into_iter().flatten().map(|(key, value)| (key.clone(), value.clone()));
        update.result.annotations.extend(marks);
        Some(update)
    }

    /// podplacer's values that an edit of a suspended Job takes out. The Job's queue will not see
    /// these values, so the user is warned of them.
    pub fn dropped(&self) -> Vec<Setting> {
        if !self.is_editable {
            return vec![];
        }
        let gone: HashSet<_> = Setting::only_in(self.stored, &self.result).into_iter().collect();
        let ours = Setting::only_in(self.stored, &self.original).into_iter();
        // A queue may add to a required affinity. That makes it a different value, but drops
        // nothing.
        ours.filter(|setting| gone.contains(setting) && !matches!(setting, Setting::Required(_)))
            .collect()
    }
}

/// The record in the update `sent`, if it differs from the record in `stored`. Such a record comes
/// with a manifest that was exported from a cluster. Its values were undone when `stored` was
/// created from that manifest.
fn older_record(stored: &Scheduling, sent: &Scheduling) -> Option<Record> {
    if sent.annotations.get(APPLIED) == stored.annotations.get(APPLIED) {
        return None;
    }
    let older = Record::on(sent).filter(|older| Some(older) != Record::on(stored).as_ref())?;
    if !sent.has_spec_of(stored) {
        return Some(older);
    }
    // The spec equals the stored spec and needs no mending. Only the older record's annotations
    // matter, and of those only the ones that are not stored already.
    let mut rest = Record::default();
    rest.annotations = older.annotations;
    rest.annotations.retain(|key, edit| stored.annotations.get(key) != Some(&edit.set));
    Some(rest).filter(|rest| !rest.is_empty())
}
