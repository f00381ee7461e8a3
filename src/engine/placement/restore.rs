//! Applying a manifest again takes our values back out of fields that may not change. This puts
//! them back, from the record alone: with the current policy, an edit to it would fail even
//! `kubectl label`.

use super::record::{Change, Record};
use super::{Marks, Placed};
use crate::engine::kubernetes::{Kind, Scalar, Scheduling, Toleration, Workload};

/// What `new` must become. `None` if this update is not ours to touch.
pub fn restore(old: &Workload, new: &Workload) -> Option<Placed> {
    if old.kind == Kind::Pod && !old.owners.is_empty() {
        return None;
    }
    let marks = Marks::on(old);
    let record = Record::read(marks.applied.as_ref()?)?;
    let placed = &old.scheduling;
    let original = record.undo(placed);
    let mut scheduling = new.scheduling.clone();

    // A value goes back only where the update holds what the workload first had. Anything else is
    // a real edit, which is the API server's to refuse.
    for field in Scalar::ALL {
        let name = |of| field.of(of).map_or(field.unset(), |name| name.as_str());
        if name(&new.scheduling) == name(&original) && name(&original) != name(placed) {
            field.set(&mut scheduling, field.of(placed).cloned());
            if field == Scalar::RuntimeClassName {
                scheduling.overhead.clone_from(&placed.overhead);
            }
        }
    }
    // The names above stay immutable even while a queue may edit the rest of the template.
    if old.template_is_mutable {
        return Some(Placed { scheduling, marks: Marks::on(new) });
    }
    restore_selector(placed, &original, &mut scheduling);
    restore_list(
        &record.tolerations,
        &placed.tolerations,
        &original.tolerations,
        &mut scheduling.tolerations,
        Toleration::is_for_same_taints,
    );
    restore_list(
        &record.preferred,
        &placed.preferred,
        &original.preferred,
        &mut scheduling.preferred,
        PartialEq::eq,
    );
    if scheduling.required == original.required {
        scheduling.required.clone_from(&placed.required);
    }
    Some(Placed { scheduling, marks })
}

fn restore_selector(placed: &Scheduling, original: &Scheduling, updated: &mut Scheduling) {
    for (key, value) in &placed.node_selector {
        if updated.node_selector.get(key) == original.node_selector.get(key) {
            updated.node_selector.insert(key.clone(), value.clone());
        }
    }
}

fn restore_list<T: Clone + PartialEq>(
    changes: &[Change<T>],
    placed: &[T],
    original: &[T],
    updated: &mut Vec<T>,
    stands_for: fn(&T, &T) -> bool,
) {
    if updated == original {
        *updated = placed.to_vec();
        return;
    }
    // A Pod may gain tolerations and change their seconds, as long as it loses none.
    for Change { set, was } in changes.iter().filter(|change| placed.contains(&change.set)) {
        if updated.contains(set) {
            continue;
        }
        if let Some(entry) = updated.iter_mut().find(|entry| Some(&**entry) == was.as_ref()) {
            entry.clone_from(set);
        } else if was.is_none() && !updated.iter().any(|entry| stands_for(entry, set)) {
            updated.push(set.clone());
        }
    }
}
