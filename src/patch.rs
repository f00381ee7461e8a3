//! The JSON patch from a workload to its placement. It names only what differs, so fields that we
//! have never heard of stay as they are.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::labels::Labels;
use crate::placement::{APPLIED, Marks, Placed, RULES};
use crate::scheduling::{Scalar, Scheduling};
use crate::workload::{Holder, Kind, Workload};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub fn patch(workload: &Workload, placed: &Placed) -> Patch {
    let root = match workload.kind {
        Kind::Pod => PointerBuf::root(),
        Kind::Job => PointerBuf::from_tokens(["spec", "template"]),
    };
    let mut patch = Builder { root, operations: vec![] };
    let (from, to) = (&workload.scheduling, &placed.scheduling);
    patch.selector(&from.node_selector, &to.node_selector);
    patch.list(&["spec", "tolerations"], &from.tolerations, &to.tolerations);
    patch.affinity(workload, to);
    for field in Scalar::ALL {
        patch.field(&["spec", field.name()], field.of(from), field.of(to));
    }
    patch.field(&["spec", "overhead"], from.overhead.as_ref(), to.overhead.as_ref());
    patch.marks(workload, &placed.marks);
    Patch(patch.operations)
}

struct Builder {
    /// The Pod, or the Job's pod template.
    root: PointerBuf,
    operations: Vec<PatchOperation>,
}

impl Builder {
    fn pointer(&self, path: &[&str]) -> PointerBuf {
        let mut pointer = self.root.clone();
        for token in path {
            pointer.push_back(*token);
        }
        pointer
    }

    /// On an object's member, `add` also replaces. Its parent must exist.
    fn add(&mut self, path: &[&str], value: impl Serialize) {
        let operation = AddOperation { path: self.pointer(path), value: json!(value) };
        self.operations.push(PatchOperation::Add(operation));
    }

    fn remove(&mut self, path: &[&str]) {
        self.operations.push(PatchOperation::Remove(RemoveOperation { path: self.pointer(path) }));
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
                let operation =
                    ReplaceOperation { path: self.pointer(&path), value: json!(wanted) };
                self.operations.push(PatchOperation::Replace(operation));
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
            self.add(&path[..2], Map::new());
        }
        if shape.node_affinity == Holder::Absent {
            self.add(&path, Map::new());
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
        let ours: Map<String, Value> =
            ours.map(|(key, value)| (key.into(), value.into())).collect();
        if ours.is_empty() {
            self.remove(&["metadata", "annotations"]);
        } else if workload.shape.metadata == Holder::Absent {
            self.add(&["metadata"], json!({"annotations": ours}));
        } else {
            self.add(&["metadata", "annotations"], ours);
        }
    }
}
