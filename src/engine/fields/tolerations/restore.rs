//! Puts back the tolerations that an update has taken out.

use std::collections::{HashMap, HashSet};

use super::list::{List, Seat};
use crate::engine::fields::edit::Edit;
use crate::engine::fields::{Record, Update};
use crate::engine::kubernetes::{Kind, Scheduling, Toleration};

/// Gives the update the stored tolerations, or as many of podplacer's as its edits leave room for.
pub fn stored(update: &mut Update) {
    let stored = &update.stored.tolerations;
    if update.is_unedited(|pod| &pod.tolerations) || differs_only_in_covered(update) {
        update.result.tolerations.clone_from(stored);
    } else if update.may_mend(|pod| pod.tolerations.iter().cloned().collect()) {
        restore_among_edits(&update.record, stored, &mut update.result.tolerations);
    }
}

/// Whether the update differs from the workload's original tolerations only in ones that others
/// cover. Kubernetes drops covered tolerations from a Pod that has a runtime class. So a manifest
/// may still have tolerations that were dropped, or lack a toleration of the class that an older
/// rule's had covered. Neither is an edit.
fn differs_only_in_covered(update: &Update) -> bool {
    if update.kind != Kind::Pod || update.stored.runtime_class().is_none() {
        return false;
    }
    let [own, original] = [&update.result, &update.original]
        .map(|pod| pod.tolerations.iter().collect::<HashSet<_>>());
    covers_all(update.stored, own.difference(&original).copied())
        && covers_all(update.sent, original.difference(&own).copied())
}

/// Whether each of `others` is covered by a toleration of `pod`.
fn covers_all<'a>(pod: &Scheduling, mut others: impl Iterator<Item = &'a Toleration>) -> bool {
    let mut list = List::default();
    pod.tolerations.iter().for_each(|toleration| list.push(toleration, Seat::Own));
    list.thin_out(|_| false);
    others.all(|other| list.as_wide_as(other).any(|(_, entry, _)| entry.covers(other)))
}

/// Puts podplacer's tolerations back into `updated`, a list that someone has also edited. The API
/// server lets a Pod gain tolerations and change their seconds, as long as it loses none.
fn restore_among_edits(record: &Record, stored_list: &[Toleration], updated: &mut Vec<Toleration>) {
    let stored: HashSet<_> = stored_list.iter().collect();
    let removed: HashSet<_> = record.removed.tolerations.iter().map(|entry| &entry.was).collect();
    updated.retain(|toleration| stored.contains(toleration) || !removed.contains(toleration));
    let came = updated.clone();
    let mut places: HashMap<_, _> =
        came.iter().enumerate().map(|(at, toleration)| (toleration, at)).rev().collect();
    // A toleration of podplacer's that came with other seconds has been edited, so it is not
    // missing.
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
    // Kubernetes added these defaults to the stored Pod after placement, when no toleration stood
    // in for them any more. The manifest lacks them, but the Pod may not lose them.
    let defaults = stored_list.iter().filter(|toleration| {
        toleration.may_be_default()
            && !taints.contains(&toleration.taints())
            && put_back.insert(toleration)
    });
    updated.extend(defaults.cloned());
    if stored == updated.iter().collect() {
        *updated = stored_list.to_vec();
    }
}
