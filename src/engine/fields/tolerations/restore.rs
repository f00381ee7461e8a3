//! Puts back the tolerations that an update has taken out.

use std::collections::{HashMap, HashSet};

use super::list::{List, Seat};
use crate::engine::fields::edit::Edit;
use crate::engine::fields::{Record, Update};
use crate::engine::kubernetes::{Kind, Scheduling, Toleration};

pub fn stored(update: &mut Update) {
    let stored = &update.stored.tolerations;
    if update.is_unedited(|pod| &pod.tolerations) || differs_only_in_covered(update) {
        update.result.tolerations.clone_from(stored);
    } else if update.may_mend(|pod| pod.tolerations.iter().cloned().collect()) {
        restore_among_edits(&update.record, stored, &mut update.result.tolerations);
    }
}

/// From a Pod with a runtime class, Kubernetes drops each toleration that another covers. A manifest
/// may still have those, or lack the class's that an older rule's had covered. Neither is an edit.
fn differs_only_in_covered(update: &Update) -> bool {
    if update.kind != Kind::Pod || update.stored.runtime_class().is_none() {
        return false;
    }
    let [own, original] = [&update.result, &update.original]
        .map(|pod| pod.tolerations.iter().collect::<HashSet<_>>());
    covers_all(update.stored, own.difference(&original).copied())
        && covers_all(update.sent, original.difference(&own).copied())
}

fn covers_all<'a>(pod: &Scheduling, mut others: impl Iterator<Item = &'a Toleration>) -> bool {
    let mut list = List::default();
    pod.tolerations.iter().for_each(|it| list.push(it, Seat::Own));
    list.thin_out(|_| false);
    others.all(|other| list.as_wide_as(other).any(|(_, it, _)| it.covers(other)))
}

/// A Pod may gain tolerations and change their seconds, as long as it loses none.
fn restore_among_edits(record: &Record, stored_list: &[Toleration], updated: &mut Vec<Toleration>) {
    let stored: HashSet<_> = stored_list.iter().collect();
    let removed: HashSet<_> = record.removed.tolerations.iter().map(|it| &it.was).collect();
    updated.retain(|it| stored.contains(it) || !removed.contains(it));
    let came = updated.clone();
    let mut places: HashMap<_, _> =
        came.iter().enumerate().map(|(at, it)| (it, at)).rev().collect();
    // One of ours that came with other seconds has been edited, and is not missing.
    let taints: HashSet<_> = came.iter().map(Toleration::taints).collect();
    let mut put_back = HashSet::new();
    for Edit { set, was } in &record.tolerations {
        let Some(set) = stored.get(set).copied() else { continue };
        if let Some(place) = places.get(set) {
            updated[*place] = set.clone();
            continue;
        }
        match was.as_ref().map(|was| places.remove(was)) {
            Some(Some(place)) => {
                updated[place] = set.clone();
                put_back.insert(set);
            }
            None if !taints.contains(&set.taints()) && put_back.insert(set) => {
                updated.push(set.clone())
            }
            _ => {}
        }
    }
    // Kubernetes gave the Pod these once ours, or a removed one, no longer stood in for them.
    let defaults = stored_list
        .iter()
        .filter(|it| it.may_be_default() && !taints.contains(&it.taints()) && put_back.insert(it));
    updated.extend(defaults.cloned());
    if stored == updated.iter().collect() {
        *updated = stored_list.to_vec();
    }
}
