//! Applying a manifest again takes our values back out of fields that may not change. This puts
//! them back, from the record alone: with the current policy, an edit to it would fail even
//! `kubectl label`.
//!
//! A value goes back only where the update holds what the workload first had. Anything else is a
//! real edit, which is the API server's to judge.

use std::collections::HashSet;

use super::{APPLIED, RULES, Record, Setting, Update};
use crate::engine::kubernetes::{Class, ClassKind, ClassRef, Kind, Scheduling, Workload};

impl<'a> Update<'a> {
    /// The runtime class that an older record in the update has set. What Kubernetes added for it
    /// was undone at creation too, whether or not that record lists it.
    pub fn older_class(old: &Workload, new: &Workload) -> Option<ClassRef> {
        let older = older_record(&old.scheduling, &new.scheduling)?;
        Some(ClassKind::Runtime.named(older.runtime_class_on(&new.scheduling)?))
    }

    /// `None` if podplacer has had no hand in either. `class` is what is known of the
    /// [older class](Self::older_class).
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
        // Creation did not undo the older record if that would have brought back a deleted class.
        let was_usable = |class| sent.classes().chain(original.classes()).any(|it| it == class);
        let undone = (older.as_ref())
            .map(|older| older.undo(sent))
            .filter(|it| it.classes().all(was_usable));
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
        let marks = marks.into_iter().flatten().map(|(key, it)| (key.clone(), it.clone()));
        update.result.annotations.extend(marks);
        Some(update)
    }

    /// Our values that an edit of a suspended Job takes out, and that its queue will not see.
    pub fn dropped(&self) -> Vec<Setting> {
        if !self.is_editable {
            return vec![];
        }
        let gone: HashSet<_> = Setting::only_in(self.stored, &self.result).into_iter().collect();
        let ours = Setting::only_in(self.stored, &self.original).into_iter();
        // A queue may add to a required affinity, which makes it another value.
        ours.filter(|it| gone.contains(it) && !matches!(it, Setting::Required(_))).collect()
    }
}

/// The record of a manifest that was exported from a cluster. Its values were undone when `stored`
/// was created from that manifest.
fn older_record(stored: &Scheduling, sent: &Scheduling) -> Option<Record> {
    if sent.annotations.get(APPLIED) == stored.annotations.get(APPLIED) {
        return None;
    }
    let older = Record::on(sent).filter(|it| Some(it) != Record::on(stored).as_ref())?;
    if !sent.has_spec_of(stored) {
        return Some(older);
    }
    // The spec needs no mending, and neither does an annotation that is stored already.
    let mut rest = Record::default();
    rest.annotations = older.annotations;
    rest.annotations.retain(|key, edit| stored.annotations.get(key) != Some(&edit.set));
    Some(rest).filter(|it| !it.is_empty())
}
