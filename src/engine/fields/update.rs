//! Applying a manifest again takes our values back out of fields that may not change. This puts
//! them back, from the record alone: with the current policy, an edit to it would fail even
//! `kubectl label`.
//!
//! A value goes back only where the update holds what the workload first had. Anything else is a
//! real edit, which is the API server's to judge.

use std::collections::HashSet;
use std::hash::Hash;

use super::{APPLIED, RULES, Record, Setting};
use crate::engine::kubernetes::{Class, ClassKind, ClassRef, Kind, Scheduling, Workload};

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
    without_ours: Scheduling,
    /// Whether a queue may still edit the selector, the tolerations and the node affinity. An edit
    /// is then left just as it is.
    is_editable: bool,
    pub(super) annotations_are_editable: bool,
    /// Whether the update still has the stored record.
    pub(super) keeps_record: bool,
    /// What the update must become.
    pub result: Scheduling,
}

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
        update.each_field();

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
