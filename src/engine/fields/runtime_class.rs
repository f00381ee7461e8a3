//! `runtimeClassName`, and the `overhead` that Kubernetes copies from the class.

use std::fmt;

use super::edit::undo_value;
use super::name::Name;
use super::{Constraint, Field, Merge, Offer, Record, Setting, Update};
use crate::engine::kubernetes::{PatchWriter, Scheduling};
use crate::engine::text::Text;

const CLASS: Name = Name { unset: "", setting: Setting::RuntimeClass };

pub struct RuntimeClass;

impl Field for RuntimeClass {
    type Value = Text;
    type Slot = ();

    const NAME: &'static str = "runtimeClassName";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Text> {
        CLASS.chosen(pod.runtime_class_name.as_ref()).cloned().into_iter()
    }

    fn describe(name: &Text, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "runtimeClassName {name}")
    }

    fn slot(_: &Text) -> Option<()> {
        Some(())
    }

    fn constraint(_: &Text) -> Option<Constraint<'_>> {
        None
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Text>]) {
        let own = merge.own.runtime_class_name.as_ref();
        if let Some(edit) = offers.last().and_then(|offer| CLASS.merge(merge, offer, own)) {
            merge.result.runtime_class_name = Some(edit.set.clone());
            merge.record.scalars.runtime_class_name = Some(edit);
            merge.record.overhead = merge.result.overhead.take();
        }
        if merge.result.runtime_class_name == merge.arrived.runtime_class_name {
            // Kubernetes filled it in from that class, after we chose it.
            merge.result.overhead.clone_from(&merge.arrived.overhead);
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        if undo_value(record.scalars.runtime_class_name.as_ref(), &mut pod.runtime_class_name) {
            pod.overhead.clone_from(&record.overhead);
        }
    }

    fn restore(update: &mut Update) {
        let known = [update.stored, &update.original].map(|it| it.runtime_class_name.as_ref());
        if CLASS.restore(known, &mut update.result.runtime_class_name) {
            update.result.overhead.clone_from(&update.stored.overhead);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        let [from_name, to_name] = [from, to].map(|pod| pod.runtime_class_name.as_ref());
        patch.value(&["spec", Self::NAME], from_name, to_name);
        patch.value(&["spec", "overhead"], from.overhead.as_ref(), to.overhead.as_ref());
    }
}
