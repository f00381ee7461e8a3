//! Writing a JSON patch. It names only what differs, so fields that we have never heard of stay as
//! they are.

use std::collections::HashMap;
use std::hash::Hash;

use json_patch::jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::workload::{Occupancy, Parent, Parents};
use super::{Kind, Labels, Scheduling, Workload};
use crate::engine::json;

/// Held as the JSON that is sent, since the server has no other use for it.
#[derive(Default)]
pub struct Patch(Vec<u8>);

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn json(&self) -> &[u8] {
        if self.is_empty() { b"[]" } else { &self.0 }
    }

    /// Adds a step, outside the Pod's own fields.
    pub(super) fn set(&mut self, pointer: &str, value: &str) {
        let start = if self.0.pop().is_some() { b',' } else { b'[' };
        self.0.push(start);
        json::append(&mut self.0, &json!({"op": "add", "path": pointer, "value": value}));
        self.0.push(b']');
    }

    /// Does what the API server does with it.
    pub fn apply(&self, object: &mut Value) -> Result<(), json_patch::PatchError> {
        let patch: json_patch::Patch = serde_json::from_slice(self.json()).expect("we wrote it");
        json_patch::patch(object, &patch)
    }
}

/// Paths start at the Pod, or at the Job's pod template. Missing parents are added on the way.
pub struct PatchWriter {
    root: &'static [&'static str],
    parents: Parents,
    pointer: PointerBuf,
    json: Vec<u8>,
}

impl PatchWriter {
    pub fn new(workload: &Workload) -> Self {
        let root: &[_] = if workload.kind == Kind::Job { &["spec", "template"] } else { &[] };
        let (pointer, json) = (PointerBuf::new(), Vec::with_capacity(1000));
        Self { root, parents: workload.parents, pointer, json }
    }

    /// Also removes the parents that the step from `from` to `to` has emptied.
    pub fn finish(mut self, from: &Scheduling, to: &Scheduling) -> Patch {
        for Parent { path, occupancy, is_used } in self.parents.into_iter().rev() {
            if occupancy == Occupancy::OnlyOurs && is_used(from) && !is_used(to) {
                self.remove(path);
            }
        }
        if !self.json.is_empty() {
            self.json.push(b']');
        }
        Patch(self.json)
    }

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

    pub fn map(&mut self, path: &[&str], from: &Labels, to: &Labels) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|map| Some(map).filter(|it| !it.is_empty()));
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

    pub fn list<T: Serialize + Eq + Hash>(&mut self, path: &[&str], from: &[T], to: &[T]) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|list| Some(list).filter(|it| !it.is_empty()));
            return self.value(path, from, to);
        }
        let same = from.iter().zip(to).take_while(|(from, to)| from == to).count();
        let last_places: HashMap<_, _> = from.iter().zip(0..).skip(same).collect();
        // The entries before `next` in `from` are dealt with. Those from it on are in the list still.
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

    /// On an object's member, `add` also replaces.
    fn add(&mut self, path: &[&str], value: impl Serialize) {
        for position in 0..self.parents.len() {
            let parent = self.parents[position];
            if parent.occupancy == Occupancy::Absent && path.starts_with(parent.path) {
                self.parents[position].occupancy = Occupancy::OnlyOurs;
                self.operation("add", parent.path, Some(Map::new()));
            }
        }
        self.operation("add", path, Some(value));
    }

    fn remove(&mut self, path: &[&str]) {
        self.operation("remove", path, None::<()>);
    }

    /// Only the path and the value need escaping, so serde sees only those.
    fn operation<T: Serialize>(&mut self, op: &str, path: &[&str], value: Option<T>) {
        self.pointer.clear();
        for token in self.root.iter().chain(path) {
            self.pointer.push_back(*token);
        }
        self.json.push(if self.json.is_empty() { b'[' } else { b',' });
        self.json.extend(br#"{"op":""#);
        self.json.extend(op.as_bytes());
        self.json.extend(br#"","path":"#);
        json::append(&mut self.json, self.pointer.as_str());
        if let Some(value) = value {
            self.json.extend(br#","value":"#);
            json::append(&mut self.json, &value);
        }
        self.json.push(b'}');
    }
}
