//! The `priorityClassName` field. Kubernetes copies `priority` and `preemptionPolicy` from the
//! class into the Pod. It refuses a Pod in which the two disagree with the class, and fills them in
//! again if they are absent.

use super::edit::Edit;
use super::name::NameField;
use super::{Merge, MergeInput, Record, Setting, Update};
use crate::engine::kubernetes::{ClassKind, PatchWriter, Scheduling};
use crate::engine::text::Text;

pub struct PriorityClass;

impl NameField for PriorityClass {
    const KEY: &'static str = "priorityClassName";
    const CLASS: Option<ClassKind> = Some(ClassKind::Priority);
    const SETTING: fn(Text) -> Setting = Setting::PriorityClass;

    fn name(pod: &Scheduling) -> Option<&Text> {
        pod.priority_class_name.as_ref()
    }

    fn name_mut(pod: &mut Scheduling) -> &mut Option<Text> {
        &mut pod.priority_class_name
    }

    fn edit(record: &Record) -> Option<&Edit<Text>> {
        record.priority_class_name.as_ref()
    }

    fn edit_mut(record: &mut Record) -> &mut Option<Edit<Text>> {
        &mut record.priority_class_name
    }

    fn chosen_name(input: MergeInput<'_>) -> Option<&Text> {
        input.facts.chosen_priority_class(input.own)
    }

    fn merge_copies(merge: &mut Merge) {
        if merge.result.priority_class() != merge.input.arrived.priority_class() {
            (merge.result.priority, merge.result.preemption_policy) = (None, None);
        }
    }

    fn restore_name(update: &mut Update) {
        let [stored, original, sent, undone] =
            [update.stored, &update.original, update.sent, &update.result]
                .map(Scheduling::priority_class);
        // A manifest does not name the cluster's default class, so a missing name is no edit. An
        // exported manifest has the `priority` of an older class, which a client may merge with
        // the stored name.
        let is_unedited = [None, original, stored].contains(&undone);
        if is_unedited && (stored != original || sent != undone) {
            update.result.priority_class_name.clone_from(&update.stored.priority_class_name);
            Self::restore_copies(update);
        }
    }

    fn restore_copies(update: &mut Update) {
        update.result.priority = update.stored.priority;
        update.result.preemption_policy.clone_from(&update.stored.preemption_policy);
    }

    fn patch_copies(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(&["spec", "priority"], from.priority, to.priority);
        patch.value(
            &["spec", "preemptionPolicy"],
            from.preemption_policy.as_ref(),
            to.preemption_policy.as_ref(),
        );
    }
}
