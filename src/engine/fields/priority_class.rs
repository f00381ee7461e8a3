//! `priorityClassName`. Kubernetes copies `priority` and `preemptionPolicy` from the class, refuses
//! a Pod where they disagree with it, and works them out again if they are absent.

use std::fmt;

use super::edit::undo_value;
use super::name::Name;
use super::{Constraint, Field, Merge, Offer, Precision, Record, Setting, Update, VisitText};
use crate::engine::kubernetes::{ClassKind, PatchWriter, Scheduling, Syntax};
use crate::engine::text::Text;

const CLASS: Name = Name { unset: "", setting: Setting::PriorityClass };

pub struct PriorityClass;

impl Field for PriorityClass {
    type Value = Text;
    type Slot = ();

    const NAME: &'static str = "priorityClassName";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Text> {
        pod.priority_class().cloned().into_iter()
    }

    fn describe(name: &Text, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "priorityClassName {name}")
    }

    fn visit_texts(name: &mut Text, visit: VisitText) {
        visit(name, Syntax::DnsSubdomain);
    }

    fn slot(_: &Text, _: Precision) -> Option<()> {
        Some(())
    }

    fn constraint(_: &Text) -> Option<Constraint<'_>> {
        None
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Text>]) {
        let (own, arrived) = (merge.input.own, merge.input.arrived);
        if let Some(offer) = offers.last().filter(|offer| own.priority_class() != Some(offer.value))
            && merge.require_class(offer, ClassKind::Priority)
            && let Some(mut edit) =
                CLASS.merge(merge, offer, merge.input.facts.chosen_priority_class(own))
        {
            edit.was.clone_from(&own.priority_class_name);
            merge.result.priority_class_name = Some(edit.set.clone());
            merge.record.priority_class_name = Some(edit);
        }
        if merge.result.priority_class() != arrived.priority_class() {
            (merge.result.priority, merge.result.preemption_policy) = (None, None);
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_value(record.priority_class_name.as_ref(), &mut pod.priority_class_name);
    }

    fn restore(update: &mut Update) {
        let [stored, original, sent, undone] =
            [update.stored, &update.original, update.sent, &update.result]
                .map(Scheduling::priority_class);
        // A manifest does not name the global default. An exported one has the `priority` of the
        // class that it had then, which a client may merge with the stored name.
        let is_unedited = [None, original, stored].contains(&undone);
        if is_unedited && (stored != original || sent != undone) {
            let (result, stored) = (&mut update.result, update.stored);
            result.priority_class_name.clone_from(&stored.priority_class_name);
            result.priority = stored.priority;
            result.preemption_policy.clone_from(&stored.preemption_policy);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(
            &["spec", Self::NAME],
            from.priority_class_name.as_ref(),
            to.priority_class_name.as_ref(),
        );
        patch.value(&["spec", "priority"], from.priority, to.priority);
        patch.value(
            &["spec", "preemptionPolicy"],
            from.preemption_policy.as_ref(),
            to.preemption_policy.as_ref(),
        );
    }
}
