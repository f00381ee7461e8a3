//! Preferred node affinity. Each term is added once, and never conflicts.

use std::fmt;
use std::sync::Arc;

use super::edit::undo_list;
use super::{Field, Merge, MergeInput, Offer, Precision, Record, Update, VisitText, visit_term};
use crate::engine::kubernetes::{PREFERRED, PatchWriter, Preference, Scheduling};

const PATH: [&str; 4] = ["spec", "affinity", "nodeAffinity", PREFERRED];

pub struct PreferredAffinity;

impl Field for PreferredAffinity {
    type Value = Arc<Preference>;
    type Slot = Arc<Preference>;

    const NAME: &'static str = "affinity";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Arc<Preference>> {
        pod.preferred.iter().cloned()
    }

    fn describe(preference: &Arc<Preference>, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "preferred affinity {preference}")
    }

    fn visit_texts(preference: &mut Arc<Preference>, visit: VisitText) {
        visit_term(&mut Arc::make_mut(preference).preference, visit);
    }

    fn slot(preference: &Arc<Preference>, _: Precision) -> Option<Arc<Preference>> {
        Some(Arc::clone(preference))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Arc<Preference>>]) {
        let MergeInput { own, earlier, arrived, .. } = merge.input;
        merge.record.preferred = merge.append_once(
            offers,
            &own.preferred,
            |pod| &mut pod.preferred,
            &earlier.preferred,
            &arrived.preferred,
        );
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_list(&record.preferred, &mut pod.preferred);
    }

    fn restore(update: &mut Update) {
        if update.is_unedited(|pod| &pod.preferred) {
            update.result.preferred.clone_from(&update.stored.preferred);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.list(&PATH, &from.preferred, &to.preferred);
    }
}
