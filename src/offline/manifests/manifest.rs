//! One object, and where it was written.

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

    /// With `generateName` there is no name yet.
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

    /// A Pod, a Build and a BuildRun have none.
    pub fn templates(&self) -> &TemplatePaths {
        self.templates.get_or_init(|| {
            TemplatePaths::new(match pod_pointer(self.group_and_kind()) {
                None if !self.is_build() => TemplatePath::all_in(&self.object),
                None | Some("") => vec![],
                Some(at) => vec![TemplatePath::at(at)],
            })
        })
    }

    /// Other projects have a `Job` and a `Build` too.
    pub(super) fn group_and_kind(&self) -> (&str, &str) {
        (self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group), self.kind())
    }

    pub(super) fn text(&self, pointer: &str) -> &str {
        text(&self.object, pointer)
    }

    pub(super) fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::error(&self.source, self.span, format!("{self} cannot be read: {message}"))
    }

    /// Reads a part of this object, or something made from it.
    pub(super) fn read<T: DeserializeOwned>(&self, part: &Value) -> Result<T, Diagnostic> {
        self.parse(&json_text(part.clone()))
    }

    /// `json` is from [`json_text`], which gives each field a line for the error to quote.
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

/// The JSON that a webhook would be sent.
pub fn json_text(mut value: Value) -> String {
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
