//! The fields that hold one name: `schedulerName`, `runtimeClassName` and `priorityClassName`.
//! [`Field`] is implemented here once for all three.

use std::fmt;

use super::edit::{Edit, undo_value};
use super::{
    Blocker, Field, Merge, MergeInput, Offer, Precision, Record, Setting, Stage, Update, VisitText,
};
use crate::engine::kubernetes::{ClassKind, PatchWriter, Scheduling, Syntax};
use crate::engine::text::Text;

/// What sets one name field apart from the others. The steps with defaults are for the classes, from
/// which Kubernetes copies further values into the Pod.
pub trait NameField {
    /// The field's key, in a rule and in a Pod's spec.
    const KEY: &'static str;
    /// The name that the field holds when nobody has set it.
    const UNSET: &'static str = "";
    /// The kind of class that must exist under the name, if the name is that of a class.
    const CLASS: Option<ClassKind> = None;
    const MERGED_IN: Stage = Stage::Basics;
    const SETTING: fn(Text) -> Setting;

    fn name(pod: &Scheduling) -> Option<&Text>;
    fn name_mut(pod: &mut Scheduling) -> &mut Option<Text>;
    fn edit(record: &Record) -> Option<&Edit<Text>>;
    fn edit_mut(record: &mut Record) -> &mut Option<Edit<Text>>;

    /// The name that `pod` has, unless that name means "not set".
    fn set_name(pod: &Scheduling) -> Option<&Text> {
        Self::name(pod).filter(|name| !name.is_empty() && *name != Self::UNSET)
    }

    /// The name that the workload chose for itself, with which a rule's name would conflict.
    fn chosen_name(input: MergeInput<'_>) -> Option<&Text> {
        Self::set_name(input.own)
    }

    /// What stands in the way of any change to the name, even if the workload has chosen none.
    fn hold(merge: &Merge, offer: &Offer<Text>) -> Option<Blocker> {
        // A Pod that has the name from its Job's template shares it with the rest of its gang.
        let has_name = Self::set_name(merge.input.arrived) == Some(offer.value);
        (merge.input.is_in_gang && !has_name).then_some(Blocker::Gang)
    }

    /// Clears the way in other fields for an offer that has won. Returns false to turn the offer down.
    fn make_way(_merge: &mut Merge, _offer: &Offer<Text>) -> bool {
        true
    }

    /// Brings the values that Kubernetes copies from the class into line with the merged name.
    fn merge_copies(_merge: &mut Merge) {}

    /// Puts back the copied values that went with the workload's own name, once that name is back.
    fn undo_copies(_record: &Record, _pod: &mut Scheduling) {}

    /// Puts the stored name back into an update that has taken it out, with its copied values.
    fn restore_name(update: &mut Update) {
        let original = Self::set_name(&update.original);
        if Self::set_name(&update.result) == original && Self::set_name(update.stored) != original {
            *Self::name_mut(&mut update.result) = Self::name(update.stored).cloned();
            Self::restore_copies(update);
        }
    }

    /// Gives an update the copied values of the stored workload.
    fn restore_copies(_update: &mut Update) {}

    /// Writes the JSON patch operations for the copied values.
    fn patch_copies(_patch: &mut PatchWriter, _from: &Scheduling, _to: &Scheduling) {}
}

impl<F: NameField> Field for F {
    type Value = Text;
    type Slot = ();

    const NAME: &'static str = F::KEY;
    const STAGE: Stage = F::MERGED_IN;

    fn values(pod: &Scheduling) -> impl Iterator<Item = Text> {
        F::set_name(pod).cloned().into_iter()
    }

    fn describe(name: &Text, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {name}", F::KEY)
    }

    fn visit_texts(name: &mut Text, visit: VisitText) {
        visit(name, Syntax::DnsSubdomain);
    }

    fn slot(_: &Text, _: Precision) -> Option<()> {
        Some(())
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Text>]) {
        if let Some(offer) = offers.last()
            && F::set_name(merge.input.own) != Some(offer.value)
            && F::CLASS.is_none_or(|kind| merge.require_class(offer, kind))
            && wins::<F>(merge, offer)
            && merge.take_room(offer)
            && F::make_way(merge, offer)
        {
            *F::name_mut(&mut merge.result) = Some(offer.value.clone());
            *F::edit_mut(&mut merge.record) =
                Some(Edit::new(offer.value, F::name(merge.input.own)));
        }
        F::merge_copies(merge);
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        if undo_value(F::edit(record), F::name_mut(pod)) {
            F::undo_copies(record, pod);
        }
    }

    fn restore(update: &mut Update) {
        F::restore_name(update);
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(&["spec", F::KEY], F::name(from), F::name(to));
        F::patch_copies(patch, from, to);
    }
}

/// Whether the offered name is to replace the different name that the workload has, or its lack of one.
fn wins<F: NameField>(merge: &mut Merge, offer: &Offer<Text>) -> bool {
    let chosen = F::chosen_name(merge.input);
    if chosen.is_some_and(|own| !merge.overcomes(offer, Blocker::Value(F::SETTING(own.clone())))) {
        return false;
    }
    let unsets = *offer.value == F::UNSET;
    if unsets {
        merge.mark_not_needed(offer);
    }
    (chosen.is_some() || !unsets)
        && F::hold(merge, offer).is_none_or(|hold| merge.overcomes(offer, hold))
}
