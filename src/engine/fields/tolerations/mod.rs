//! The `tolerations` field. A rule's toleration is added unless the Pod has one that covers it.

mod list;
mod merge;
mod restore;

use std::fmt;

use serde::Serialize;

use super::edit::undo_list;
use super::{Field, Merge, Offer, Precision, Record, Stage, Update, VisitText};
use crate::engine::kubernetes::{PatchWriter, Scheduling, Syntax, Toleration};
use crate::engine::text::Text;

pub struct Tolerations;

impl Field for Tolerations {
    type Value = Toleration;
    /// A toleration's key and effect, and also its value at [`Precision::Exact`].
    type Slot = (Text, Text, Option<Text>);

    const NAME: &'static str = "tolerations";
    const STAGE: Stage = Stage::Basics;

    fn values(pod: &Scheduling) -> impl Iterator<Item = Toleration> {
        pod.tolerations.iter().cloned()
    }

    fn describe(toleration: &Toleration, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "toleration {toleration}")
    }

    fn visit_texts(toleration: &mut Toleration, visit: VisitText) {
        visit(&mut toleration.value, Syntax::LabelValue);
    }

    fn slot(
        Toleration { key, effect, value, .. }: &Toleration,
        precision: Precision,
    ) -> Option<Self::Slot> {
        Some((key.clone(), effect.clone(), (precision == Precision::Exact).then(|| value.clone())))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Toleration>]) {
        merge::offers(merge, offers);
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_list(&record.tolerations, &mut pod.tolerations);
    }

    fn restore(update: &mut Update) {
        restore::stored(update);
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.list(&["spec", Self::NAME], &Spelt::all_in(from), &Spelt::all_in(to));
    }
}

/// A toleration that compares by its operator as written. To the API server, an update that adds or
/// drops `operator: Equal` is an edit, although it means the same.
#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
struct Spelt<'a>(&'a Toleration, #[serde(skip)] &'a str);

impl<'a> Spelt<'a> {
    fn all_in(pod: &'a Scheduling) -> Vec<Self> {
        pod.tolerations.iter().map(|toleration| Self(toleration, &toleration.operator)).collect()
    }
}
