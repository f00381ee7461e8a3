//! Variables, written `$(name)`, in a rule's values. The spelling is Kubernetes' own: it needs no
//! quotes in YAML, and Helm, Fleet and Flux leave it alone.

use std::fmt::{self, Display};

use super::Attribute;
use crate::engine::fields::Setting;
use crate::engine::kubernetes::Syntax;
use crate::engine::text::{Text, quoted, suggestion};

const PLAIN: [Attribute; 6] = [
    Attribute::Controller,
    Attribute::Component,
    Attribute::Shard,
    Attribute::Build,
    Attribute::Run,
    Attribute::Namespace,
];
const MAPS: [Map; 4] =
    [Map::Labels, Map::Annotations, Map::NamespaceLabels, Map::NamespaceAnnotations];

/// Something about a workload that a rule can put into a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    Attribute(Attribute),
    Entry(Map, Text),
}

/// A map of labels or annotations from which a variable can read one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Map {
    Labels,
    Annotations,
    NamespaceLabels,
    NamespaceAnnotations,
}

/// A part of a value: either literal text or a variable.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable(Variable),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum VariableError {
    #[error("`$(` is never closed")]
    Unclosed,
    #[error("unknown variable {}", quoted(.0))]
    Unknown(Text),
    #[error("{} names no key", quoted(.0))]
    NoKey(Text),
    #[error("{} is not a valid key", quoted(.0))]
    Key(Text),
}

/// Whether `text` has a variable or a `$$(`, and so must be filled in before it is used.
pub fn is_template(text: &str) -> bool {
    text.contains("$(")
}

pub fn has_template(setting: &Setting) -> bool {
    let mut found = false;
    setting.clone().visit_texts(&mut |text, _| found |= is_template(text));
    found
}

/// Splits `text` into literal parts and variables. `$$(` is a literal `$(`.
pub fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, VariableError> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once("$(") {
        pieces.push(Piece::Text(before));
        if before.ends_with('$') {
            pieces.push(Piece::Text("("));
            text = after;
        } else {
            let (name, rest) = after.split_once(')').ok_or(VariableError::Unclosed)?;
            pieces.push(Piece::Variable(Variable::named(name)?));
            text = rest;
        }
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

impl Variable {
    fn named(name: &str) -> Result<Self, VariableError> {
        if let Some(attribute) = PLAIN.into_iter().find(|attribute| attribute.field() == name) {
            return Ok(Self::Attribute(attribute));
        }
        let entry = MAPS.into_iter().find_map(|map| Some((map, name.strip_prefix(map.prefix())?)));
        let (map, key) = entry.ok_or_else(|| VariableError::Unknown(name.into()))?;
        let is_label = matches!(map, Map::Labels | Map::NamespaceLabels);
        let syntax = if is_label { Syntax::LabelKey } else { Syntax::AnnotationKey };
        if key.is_empty() {
            Err(VariableError::NoKey(name.into()))
        } else if syntax.allows(key) {
            Ok(Self::Entry(map, key.into()))
        } else {
            Err(VariableError::Key(key.into()))
        }
    }

    /// The variable's name, as it is written between `$(` and `)`.
    pub fn name(&self) -> String {
        match self {
            Self::Attribute(attribute) => attribute.field().into(),
            Self::Entry(map, key) => format!("{}{key}", map.prefix()),
        }
    }

    pub fn needs_namespace(&self) -> bool {
        matches!(self, Self::Entry(Map::NamespaceLabels | Map::NamespaceAnnotations, _))
    }

    /// Whether the variable's value comes from the namespace, so that whoever creates the Pod has
    /// no say in it.
    pub fn is_of_namespace(&self) -> bool {
        self.needs_namespace() || *self == Self::Attribute(Attribute::Namespace)
    }
}

impl Map {
    fn prefix(self) -> &'static str {
        match self {
            Self::Labels => "labels.",
            Self::Annotations => "annotations.",
            Self::NamespaceLabels => "namespace.labels.",
            Self::NamespaceAnnotations => "namespace.annotations.",
        }
    }
}

impl VariableError {
    pub fn help(&self) -> String {
        match self {
            Self::Unclosed => "add `)`, or write `$$(` for a literal `$(`".into(),
            Self::Key(_) => Syntax::LabelKey.advice().into(),
            Self::NoKey(name) => format!("add one, as in `$({name}team)`"),
            Self::Unknown(name) => likely_name(name),
        }
    }
}

/// Suggests the known name that is closest to `typed`, with the key that was typed.
fn likely_name(typed: &str) -> String {
    // A Pod's `fieldRef` spells these names as `metadata.labels['team']` and `metadata.namespace`.
    let typed = typed.strip_prefix("metadata.").unwrap_or(typed);
    let typed = typed.replace("['", ".").replace("']", "");
    let entries = MAPS.map(|map| {
        let dots = map.prefix().matches('.').count();
        let key = typed.splitn(dots + 1, '.').skip(1).last();
        format!("{}{}", map.prefix(), key.unwrap_or("KEY"))
    });
    let plain = PLAIN.map(Attribute::field);
    suggestion(&typed, plain.into_iter().chain(entries.iter().map(String::as_str)))
}

impl Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "$({})", self.name())
    }
}
