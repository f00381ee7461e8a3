//! One Kubernetes object from a file, and where it was written.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::templates::{TemplatePath, TemplatePaths};
use crate::engine::kubernetes::{UNKNOWN, pod_pointer};
use crate::engine::text::quoted;
use crate::engine::yaml::{Diagnostic, Source, Span};

pub struct Manifest {
    pub object: Value,
    pub namespace: String,
    pub(super) source: Arc<Source>,
    pub(super) span: Option<Span>,
    pub(super) templates: OnceLock<TemplatePaths>,
}

impl Manifest {
    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    /// The object's name. With `generateName` there is none yet, and `?????` stands for the part to
    /// come.
    pub fn name(&self) -> String {
        match self.text("/metadata/name") {
            "" => format!("{}{UNKNOWN}", self.text("/metadata/generateName")),
            name => name.to_owned(),
        }
    }

    pub fn in_full(&self) -> String {
        format!("{}/{}/{}", self.kind(), self.namespace, self.name())
    }

    pub fn is_job(&self) -> bool {
        self.group_and_kind() == ("batch", "Job")
    }

    /// The paths of the object's pod templates. A Pod, a Build and a BuildRun have none.
    pub fn templates(&self) -> &TemplatePaths {
        self.templates.get_or_init(|| {
            TemplatePaths::new(match pod_pointer(self.group_and_kind()) {
                None if !self.is_build() => TemplatePath::all_in(&self.object),
                None | Some("") => vec![],
                Some(at) => vec![TemplatePath::at(at)],
            })
        })
    }

    /// The object's API group and kind. The kind alone is ambiguous, since other projects have a
    /// `Job` and a `Build` too.
    pub(super) fn group_and_kind(&self) -> (&str, &str) {
        (self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group), self.kind())
    }

    pub(super) fn text(&self, pointer: &str) -> &str {
        text(&self.object, pointer)
    }

    pub(super) fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::error(&self.source, self.span, format!("{self} cannot be read: {message}"))
    }

    /// Deserializes `part`, which is a part of this object or was made from it. An error points at
    /// this object.
    pub(super) fn read<T: DeserializeOwned>(&self, part: &Value) -> Result<T, Diagnostic> {
        self.parse(&json_text(part.clone()))
    }

    /// Deserializes `json`, with an error that quotes the faulty field. `json` must come from
    /// [`json_text`], which gives each field its own line.
    pub(super) fn parse<'a, T: Deserialize<'a>>(&self, json: &'a str) -> Result<T, Diagnostic> {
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

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// `value` as the JSON that a webhook would be sent, with one field on each line.
pub fn json_text(mut value: Value) -> String {
    fill_blanks(&mut value, false);
    format!("{value:#}")
}

/// Turns each null in labels, annotations and node selectors into "", as the API server does. A
/// chart with an unset value renders such nulls.
fn fill_blanks(value: &mut Value, holds_strings: bool) {
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        if holds_strings && field.is_null() {
            *field = "".into();
        }
        fill_blanks(field, matches!(key.as_str(), "labels" | "annotations" | "nodeSelector"));
    }
}
