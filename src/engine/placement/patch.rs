//! The JSON patch from a workload to its placement. It names only what differs, so fields that we
//! have never heard of stay as they are.

use std::collections::BTreeMap;

use json_patch::jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::kubernetes::{Holder, Kind, Labels, Scalar, Scheduling, Workload};
use crate::engine::placement::{APPLIED, Marks, Placed, RULES};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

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

    /// Does what the API server does with it.
    pub fn apply(&self, object: &mut Value) -> Result<(), json_patch::PatchError> {
        let patch: json_patch::Patch = serde_json::from_slice(self.json()).expect("we wrote it");
        json_patch::patch(object, &patch)
    }
}

pub fn patch(workload: &Workload, placed: &Placed) -> Patch {
    let mut patch = Builder::new(workload.kind);
    let (from, to) = (&workload.scheduling, &placed.scheduling);
    patch.selector(&from.node_selector, &to.node_selector);
    patch.list(&["spec", "tolerations"], &from.tolerations, &to.tolerations);
    patch.affinity(workload, to);
    for field in Scalar::ALL {
        patch.field(&["spec", field.name()], field.of(from), field.of(to));
    }
    patch.field(&["spec", "overhead"], from.overhead.as_ref(), to.overhead.as_ref());
    patch.marks(workload, &placed.marks);
    patch.finish()
}

struct Builder {
    /// The Pod, or the Job's pod template.
    root: &'static [&'static str],
    pointer: PointerBuf,
    json: Vec<u8>,
}

impl Builder {
    fn new(kind: Kind) -> Self {
        let root: &[_] = if kind == Kind::Job { &["spec", "template"] } else { &[] };
        Self { root, pointer: PointerBuf::new(), json: Vec::with_capacity(1000) }
    }

    fn finish(mut self) -> Patch {
        if !self.json.is_empty() {
            self.json.push(b']');
        }
        Patch(self.json)
    }

    fn operation<T: Serialize>(&mut self, op: &str, path: &[&str], value: Option<T>) {
        #[derive(Serialize)]
        struct Operation<'a, T> {
            op: &'a str,
            path: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            value: Option<T>,
        }
        self.pointer.clear();
        for token in self.root.iter().chain(path) {
            self.pointer.push_back(*token);
        }
        self.json.push(if self.json.is_empty() { b'[' } else { b',' });
        crate::engine::json::append(
            &mut self.json,
            &Operation { op, path: self.pointer.as_str(), value },
        );
    }

    /// On an object's member, `add` also replaces. Its parent must exist.
    fn add(&mut self, path: &[&str], value: impl Serialize) {
        self.operation("add", path, Some(value));
    }

    fn remove(&mut self, path: &[&str]) {
        self.operation("remove", path, None::<()>);
    }

    fn field<T: Serialize + PartialEq>(&mut self, path: &[&str], from: Option<&T>, to: Option<&T>) {
        match to {
            _ if from == to => {}
            Some(value) => self.add(path, value),
            None => self.remove(path),
        }
    }

    fn selector(&mut self, from: &Labels, to: &Labels) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|labels| Some(labels).filter(|it| !it.is_empty()));
            return self.field(&["spec", "nodeSelector"], from, to);
        }
        for key in from.keys().chain(to.keys().filter(|key| !from.contains_key(*key))) {
            self.field(&["spec", "nodeSelector", key], from.get(key), to.get(key));
        }
    }

    fn list<T: Serialize + PartialEq>(&mut self, path: &[&str], from: &[T], to: &[T]) {
        if from.is_empty() || to.is_empty() {
            let [from, to] = [from, to].map(|list| Some(list).filter(|it| !it.is_empty()));
            return self.field(path, from.as_ref(), to.as_ref());
        }
        // The entries before `position` are done, and those from it on are still `from`'s.
        let mut position = 0;
        for (seen, entry) in from.iter().enumerate() {
            let wanted = to.get(position);
            if wanted != Some(entry) {
                let index = position.to_string();
                let path = [path, &[&index]].concat();
                let Some(wanted) = wanted.filter(|wanted| !from[seen + 1..].contains(wanted))
                else {
                    self.remove(&path);
                    continue;
                };
                self.operation("replace", &path, Some(wanted));
            }
            position += 1;
        }
        for entry in &to[position..] {
            self.add(&[path, &["-"]].concat(), entry);
        }
    }

    fn affinity(&mut self, workload: &Workload, to: &Scheduling) {
        let (from, shape) = (&workload.scheduling, workload.shape);
        if from.required == to.required && from.preferred == to.preferred {
            return;
        }
        let path = ["spec", "affinity", "nodeAffinity"];
        if to.required.is_none() && to.preferred.is_empty() && shape.node_affinity != Holder::Shared
        {
            return self.remove(if shape.affinity == Holder::Shared { &path } else { &path[..2] });
        }
        if shape.affinity == Holder::Absent {
            self.add(&path[..2], json!({}));
        }
        if shape.node_affinity == Holder::Absent {
            self.add(&path, json!({}));
        }
        self.field(
            &[&path[..], &[REQUIRED]].concat(),
            from.required.as_ref(),
            to.required.as_ref(),
        );
        self.list(&[&path[..], &[PREFERRED]].concat(), &from.preferred, &to.preferred);
    }

    fn marks(&mut self, workload: &Workload, to: &Marks) {
        let from = Marks::on(workload);
        if from == *to {
            return;
        }
        let changes = [(RULES, &from.rules, &to.rules), (APPLIED, &from.applied, &to.applied)];
        if workload.annotation_keys().any(|key| key != RULES && key != APPLIED) {
            for (key, from, to) in changes {
                self.field(&["metadata", "annotations", key], from.as_ref(), to.as_ref());
            }
            return;
        }
        let ours = changes.iter().filter_map(|(key, _, to)| Some((*key, to.as_deref()?)));
        let ours: BTreeMap<_, _> = ours.collect();
        if ours.is_empty() {
            self.remove(&["metadata", "annotations"]);
        } else if workload.shape.metadata == Holder::Absent {
            self.add(&["metadata"], json!({"annotations": ours}));
        } else {
            self.add(&["metadata", "annotations"], ours);
        }
    }
}
