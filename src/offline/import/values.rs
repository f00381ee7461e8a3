//! Helm values, layered as Helm layers them. Each keeps its spelling and its place in its file.

use std::collections::HashSet;
use std::sync::Arc;

use crate::engine::text::Text;
use crate::engine::yaml::tree::{Node, Shape};
use crate::engine::yaml::{self, Diagnostic, Source, Span};

#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Span,
}

impl Place {
    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.source, self.span, message).with_help(help)
    }

    pub fn warning(&self, message: String, help: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(&self.source, self.span, message).with_help(help)
    }
}

/// A map, in the order written.
#[derive(Clone, Default)]
pub struct Values(pub Vec<Entry>);

#[derive(Clone)]
pub struct Entry {
    pub key: Text,
    /// Where the key is.
    pub place: Place,
    pub value: HelmValue,
}

#[derive(Clone)]
pub enum HelmValue {
    Null,
    /// A bare one is a number or a boolean to YAML.
    Scalar {
        text: Text,
        is_bare: bool,
        place: Place,
    },
    List(Vec<HelmValue>),
    Map(Values),
}

impl Values {
    /// Each document of the file.
    pub fn read(source: &Arc<Source>) -> Result<Vec<Self>, Diagnostic> {
        // What `helm get values` prints for a release that has none. It is not YAML.
        if source.text().split_whitespace().eq(["USER-SUPPLIED", "VALUES:", "null"]) {
            return Ok(vec![]);
        }
        let documents = yaml::read_leniently::<Node>(source)?.into_iter().map(|document| {
            let place = Place { source: Arc::clone(source), span: document.span };
            match HelmValue::new(document, source) {
                HelmValue::Map(map) => Ok(map),
                _ => Err(place.error("these are not Helm values", "expected `key: value` lines")),
            }
        });
        documents.collect()
    }

    /// Maps are merged, null removes what was there, and anything else takes its place.
    pub fn layer(&mut self, over: Self) {
        if self.0.is_empty() {
            return *self = over;
        }
        for Entry { key, place, value } in over.0 {
            let Some(position) = self.0.iter().position(|under| under.key == key) else {
                self.0.push(Entry { key, place, value });
                continue;
            };
            match (&mut self.0[position].value, value) {
                (HelmValue::Map(under), HelmValue::Map(over)) => under.layer(over),
                (_, HelmValue::Null) => drop(self.0.remove(position)),
                (_, value) => self.0[position] = Entry { key, place, value },
            }
        }
    }

    /// All but the null ones.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(|entry| !matches!(entry.value, HelmValue::Null))
    }

    /// The entry at the end of these keys.
    pub fn at(&self, path: &[&str]) -> Option<&Entry> {
        let (key, rest) = path.split_first()?;
        let entry = self.entries().find(|entry| entry.key == *key)?;
        match (&entry.value, rest) {
            (_, []) => Some(entry),
            (HelmValue::Map(inner), _) => inner.at(rest),
            _ => None,
        }
    }

    /// `None` if it is absent or empty.
    pub fn get(&mut self, key: &str) -> Option<&mut Entry> {
        self.0.iter_mut().find(|entry| entry.key == key && !entry.value.is_empty())
    }

    /// Like [`get`](Self::get), and removes it.
    pub fn take(&mut self, key: &str) -> Option<Entry> {
        self.take_as_written(key).filter(|entry| !entry.value.is_empty())
    }

    /// Removes it, even if it is empty.
    pub fn take_as_written(&mut self, key: &str) -> Option<Entry> {
        self.0.extract_if(.., |entry| entry.key == key).next()
    }

    /// The map under `key`, if it has anything in it.
    pub fn section(&mut self, key: &str) -> Result<Option<&mut Self>, Diagnostic> {
        match self.get(key) {
            None => Ok(None),
            Some(Entry { value: HelmValue::Map(map), .. }) => Ok(Some(map)),
            Some(Entry { place, .. }) => {
                Err(place.error(format!("`{key}` is not a map"), "write `key: value` under it"))
            }
        }
    }
}

impl HelmValue {
    fn new(node: Node, source: &Arc<Source>) -> Self {
        let at = |span| Place { source: Arc::clone(source), span };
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
                let entries = pairs.into_iter().rev().map(|(key, value)| Entry {
                    place: at(key.span),
                    key: key.value.0,
                    value: Self::new(value, source),
                });
                Self::Map(Values(entries.collect()))
            }
        }
    }

    /// Whether it says nothing: null, `""`, `[]`, or a map of nulls and empty collections. In a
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

    /// Whether it is empty, and no scalar.
    pub fn is_hollow(&self) -> bool {
        !matches!(self, Self::Scalar { .. }) && self.is_empty()
    }

    /// This map, or the maps in this list, each with what its path adds.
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
