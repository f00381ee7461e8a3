//! One edit that podplacer made to a workload, and how edits are reversed in a value, a map or a
//! list.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::engine::kubernetes::Labels;
use crate::engine::text::Text;

/// A value that podplacer set, with the value that it replaced.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Edit<T> {
    pub set: T,
    /// The workload's own value. It is `None` if podplacer added `set` and replaced nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<T>,
}

impl<T: Clone> Edit<T> {
    pub fn new(set: &T, was: Option<&T>) -> Self {
        Self { set: set.clone(), was: was.cloned() }
    }
}

/// Reverses `edit` if `value` still holds what the edit set, and returns whether it did.
pub fn undo_value<T: Clone + PartialEq>(edit: Option<&Edit<T>>, value: &mut Option<T>) -> bool {
    let standing = edit.filter(|edit| value.as_ref() == Some(&edit.set));
    standing.inspect(|edit| value.clone_from(&edit.was)).is_some()
}

/// Reverses each of `edits` whose key in `map` still holds what the edit set.
pub fn undo_map(edits: &BTreeMap<Text, Edit<Text>>, map: &mut Labels) {
    for (key, Edit { set, was }) in edits {
        if map.get(key) == Some(set) {
            map.remove(key);
            map.extend(was.iter().map(|was| (key.clone(), was.clone())));
        }
    }
}

/// Puts podplacer's edits back into the map `updated`. A key that has its `original` value, from
/// before placement, gets its `stored` value, or is removed if `stored` lacks the key.
pub fn restore_map([stored, original]: [&Labels; 2], updated: &mut Labels) {
    for key in stored.keys().chain(original.keys().filter(|key| !stored.contains_key(*key))) {
        if updated.get(key) == original.get(key) {
            updated.remove(key);
            updated.extend(stored.get(key).map(|value| (key.clone(), value.clone())));
        }
    }
}

/// Reverses each of `edits` whose entry is still in `list`.
pub fn undo_list<T: Clone + Eq + Hash>(edits: &[Edit<T>], list: &mut Vec<T>) {
    *list = originals(edits, list).flatten().cloned().collect();
}

/// For each entry of `placed`, the entry that the workload itself had in that position. It is
/// `None` for an entry that podplacer added.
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

/// Appends `added` to `list`. An entry that the `earlier` edits had also added goes back to its
/// position in `arrived`, the list that the workload came with. So placing a workload a second time
/// reorders nothing.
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
    // Walk from the back, because podplacer may have put entries in front of the workload's own.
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
    list.extend(
        added.iter().zip(is_placed).filter(|(_, done)| !done).map(|(entry, _)| entry.clone()),
    );
}
