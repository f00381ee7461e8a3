//! The JSON patch that changes a workload's scheduling fields. The patch names only what differs,
//! so fields that podplacer has never heard of stay as they are.

use std::collections::HashMap;
use std::hash::Hash;

use json_patch::jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::workload::{Parent, ParentState, Parents, PatchedMark};
use super::{Kind, Labels, Scheduling, Workload};

/// A JSON patch (RFC 6902) for a whole Pod or Job.
#[derive(Default, Serialize)]
pub struct Patch(Vec<PatchOperation>);

/// One step of a patch. json-patch's own operations hold each value as a tree, which takes many
/// times the memory of its text for a large affinity.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum PatchOperation {
    Add { path: PointerBuf, value: Box<RawValue> },
    Remove { path: PointerBuf },
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Changes `object` as the API server would with this patch.
    pub fn apply(&self, object: &mut Value) -> Result<(), json_patch::PatchError> {
        let patch: json_patch::Patch =
            serde_json::from_value(json!(self)).expect("each operation is one of json-patch's");
        json_patch::patch(object, &patch)
    }

    fn add(&mut self, path: PointerBuf, value: impl Serialize) {
        let value = to_raw_value(&value).expect("every key is a string");
        self.0.push(PatchOperation::Add { path, value });
    }

    fn remove(&mut self, path: PointerBuf) {
        self.0.push(PatchOperation::Remove { path });
    }
}

impl PatchedMark {
    /// Makes `patch` change the fallback's mark, to say that the record is now the server's own.
    /// That matters if the server is called again for the same workload.
    pub fn take_over(self, patch: &mut Patch) {
        let position = self.position.to_string();
        patch.add(PointerBuf::from_tokens(["status", "conditions", &position, "reason"]), "Kept");
    }
}

/// Builds a [`Patch`] from the old and new value of each field. A field's path starts at the Pod,
/// or at the Job's pod template.
pub struct PatchWriter {
    /// The path from the object to its Pod or pod template.
    root: &'static [&'static str],
    /// The objects that hold the fields, such as `affinity`. A patch must add a missing one first.
    parents: Parents,
    patch: Patch,
}

impl PatchWriter {
    pub fn new(workload: &Workload) -> Self {
        let root: &[_] = if workload.kind == Kind::Job { &["spec", "template"] } else { &[] };
        Self { root, parents: workload.parents, patch: Patch::default() }
    }

    /// Returns the patch, which also removes each parent that going from `from` to `to` empties.
    pub fn finish(mut self, from: &Scheduling, to: &Scheduling) -> Patch {
        for Parent { path, state, is_used } in self.parents.into_iter().rev() {
            if state == ParentState::OnlyOurs && is_used(from) && !is_used(to) {
                self.remove(path);
            }
        }
        self.patch
    }

    /// Sets or removes the whole field at `path`, if its value changes.
    pub fn value<T: Copy + Serialize + PartialEq>(
        &mut self,
        path: &[&str],
        from: Option<T>,
        to: Option<T>,
    ) {
        match to {
            _ if from == to => {}
            Some(value) => self.add(path, value),
            None => self.remove(path),
        }
    }

    /// Patches the map at `path` key by key. A map that becomes empty is removed.
    pub fn map(&mut self, path: &[&str], from: &Labels, to: &Labels) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|map| (!map.is_empty()).then_some(map));
            return self.value(path, from, to);
        }
        for (key, was) in from {
            let value = to.get(key);
            if value != Some(was) {
                self.value(&[path, &[key]].concat(), Some(was), value);
            }
        }
        for (key, value) in to.iter().filter(|(key, _)| !from.contains_key(*key)) {
            self.add(&[path, &[key]].concat(), value);
        }
    }

    /// Patches the list at `path` entry by entry. A list that becomes empty is removed.
    pub fn list<T: Serialize + Eq + Hash>(&mut self, path: &[&str], from: &[T], to: &[T]) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|list| (!list.is_empty()).then_some(list));
            return self.value(path, from, to);
        }
        let same = from.iter().zip(to).take_while(|(from, to)| from == to).count();
        let last_places: HashMap<_, _> = from.iter().zip(0..).skip(same).collect();
        // `next` is the index of the first entry of `from` that is neither kept nor removed yet.
        let mut next = same;
        for (position, entry) in to.iter().enumerate().skip(same) {
            let index = if next < from.len() { position.to_string() } else { "-".to_owned() };
            let path = [path, &[&index]].concat();
            if last_places.get(entry).is_none_or(|place| *place < next) {
                self.add(&path, entry);
                continue;
            }
            while from[next] != *entry {
                self.remove(&path);
                next += 1;
            }
            next += 1;
        }
        for _ in next..from.len() {
            self.remove(&[path, &[&to.len().to_string()]].concat());
        }
    }

    /// Inserts `value` into a list, or sets a member of an object, after adding missing parents.
    fn add(&mut self, path: &[&str], value: impl Serialize) {
        for position in 0..self.parents.len() {
            let parent = self.parents[position];
            if parent.state == ParentState::Absent && path.starts_with(parent.path) {
                self.parents[position].state = ParentState::OnlyOurs;
                self.patch.add(self.pointer(parent.path), json!({}));
            }
        }
        self.patch.add(self.pointer(path), value);
    }

    fn remove(&mut self, path: &[&str]) {
        self.patch.remove(self.pointer(path));
    }

    fn pointer(&self, path: &[&str]) -> PointerBuf {
        PointerBuf::from_tokens(self.root.iter().chain(path).copied())
    }
}
