//! The Pod's `annotations` field, merged key by key. No rule can set podplacer's own two
//! annotations, but this field writes their patch too.

use std::fmt;

use super::edit::{Edit, undo_map};
use super::record::{MAX_ANNOTATION_BYTES, annotation_bytes};
use super::{Blocker, Field, Merge, Offer, Precision, Record, Setting, Update, VisitText};
use crate::engine::kubernetes::{PatchWriter, Scheduling, Syntax};
use crate::engine::text::Text;

/// The prefix of podplacer's own annotations, which no rule may use.
pub const OUR_PREFIX: &str = "podplacer.io/";

pub struct Annotations;

type Annotation = (Text, Text);

impl Field for Annotations {
    type Value = Annotation;
    type Slot = Text;

    const NAME: &'static str = "annotations";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Annotation> {
        pod.annotations.clone().into_iter().filter(|(key, _)| !key.starts_with(OUR_PREFIX))
    }

    fn describe((key, value): &Annotation, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "annotation {key}={value}")
    }

    fn visit_texts((key, value): &mut Annotation, visit: VisitText) {
        visit(value, Syntax::of_annotation(key));
    }

    fn slot((key, _): &Annotation, _: Precision) -> Option<Text> {
        Some(key.clone())
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Annotation>]) {
        let own = &merge.input.own.annotations;
        let mut bytes = annotation_bytes(own);
        for offer in offers.iter().filter(|offer| own.get(&offer.value.0) != Some(&offer.value.1)) {
            let (key, value) = offer.value;
            let was = own.get(key);
            let bytes_after =
                bytes + key.len() + value.len() - was.map_or(0, |was| key.len() + was.len());
            let blocker = if bytes_after > MAX_ANNOTATION_BYTES {
                Some(Blocker::TooLarge)
            } else {
                was.map(|was| Blocker::Value(Setting::Annotation((key.clone(), was.clone()))))
            };
            if blocker.is_none_or(|blocker| merge.overcomes(offer, blocker))
                && merge.take_room(offer)
            {
                bytes = bytes_after;
                merge.result.annotations.insert(key.clone(), value.clone());
                merge.record.annotations.insert(key.clone(), Edit::new(value, was));
            }
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_map(&record.annotations, &mut pod.annotations);
        Record::erase(&mut pod.annotations);
    }

    /// Someone may take an annotation such as `do-not-disrupt` off a Pod on purpose, and then the
    /// annotation stays off. Such an edit leaves podplacer's record in place. A manifest that
    /// replaces all the annotations does not, which is how the two are told apart.
    fn restore(update: &mut Update) {
        let may_remove = update.annotations_are_editable && update.keeps_record;
        for (key, Edit { set, was }) in &update.record.annotations {
            let is_taken_out = update.stored.annotations.get(key) == Some(set)
                && update.result.annotations.get(key) == was.as_ref();
            if is_taken_out && (was.is_some() || !may_remove) {
                update.result.annotations.insert(key.clone(), set.clone());
            }
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.map(&["metadata", Self::NAME], &from.annotations, &to.annotations);
    }
}
