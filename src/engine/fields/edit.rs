//! One entry of a record, and how such entries come out of a value, a map or a list again.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::engine::kubernetes::Labels;
use crate::engine::text::Text;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Edit<T> {
    pub set: T,
    /// Absent for a value that was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<T>,
}

impl<T: Clone> Edit<T> {
    pub fn new(set: &T, was: Option<&T>) -> Self {
        Self { set: set.clone(), was: was.cloned() }
    }
}

/// Says whether the recorded value was still there.
pub fn undo_value<T: Clone + PartialEq>(edit: Option<&Edit<T>>, value: &mut Option<T>) -> bool {
    let standing = edit.filter(|edit| value.as_ref() == Some(&edit.set));
    standing.inspect(|edit| value.clone_from(&edit.was)).is_some()
}

pub fn undo_map(edits: &BTreeMap<Text, Edit<Text>>, map: &mut Labels) {
    for (key, Edit { set, was }) in edits {
        if map.get(key) == Some(set) {
            map.remove(key);
            map.extend(was.iter().map(|was| (key.clone(), was.clone())));
        }
    }
}

/// Gives each key of `updated` that is as in `original` its stored value, or none.
pub fn restore_map([stored, original]: [&Labels; 2], updated: &mut Labels) {
    for key in stored.keys().chain(original.keys().filter(|key| !stored.contains_key(*key))) {
        if updated.get(key) == original.get(key) {
            updated.remove(key);
            updated.extend(stored.get(key).map(|value| (key.clone(), value.clone())));
        }
    }
}

pub fn undo_list<T: Clone + Eq + Hash>(edits: &[Edit<T>], list: &mut Vec<T>) {
    *list = originals(edits, list).flatten().cloned().collect();
}

/// For each entry of `placed`, what the workload itself had there.
fn originals<'a, T: Eq + Hash>(
    edits: &'a [Edit<T>],
    placed: &'a [T],
) -> impl Iterator<Item = Option<&'a T>> {
    let mut pending = HashMap::<_, Vec<_>>::new();
    for edit in edits.iter().rev() {
        pending.entry(&edit.set).or_default().push(edit.was.as_ref());
    }
    placed.iter().map(move |entry| pending.get_mut(entry).and_then(Vec::pop).unwrap_or(Some(entry)))
}

/// Appends `added` to `list`. An entry that the `earlier` edits had added too goes back to the place
/// that it has in `arrived`, so that deciding again moves nothing.
pub fn append_in_place<T: Clone + Eq + Hash>(
    list: &mut Vec<T>,
    mut added: Vec<T>,
    earlier: &[Edit<T>],
    arrived: &[T],
) {
    if earlier.is_empty() {
        return list.append(&mut added);
    }
    let mut places: HashMap<_, _> = added.iter().zip(0..).collect();
    let mut is_placed = vec![false; added.len()];
    let originals: Vec<_> = originals(earlier, arrived).collect();
    // From the back, because values may have been put in front of the workload's own.
    let mut tail = Vec::new();
    for (entry, original) in arrived.iter().zip(originals).rev() {
        if original.is_some() {
            tail.extend(list.pop());
        } else if let Some(place) = places.remove(entry) {
            is_placed[place] = true;
            tail.push(entry.clone());
        }
    }
    list.extend(tail.into_iter().rev());
    list.extend(added.iter().zip(is_placed).filter(|(_, done)| !done).map(|(it, _)| it.clone()));
}
