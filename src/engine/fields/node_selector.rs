//! `nodeSelector`, key by key.

use std::fmt;

use super::edit::{Edit, undo_map};
use super::{Constraint, Field, Merge, Obstacle, Offer, Record, Setting, Update};
use crate::engine::kubernetes::{NodeSet, PatchWriter, Scheduling};
use crate::engine::text::Text;

pub struct NodeSelector;

type Label = (Text, Text);

impl Field for NodeSelector {
    type Value = Label;
    type Slot = Text;

    const NAME: &'static str = "nodeSelector";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Label> {
        pod.node_selector.clone().into_iter()
    }

    fn describe((key, value): &Label, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nodeSelector {key}={value}")
    }

    fn slot((key, _): &Label) -> Option<Text> {
        Some(key.clone())
    }

    fn constraint((key, value): &Label) -> Option<Constraint<'_>> {
        Some(Constraint::Label(key, value))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Label>]) {
        let own = merge.own;
        let affinity = own.required.as_ref().filter(|_| !offers.is_empty());
        let affinity = affinity.map(|required| (required, NodeSet::matching(required)));
        for offer in offers {
            let (key, value) = offer.value;
            let was = own.node_selector.get(key);
            if was == Some(value) {
                continue;
            }
            let other_value =
                was.map(|was| Obstacle::Value(Setting::Selector((key.clone(), was.clone()))));
            let ruled_out = (affinity.as_ref())
                .filter(|(_, nodes)| nodes.is_emptied_by(&NodeSet::with_label(key, value)))
                .map(|(required, _)| {
                    Obstacle::RulesOut(vec![Setting::Required((*required).clone())])
                });
            if other_value.into_iter().chain(ruled_out).all(|it| merge.overcomes(offer, it)) {
                merge.result.node_selector.insert(key.clone(), value.clone());
                merge.record.node_selector.insert(key.clone(), Edit::new(value, was));
            }
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_map(&record.node_selector, &mut pod.node_selector);
    }

    fn restore(update: &mut Update) {
        if update.is_editable {
            return;
        }
        let updated = &mut update.result.node_selector;
        for (key, value) in &update.stored.node_selector {
            if updated.get(key) == update.original.node_selector.get(key) {
                updated.insert(key.clone(), value.clone());
            }
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.map(&["spec", Self::NAME], &from.node_selector, &to.node_selector);
    }
}
