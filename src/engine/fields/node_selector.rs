//! The `nodeSelector` field, merged key by key.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::edit::{Edit, restore_map, undo_map};
use super::{
    Blocker, Constraint, Field, Merge, Offer, OnConflict, Precision, Record, Setting, Stage,
    Update, VisitText,
};
use crate::engine::kubernetes::{
    HOSTNAME, Labels, NodeSet, PatchWriter, Required, Scheduling, Syntax, current_name, names_of,
    with_current_names,
};
use crate::engine::text::Text;

pub struct NodeSelector;

type Label = (Text, Text);

impl Field for NodeSelector {
    type Value = Label;
    type Slot = Text;

    const NAME: &'static str = "nodeSelector";
    const STAGE: Stage = Stage::Basics;

    fn values(pod: &Scheduling) -> impl Iterator<Item = Label> {
        pod.node_selector.clone().into_iter()
    }

    fn describe((key, value): &Label, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nodeSelector {key}={value}")
    }

    fn visit_texts((_, value): &mut Label, visit: VisitText) {
        visit(value, Syntax::LabelValue);
    }

    fn slot((key, _): &Label, _: Precision) -> Option<Text> {
        Some(current_name(key).into())
    }

    fn constraint((key, value): &Label) -> Option<Constraint<'_>> {
        Some(Constraint::Label(key, value))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Label>]) {
        merge.pinned_to = merge.result.pinned_to().cloned();
        let mut accepted: Vec<_> =
            offers.iter().filter(|offer| suits_selector(merge, offer)).collect();
        if let Some(required) = merge.input.own.required.as_ref().filter(|_| !accepted.is_empty()) {
            settle_with_affinity(merge, &mut accepted, required);
        }
        if merge.result.node_selector.contains_key(HOSTNAME)
            && accepted.iter().any(|offer| offer.value.0 == HOSTNAME)
        {
            // A rule moves the workload to another node, so the workload's own pin no longer
            // counts.
            merge.pinned_to = None;
        }
        for offer in accepted {
            if merge.nodes_blocker(offer).is_none_or(|blocker| merge.overcomes(offer, blocker))
                && merge.take_room(offer)
            {
                let (key, value) = offer.value;
                remove_other_name(merge, offer.value);
                let was = merge.result.node_selector.insert(key.clone(), value.clone());
                merge.record.node_selector.insert(key.clone(), Edit::new(value, was.as_ref()));
            }
        }
        record_class(merge);
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_map(&record.node_selector, &mut pod.node_selector);
    }

    fn restore(update: &mut Update) {
        if update.is_unedited(|pod| &pod.node_selector) {
            update.result.node_selector.clone_from(&update.stored.node_selector);
        } else if update.may_mend(|pod| pod.node_selector.clone().into_iter().collect()) {
            let known = [&update.stored.node_selector, &update.original.node_selector];
            restore_map(known, &mut update.result.node_selector);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.map(&["spec", Self::NAME], &from.node_selector, &to.node_selector);
    }
}

/// Settles `offer` against the runtime class's selector and the workload's own selector. Returns
/// whether the offer is still to be set.
fn suits_selector(merge: &mut Merge, offer: &Offer<Label>) -> bool {
    let (key, value) = offer.value;
    let other_value_in = |selector: &Labels| {
        let mut entries = names_of(key).filter_map(|name| selector.get_key_value(name));
        let (name, other) = entries.find(|(_, other)| *other != value)?;
        Some(Setting::Selector((name.clone(), other.clone())))
    };
    if merge.class().is_some_and(|class| other_value_in(&class.node_selector).is_some()) {
        return merge.overcomes(offer, merge.class_blocker());
    }
    let own = &merge.result.node_selector;
    match other_value_in(own) {
        Some(other) => merge.overcomes(offer, Blocker::Value(other)),
        None => own.get(key) != Some(value),
    }
}

/// Removes the workload's own, different value from under the other name of a label that is about
/// to be set. No node could have both values.
fn remove_other_name(merge: &mut Merge, (key, value): &Label) {
    let own = &merge.input.own.node_selector;
    if let Some(other) = names_of(key).nth(1) {
        merge.remove_selectors(|name, has| {
            name == other && has != value && own.get(name) == Some(has)
        });
    }
}

/// Settles `offers` against the workload's `required` affinity, and keeps only the offers that are
/// still to be set. They are judged one by one and then together, because labels that each fit some
/// term of the affinity may fit no single term together.
fn settle_with_affinity(
    merge: &mut Merge,
    offers: &mut Vec<&Offer<Label>>,
    required: &Arc<Required>,
) {
    let blocker = || Blocker::RulesOut(vec![Setting::Required(Arc::clone(required))]);
    let (nodes, mut forced) = (NodeSet::matching(required), false);
    offers.retain(|offer| {
        let is_ruled_out =
            nodes.is_emptied_by(&NodeSet::with_label(&offer.value.0, &offer.value.1));
        let is_set = !is_ruled_out || merge.overcomes(offer, blocker());
        forced |= is_ruled_out && is_set;
        is_set
    });

    let own = with_current_names(merge.whole_selector());
    if forced || NodeSet::new(own.clone(), Some(required)).is_empty() {
        return;
    }
    let mentioned: HashSet<_> =
        required.expressions().map(|wanted| current_name(&wanted.key)).collect();
    // Offers from `keep` rules are dropped first, since the other offers may fit without them.
    for is_keep in [true, false] {
        let mut selector = own.clone();
        selector
            .extend(with_current_names(offers.iter().map(|offer| offer.value.clone()).collect()));
        if NodeSet::new(selector, Some(required)).is_empty() {
            offers.retain(|offer| {
                !mentioned.contains(current_name(&offer.value.0))
                    || (offer.on_conflict == OnConflict::Keep) != is_keep
                    || merge.overcomes(offer, blocker())
            });
        }
    }
}

/// If a rule has set the runtime class, records the selector that Kubernetes adds for that class as
/// podplacer's edit. Undoing the record then removes the selector together with the class.
fn record_class(merge: &mut Merge) {
    let Some((class, is_added)) = merge.class_of_ours() else { return };
    for (key, value) in &class.node_selector {
        let own = merge.result.node_selector.get(key);
        merge.record.node_selector.entry(key.clone()).or_insert_with(|| Edit::new(value, own));
        if is_added && merge.input.arrived.node_selector.get(key) == Some(value) {
            merge.result.node_selector.insert(key.clone(), value.clone());
        }
    }
}
