//! The `topologySpreadConstraints` field. The API server allows one constraint for each pair of
//! `topologyKey` and `whenUnsatisfiable`.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::edit::{Edit, append_in_place, undo_list};
use super::peers::{as_recorded, visit_texts};
use super::{Blocker, Field, Merge, Offer, Precision, Record, Setting, Update, VisitText};
use crate::engine::kubernetes::{HasPeers, PatchWriter, Scheduling, Spread};
use crate::engine::text::Text;

pub struct TopologySpread;

impl Field for TopologySpread {
    type Value = Arc<Spread>;
    type Slot = (Text, Text);

    const NAME: &'static str = "topologySpreadConstraints";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Arc<Spread>> {
        pod.spread.iter().map(HasPeers::unmerged)
    }

    fn describe(spread: &Arc<Spread>, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "spread {spread}")
    }

    fn visit_texts(spread: &mut Arc<Spread>, visit: VisitText) {
        visit_texts(spread, visit);
    }

    fn slot(spread: &Arc<Spread>, _: Precision) -> Option<(Text, Text)> {
        Some(slot(spread))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Arc<Spread>>]) {
        if offers.is_empty() {
            return;
        }
        let own = merge.result.spread.clone();
        let places: HashMap<_, _> = own.iter().map(|spread| slot(spread)).zip(0..).collect();
        let mut added = Vec::new();
        for offer in offers {
            let place = places.get(&slot(offer.value)).copied();
            let was = place.map(|place: usize| &own[place]);
            let written = offer.value.as_written();
            if written != *offer.value && was.map(HasPeers::unmerged) == Some(written.unmerged()) {
                // The workload has all that the rule's author asked for.
                merge.mark_not_needed(offer);
                continue;
            }
            let wins = was.map(HasPeers::unmerged).is_none_or(|was| {
                was != offer.value.unmerged()
                    && merge.overcomes(offer, Blocker::Value(Setting::Spread(was)))
            });
            if wins && merge.take_room(offer) {
                match place {
                    Some(place) => merge.result.spread[place].clone_from(offer.value),
                    None => added.push(offer.value.clone()),
                }
                merge.record.spread.push(Edit::new(offer.value, was));
            }
        }
        let earlier = &merge.input.earlier.spread;
        let arrived = as_recorded(&merge.input.arrived.spread, earlier);
        append_in_place(&mut merge.result.spread, added, earlier, &arrived);
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        pod.spread = as_recorded(&pod.spread, &record.spread);
        undo_list(&record.spread, &mut pod.spread);
    }

    /// Clients merge the list of constraints entry by entry, and may reorder it. So each constraint
    /// is compared with the stored constraint in the same slot.
    fn restore(update: &mut Update) {
        let [stored, original, sent] =
            [update.stored, &update.original, &update.result].map(|pod| {
                pod.spread.iter().map(|spread| (slot(spread), spread)).collect::<HashMap<_, _>>()
            });
        // kubectl tells constraints apart by `topologyKey` alone, so it applies all of its changes
        // for one key to a single constraint.
        let mut changes = HashMap::<_, Vec<_>>::new();
        for original in &update.original.spread {
            let change = stored
                .get(&slot(original))
                .map(|stored| changes_to(&json!(stored), json!(original)));
            changes.entry(&original.peers.topology_key).or_default().extend(change);
        }
        let older: HashMap<_, _> =
            update.older.spread.iter().map(|edit| (slot(&edit.set), &edit.set)).collect();
        let is_unedited = original.keys().all(|slot| sent.contains_key(slot))
            && sent.iter().all(|(slot, sent)| {
                let own = original.get(slot);
                let Some(stored) = stored.get(slot) else {
                    return own.is_some_and(|own| is_removed_one(own, &update.stored.spread, sent));
                };
                stored == sent
                    || own.is_some_and(|own| is_applied_over(own, stored, &changes[&slot.0], sent))
                    || older
                        .get(slot)
                        .is_some_and(|older| is_applied_over(older, stored, &[json!(older)], sent))
            });
        if is_unedited {
            update.result.spread.clone_from(&update.stored.spread);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.list(&["spec", Self::NAME], &from.spread, &to.spread);
    }
}

pub(super) fn slot(spread: &Spread) -> (Text, Text) {
    (spread.peers.topology_key.clone(), spread.when_unsatisfiable.clone())
}

/// Whether `sent` is only the manifest's constraint `removed`, which a rule took out. kubectl merges
/// that constraint into a `stored` one that has the same `topologyKey`.
fn is_removed_one(removed: &Spread, stored: &[Arc<Spread>], sent: &Spread) -> bool {
    let mut alike =
        stored.iter().filter(|stored| stored.peers.topology_key == sent.peers.topology_key);
    removed == sent || alike.any(|stored| is_applied_over(removed, stored, &[json!(removed)], sent))
}

/// Whether the constraint `sent` is only the result of applying the manifest's `original` over
/// `stored`. A client may replace the constraint, merge its top-level fields as the API server
/// does, or merge `changes` in depth and in either order, as kubectl does.
fn is_applied_over(original: &Spread, stored: &Spread, changes: &[Value], sent: &Spread) -> bool {
    let [original, stored, sent] = [original, stored, sent].map(|spread| json!(spread));
    let fields = |spread: &Value| spread.as_object().cloned().unwrap_or_default();
    let by_field = fields(&stored).into_iter().chain(fields(&original)).collect();
    let merged = |mut into: Value, change: &Value| {
        json_patch::merge(&mut into, change);
        into
    };
    let forwards = changes.iter().fold(stored.clone(), merged);
    let backwards = changes.iter().rfold(stored, merged);
    [original, by_field, forwards, backwards].contains(&sent)
}

/// The fields of `wanted` that differ from `stored`, as a JSON merge patch that removes nothing.
fn changes_to(stored: &Value, wanted: Value) -> Value {
    let Value::Object(fields) = wanted else { return wanted };
    let changed = fields.into_iter().filter(|(key, value)| stored[key] != *value);
    changed.map(|(key, value)| (key.clone(), changes_to(&stored[&key], value))).collect()
}
