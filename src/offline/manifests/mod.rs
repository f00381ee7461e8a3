//! Kubernetes objects from files: the workloads to judge, and the cluster around them. They stay
//! plain JSON, so that what podplacer does not know passes through as it came.

mod doubt;
mod dry_run;
mod explain;
mod facts;
mod lineage;
mod manifest;
mod pod;
mod shipwright;
mod templates;
mod unread;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub use doubt::Interests;
pub use manifest::Manifest;
pub use pod::{Creates, FuturePod};
pub use templates::TemplatePath;

use crate::engine::kubernetes::{ObjectRef, UNKNOWN};
use crate::engine::text::quoted;
use crate::engine::yaml::{Diagnostic, Source, Span, kubectl};
use manifest::{json_text, text};

/// The kinds that podplacer reads from manifests. One of these in another letter case is an error,
/// or it would silently pass for an unknown kind.
const KINDS: [&str; 14] = [
    "Pod",
    "PodTemplate",
    "Job",
    "CronJob",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Namespace",
    "Node",
    "RuntimeClass",
    "PriorityClass",
    "Build",
    "BuildRun",
];

#[derive(Default)]
pub struct Manifests {
    /// The namespace of the objects that name none.
    namespace: String,
    all: Vec<Manifest>,
    /// How many of `all` the user gave, if the rest came from a cluster.
    given: Option<usize>,
    /// Positions in `all` by `kind`, `kind/name` and `kind/namespace/name`, in lower case. Without
    /// an index, each Pod of a whole cluster would need a search through all the others.
    index: HashMap<String, Vec<usize>>,
    builds_to_run: BTreeSet<ObjectRef>,
}

impl Manifests {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..Self::default() }
    }

    /// The manifests that the user gave, in their order. Objects from a cluster are left out.
    pub fn all(&self) -> &[Manifest] {
        &self.all[..self.given.unwrap_or(self.all.len())]
    }

    pub fn read(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let mut objects = kubectl::read(source)?.into_iter();
        objects.try_for_each(|(span, object)| self.add(source, span, object))
    }

    /// Adds objects from a cluster. They can be looked up, but are not judged themselves.
    pub fn surround(
        &mut self,
        source: &Arc<Source>,
        objects: Vec<Value>,
    ) -> Result<(), Diagnostic> {
        self.given.get_or_insert(self.all.len());
        objects.into_iter().try_for_each(|object| self.add(source, None, object))
    }

    /// Adds one object, or the items of a list.
    pub fn add(
        &mut self,
        source: &Arc<Source>,
        span: Option<Span>,
        mut object: Value,
    ) -> Result<(), Diagnostic> {
        if let Some(field) = ["kind", "apiVersion"].iter().find(|field| !object[field].is_string())
        {
            let message = format!("this is not a Kubernetes object: it has no `{field}`");
            let help = "give manifests, as for `kubectl apply -f`";
            return Err(Diagnostic::error(source, span, message).with_help(help));
        }
        let kind = text(&object, "/kind");
        if let Some(meant) =
            KINDS.iter().find(|known| **known != kind && known.eq_ignore_ascii_case(kind))
        {
            let error = Diagnostic::error(source, span, format!("unknown kind {}", quoted(kind)));
            return Err(error.with_help(format!("did you mean `{meant}`?")));
        }
        let item_kind = kind.strip_suffix("List").map(Value::from);
        if let (Some(kind), Some(Value::Array(items))) = (item_kind, object.get_mut("items")) {
            for mut item in std::mem::take(items) {
                // The API server leaves `apiVersion` and `kind` out of the items of a PodList.
                if let Some(fields) = item.as_object_mut().filter(|_| kind != "") {
                    fields.entry("apiVersion").or_insert_with(|| object["apiVersion"].clone());
                    fields.entry("kind").or_insert_with(|| kind.clone());
                }
                self.add(source, span, item)?;
            }
            return Ok(());
        }
        let namespace = match text(&object, "/metadata/namespace") {
            "" => self.namespace.clone(),
            own => own.to_owned(),
        };
        let (source, templates) = (Arc::clone(source), OnceLock::new());
        let manifest = Manifest { object, namespace, source, span, templates };
        for key in [manifest.kind(), &manifest.to_string(), &manifest.in_full()] {
            self.index.entry(key.to_lowercase()).or_default().push(self.all.len());
        }
        self.builds_to_run.extend(manifest.build_to_run());
        self.all.push(manifest);
        Ok(())
    }

    /// The manifests that `reference` names, as `Kind/name` or `Kind/namespace/name` in any letter
    /// case.
    pub fn named(&self, reference: &str) -> impl Iterator<Item = &Manifest> + use<'_> {
        self.indexed(if reference.contains('/') { reference } else { "/" })
    }

    fn indexed(&self, key: &str) -> impl DoubleEndedIterator<Item = &Manifest> + use<'_> {
        self.index
            .get(&key.to_lowercase())
            .into_iter()
            .flatten()
            .map(|position| &self.all[*position])
    }

    fn of_kind<'a>(&'a self, kind: (&'a str, &'a str)) -> impl Iterator<Item = &'a Manifest> {
        self.indexed(kind.1).filter(move |manifest| manifest.group_and_kind() == kind)
    }

    /// The manifest with this kind, namespace and name. Of two such manifests the later counts, as
    /// it would with `kubectl apply`.
    fn find(&self, kind: (&str, &str), namespace: Option<&str>, name: &str) -> Option<&Manifest> {
        let key: Vec<_> = [kind.1].into_iter().chain(namespace).chain([name]).collect();
        self.indexed(&key.join("/"))
            .rfind(|manifest| manifest.group_and_kind() == kind && manifest.name() == name)
    }

    fn get(&self, ObjectRef { kind, namespace, name }: &ObjectRef) -> Option<&Manifest> {
        self.find((kind.group, kind.name), namespace.as_deref(), name)
    }

    /// A warning that `object` is missing, and what is assumed `instead`.
    fn lacks(&self, object: impl Display, instead: &str) -> String {
        let elsewhere = if self.given.is_some() { " and was not found in the cluster" } else { "" };
        format!("{object} is not among the manifests{elsewhere}, so {instead}")
    }
}
