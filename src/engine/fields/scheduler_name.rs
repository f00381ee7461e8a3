//! `schedulerName`.

use std::fmt;

use super::edit::undo_value;
use super::name::Name;
use super::{Constraint, Field, Merge, Offer, Precision, Record, Setting, Update, VisitText};
use crate::engine::kubernetes::{PatchWriter, Scheduling, Syntax};
use crate::engine::text::Text;

/// The API server fills in the default before it asks us.
const SCHEDULER: Name = Name { unset: "default-scheduler", setting: Setting::Scheduler };

pub struct SchedulerName;

impl Field for SchedulerName {
    type Value = Text;
    type Slot = ();

    const NAME: &'static str = "schedulerName";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Text> {
        SCHEDULER.chosen(pod.scheduler_name.as_ref()).cloned().into_iter()
    }

    fn describe(name: &Text, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "schedulerName {name}")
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
        let own = merge.input.own.scheduler_name.as_ref();
        if let Some(edit) = offers.last().and_then(|offer| SCHEDULER.merge(merge, offer, own)) {
            merge.result.scheduler_name = Some(edit.set.clone());
            merge.record.scalars.scheduler_name = Some(edit);
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_value(record.scalars.scheduler_name.as_ref(), &mut pod.scheduler_name);
    }

    fn restore(update: &mut Update) {
        let known = [update.stored, &update.original].map(|it| it.scheduler_name.as_ref());
        SCHEDULER.restore(known, &mut update.result.scheduler_name);
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(
            &["spec", Self::NAME],
            from.scheduler_name.as_ref(),
            to.scheduler_name.as_ref(),
        );
    }
}
