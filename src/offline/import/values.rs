//! Helm values, layered as Helm layers them. Each value keeps its spelling and its place in its file.

use std::collections::HashSet;
use std::sync::Arc;

use crate::engine::text::Text;
use crate::engine::yaml::tree::{Node, Shape};
use crate::engine::yaml::{self, Diagnostic, Source, Span};

/// Where a key or a value is written.
#[derive(Clone)]
pub struct Location {
    pub source: Arc<Source>,
    pub span: Span,
}

impl Location {
    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.source, self.span, message).with_help(help)
    }

    pub fn warning(&self, message: String, help: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(&self.source, self.span, message).with_help(help)
    }
}

/// A map of Helm values, in the order written.
#[derive(Clone, Default)]
pub struct Values(pub Vec<HelmEntry>);

#[derive(Clone)]
pub struct HelmEntry {
    pub key: Text,
    /// Where the key is.
    pub place: Location,
    pub value: HelmValue,
}

#[derive(Clone)]
pub enum HelmValue {
    Null,
    Scalar {
        text: Text,
        /// Whether YAML takes the scalar for a number or a boolean.
        is_bare: bool,
        place: Location,
    },
    List(Vec<HelmValue>),
    Map(Values),
}

impl Values {
    /// Reads each document of a file.
    pub fn read(source: &Arc<Source>) -> Result<Vec<Self>, Diagnostic> {
        // `helm get values` prints these words for a release without values, and they are not YAML.
        if source.text().split_whitespace().eq(["USER-SUPPLIED", "VALUES:", "null"]) {
            return Ok(vec![]);
        }
        let documents = yaml::read_leniently::<Node>(source)?.into_iter().map(|document| {
            let place = Location { source: Arc::clone(source), span: document.span };
            match HelmValue::new(document, source) {
                HelmValue::Map(map) => Ok(map),
                _ => Err(place.error("these are not Helm values", "expected `key: value` lines")),
            }
        });
        documents.collect()
    }

    /// Lays `over` on these values. Maps are merged, a null removes the earlier value, and anything
    /// else replaces it.
    pub fn layer(&mut self, over: Self) {
        if self.0.is_empty() {
            return *self = over;
        }
        for HelmEntry { key, place, value } in over.0 {
            let Some(position) = self.0.iter().position(|under| under.key == key) else {
                self.0.push(HelmEntry { key, place, value });
                continue;
            };
            match (&mut self.0[position].value, value) {
                (HelmValue::Map(under), HelmValue::Map(over)) => under.layer(over),
                (_, HelmValue::Null) => drop(self.0.remove(position)),
                (_, value) => self.0[position] = HelmEntry { key, place, value },
            }
        }
    }

    /// The entries whose value is not null.
    pub fn entries(&self) -> impl Iterator<Item = &HelmEntry> {
        self.0.iter().filter(|entry| !matches!(entry.value, HelmValue::Null))
    }

    /// The entry that the keys in `path` lead to.
    pub fn at(&self, path: &[&str]) -> Option<&HelmEntry> {
        let (key, rest) = path.split_first()?;
        let entry = self.entries().find(|entry| entry.key == *key)?;
        match (&entry.value, rest) {
            (_, []) => Some(entry),
            (HelmValue::Map(inner), _) => inner.at(rest),
            _ => None,
        }
    }

    /// The entry under `key`, unless its value is empty.
    pub fn get(&mut self, key: &str) -> Option<&mut HelmEntry> {
        self.0.iter_mut().find(|entry| entry.key == key && !entry.value.is_empty())
    }

    /// Removes the entry under `key`, and returns it unless its value is empty.
    pub fn take(&mut self, key: &str) -> Option<HelmEntry> {
        self.take_as_written(key).filter(|entry| !entry.value.is_empty())
    }

    /// Removes the entry under `key`, and returns it even if its value is empty.
    pub fn take_as_written(&mut self, key: &str) -> Option<HelmEntry> {
        self.0.extract_if(.., |entry| entry.key == key).next()
    }

    /// The map under `key`, unless it is empty. A value of another type is an error.
    pub fn section(&mut self, key: &str) -> Result<Option<&mut Self>, Diagnostic> {
        match self.get(key) {
            None => Ok(None),
            Some(HelmEntry { value: HelmValue::Map(map), .. }) => Ok(Some(map)),
            Some(HelmEntry { place, .. }) => {
                Err(place.error(format!("`{key}` is not a map"), "write `key: value` under it"))
            }
        }
    }
}

impl HelmValue {
    fn new(node: Node, source: &Arc<Source>) -> Self {
        let at = |span| Location { source: Arc::clone(source), span };
        match node.shape {
            Shape::Null => Self::Null,
            Shape::Text(text) => Self::Scalar { text, is_bare: false, place: at(node.span) },
            Shape::Bool(_) | Shape::Integer(_) | Shape::Float(_) => {
                let text = source.slice(node.span).into();
                Self::Scalar { text, is_bare: true, place: at(node.span) }
            }
            Shape::List(items) => {
                Self::List(items.into_iter().map(|item| Self::new(item, source)).collect())
            }
            Shape::Map(mut pairs) => {
                // Of a repeated key Helm takes the last.
                let mut seen = HashSet::new();
                pairs.reverse();
                pairs.retain(|(key, _)| seen.insert(key.0.clone()));
                let entries = pairs.into_iter().rev().map(|(key, value)| HelmEntry {
                    place: at(key.span),
                    key: key.value.0,
                    value: Self::new(value, source),
                });
                Self::Map(Values(entries.collect()))
            }
        }
    }

    /// Whether the value says nothing: null, `""`, `[]`, or a map of nulls and empty collections. In a
    /// map, `""` does say something, as a label's value.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Scalar { text, .. } => text.is_empty(),
            Self::List(items) => items.iter().all(|item| matches!(item, Self::Null)),
            Self::Map(map) => map.entries().all(|entry| entry.value.is_hollow()),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Whether the value is null, or a list or a map that says nothing. `""` is not hollow.
    pub fn is_hollow(&self) -> bool {
        !matches!(self, Self::Scalar { .. }) && self.is_empty()
    }

    /// The value itself if it is a map, or else the maps in it if it is a list. Each comes with its
    /// index as a path shows it, such as `[2]`.
    pub fn maps(&self) -> Vec<(String, &Values)> {
        match self {
            Self::Map(map) => vec![(String::new(), map)],
            Self::List(items) => (items.iter().enumerate())
                .filter_map(|(index, item)| match item {
                    Self::Map(map) => Some((format!("[{index}]"), map)),
                    _ => None,
                })
                .collect(),
            Self::Null | Self::Scalar { .. } => vec![],
        }
    }
}
