//! `tolerations`. The first one that matches a `NoExecute` taint decides eviction, so order counts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use super::edit::{Edit, append_in_place, undo_list};
use super::update::restore_list;
use super::{Constraint, Field, Merge, Obstacle, Offer, Record, Setting, Update};
use crate::engine::kubernetes::{PatchWriter, Scheduling, Toleration};
use crate::engine::text::Text;

pub struct Tolerations;

impl Field for Tolerations {
    type Value = Toleration;
    /// A key and an effect.
    type Slot = (Text, Text);

    const NAME: &'static str = "tolerations";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Toleration> {
        pod.tolerations.iter().cloned()
    }

    fn describe(toleration: &Toleration, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "toleration {toleration}")
    }

    fn slot(toleration: &Toleration) -> Option<(Text, Text)> {
        Some((toleration.key.clone(), toleration.effect.clone()))
    }

    fn constraint(_: &Toleration) -> Option<Constraint<'_>> {
        None
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Toleration>]) {
        if offers.is_empty() {
            return;
        }
        let own = &merge.own.tolerations;
        let mut list = Indexed::default();
        own.iter().for_each(|it| list.put(list.entries.len(), it));
        for offer in offers {
            let wanted = offer.value;
            let shadows = |it: &Toleration| {
                let same_taint = it.key == wanted.key && it.value == wanted.value;
                (it.is_kubernetes_default() && wanted.tolerates(&it.key, "", &it.effect))
                    || (it.is_no_execute() && wanted.is_no_execute() && same_taint)
            };
            let in_the_way = own.iter().zip(&list.entries).position(|(_, it)| shadows(it));
            let in_the_way = in_the_way.filter(|&position| {
                // Not one that we put there, nor one behind a toleration that already does the job.
                own[position] == list.entries[position]
                    && own[position].seconds != wanted.seconds
                    && !list.entries[..position].contains(wanted)
            });
            if let Some(position) = in_the_way {
                let own = &own[position];
                if own.is_kubernetes_default()
                    || merge.overcomes(offer, Obstacle::Value(Setting::Toleration(own.clone())))
                {
                    list.put(position, wanted);
                    merge.record.tolerations.push(Edit::new(wanted, Some(own)));
                }
            } else if !list.near(wanted).any(|(_, it)| it.covers(wanted)) {
                list.put(list.entries.len(), wanted);
                merge.record.tolerations.push(Edit::new(wanted, None));
            } else if !list.near(wanted).any(|(_, it)| it == wanted) {
                merge.needs_not(offer);
            }
        }
        let added = list.entries.split_off(own.len());
        let (earlier, arrived) = (&merge.earlier.tolerations, &merge.arrived.tolerations);
        append_in_place(&mut list.entries, added, earlier, arrived);
        merge.result.tolerations = list.entries;
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_list(&record.tolerations, &mut pod.tolerations);
    }

    fn restore(update: &mut Update) {
        let (edits, stored) = (&update.record.tolerations, &update.stored.tolerations[..]);
        let updated = &mut update.result.tolerations;
        if !update.is_editable
            && !restore_list(edits, [stored, &update.original.tolerations], updated)
        {
            restore_among_edits(edits, stored, updated);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.list(&["spec", Self::NAME], &from.tolerations, &to.tolerations);
    }
}

/// A Pod may gain tolerations and change their seconds, as long as it loses none.
fn restore_among_edits(
    edits: &[Edit<Toleration>],
    stored: &[Toleration],
    updated: &mut Vec<Toleration>,
) {
    let (stored, came): (HashSet<_>, _) = (stored.iter().collect(), updated.clone());
    let mut places: HashMap<_, _> =
        came.iter().enumerate().map(|(at, it)| (it, at)).rev().collect();
    let mut taints: HashSet<_> = came.iter().map(Toleration::taints).collect();
    for Edit { set, was } in edits {
        if !stored.contains(set) || places.contains_key(set) {
            continue;
        }
        match was.as_ref().map(|was| places.remove(was)) {
            Some(Some(place)) => updated[place] = set.clone(),
            None if taints.insert(set.taints()) => updated.push(set.clone()),
            _ => {}
        }
    }
}

/// A list in which the few entries that bear on one taint are quick to find.
#[derive(Default)]
struct Indexed {
    entries: Vec<Toleration>,
    /// A key, a value and a position.
    index: BTreeSet<(Text, Text, usize)>,
}

impl Indexed {
    /// Replaces the entry at `position`, or appends one.
    fn put(&mut self, position: usize, toleration: &Toleration) {
        self.index.insert((toleration.key.clone(), toleration.value.clone(), position));
        match self.entries.get_mut(position) {
            Some(entry) => entry.clone_from(toleration),
            None => self.entries.push(toleration.clone()),
        }
    }

    /// The entries that may tolerate all that `wanted` does, with their positions.
    fn near(&self, wanted: &Toleration) -> impl Iterator<Item = (usize, &Toleration)> {
        let any = Text::default();
        let wider = [(&wanted.key, &wanted.value), (&wanted.key, &any), (&any, &any)];
        let ranges = wider.map(|(key, value)| {
            self.index
                .range((key.clone(), value.clone(), 0)..(key.clone(), value.clone(), usize::MAX))
        });
        ranges.into_iter().flatten().map(|(.., position)| (*position, &self.entries[*position]))
    }
}
