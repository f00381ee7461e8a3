//! Kubernetes objects from files: the workloads to judge, and the cluster around them. They stay
//! plain JSON, so that what podplacer does not know passes through as it came.

mod explain;
mod facts;
mod pod;
mod shipwright;

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use pod::{Creates, FuturePod};

use crate::engine::kubernetes::UNKNOWN;
use crate::engine::text::quoted;
use crate::engine::yaml::{self, At, Diagnostic, Source, Span};

/// Those that mean something here. In another letter case they would pass for kinds that do not.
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

pub struct Manifests {
    /// For objects that name none.
    namespace: String,
    all: Vec<Manifest>,
    /// Positions in `all`. A whole cluster's Pods would be too many to search for each of them.
    by_name: HashMap<String, Vec<usize>>,
    kinds: HashSet<String>,
}

pub struct Manifest {
    pub object: Value,
    pub namespace: String,
    source: Arc<Source>,
    span: Option<Span>,
}

impl Manifests {
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            all: vec![],
            by_name: HashMap::new(),
            kinds: HashSet::new(),
        }
    }

    /// In the order given.
    pub fn all(&self) -> &[Manifest] {
        &self.all
    }

    pub fn read(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let objects: Vec<_> = match yaml::read_leniently::<At<Value>>(source) {
            Ok(documents) => documents.into_iter().map(|it| (Some(it.span), it.value)).collect(),
            // JSON objects in a row, as jq prints them, are not YAML, but kubectl takes them.
            Err(error) => {
                let stream = serde_json::Deserializer::from_str(source.text()).into_iter();
                let objects = stream.map(|object| object.map(|object| (None, object)));
                objects.collect::<Result<_, _>>().map_err(|_| error)?
            }
        };
        objects.into_iter().try_for_each(|(span, object)| self.add(source, span, object))
    }

    /// Adds one object, or the items of a list.
    pub fn add(
        &mut self,
        source: &Arc<Source>,
        span: Option<Span>,
        mut object: Value,
    ) -> Result<(), Diagnostic> {
        if let Some(field) = ["kind", "apiVersion"].iter().find(|it| !object[it].is_string()) {
            let message = format!("this is not a Kubernetes object: it has no `{field}`");
            let help = "give manifests, as for `kubectl apply -f`";
            return Err(Diagnostic::error(source, span, message).with_help(help));
        }
        let kind = text(&object, "/kind");
        if let Some(meant) = KINDS.iter().find(|it| **it != kind && it.eq_ignore_ascii_case(kind)) {
            let error = Diagnostic::error(source, span, format!("unknown kind {}", quoted(kind)));
            return Err(error.with_help(format!("did you mean `{meant}`?")));
        }
        let item_kind = kind.strip_suffix("List").map(Value::from);
        if let (Some(kind), Some(Value::Array(items))) = (item_kind, object.get_mut("items")) {
            for mut item in std::mem::take(items) {
                // The API server leaves these out of the items of a PodList.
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
        self.by_name
            .entry(text(&object, "/metadata/name").into())
            .or_default()
            .push(self.all.len());
        self.kinds.insert(text(&object, "/kind").into());
        self.all.push(Manifest { object, namespace, source: Arc::clone(source), span });
        Ok(())
    }

    /// Of two with one name, the later would be applied over the earlier.
    fn find(&self, kind: (&str, &str), namespace: Option<&str>, name: &str) -> Option<&Manifest> {
        self.by_name.get(name)?.iter().map(|position| &self.all[*position]).rfind(|it| {
            it.group_and_kind() == kind
                && namespace.is_none_or(|namespace| it.namespace == namespace)
        })
    }
}

impl Manifest {
    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    /// With `generateName` there is no name yet.
    pub fn name(&self) -> String {
        match self.text("/metadata/name") {
            "" => format!("{}{UNKNOWN}", self.text("/metadata/generateName")),
            name => name.to_owned(),
        }
    }

    pub fn is_job(&self) -> bool {
        self.group_and_kind() == ("batch", "Job")
    }

    /// Other projects have a `Job` and a `Build` too.
    fn group_and_kind(&self) -> (&str, &str) {
        (self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group), self.kind())
    }

    fn text(&self, pointer: &str) -> &str {
        text(&self.object, pointer)
    }

    fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::error(&self.source, self.span, format!("{self} cannot be read: {message}"))
    }

    /// Reads a part of this object, or something made from it.
    fn read<T: DeserializeOwned>(&self, part: &Value) -> Result<T, Diagnostic> {
        self.parse(&json_text(part.clone()))
    }

    /// `json` is from [`json_text`], which gives each field a line for the error to quote.
    fn parse<'a, T: Deserialize<'a>>(&self, json: &'a str) -> Result<T, Diagnostic> {
        serde_json::from_str(json).map_err(|error| {
            let mut lines = json.lines().take(error.line()).collect::<Vec<_>>();
            // Past an unexpected bracket, the parser stops in the next line's indentation.
            lines.pop_if(|line| line.bytes().take(error.column()).all(|byte| byte == b' '));
            let line = lines.pop().unwrap_or_default();
            let field = quoted(line.trim().trim_end_matches(','));
            let cause = error.to_string();
            if cause.contains("expected a string") {
                let help = "Kubernetes refuses it too: put a number or a boolean in quotes";
                self.error(format_args!("{field} must be a string")).with_help(help)
            } else {
                self.error(format_args!("{field} has the wrong type"))
            }
        })
    }
}

impl Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.name())
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The JSON that a webhook would be sent.
fn json_text(mut value: Value) -> String {
    fill_blanks(&mut value, false);
    format!("{value:#}")
}

/// A chart with an unset value renders `version:`, which the API server reads as "".
fn fill_blanks(value: &mut Value, holds_strings: bool) {
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        if holds_strings && field.is_null() {
            *field = "".into();
        }
        fill_blanks(field, matches!(key.as_str(), "labels" | "annotations" | "nodeSelector"));
    }
}
