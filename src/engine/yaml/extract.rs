//! Reading a part of a file on its own. The part's text alone would not do, since its aliases may
//! refer to anchors elsewhere in the file. So the part is written out with its aliases resolved.

use std::fmt::Write;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::Error;

use super::tree::{Node, Shape};
use super::{AliasBudget, Diagnostic, Source, Span, Strictness, errors};

/// A node of a file as a document of its own, whose errors point at the file.
pub struct Extract<'a> {
    file: &'a Arc<Source>,
    /// The text of the document. The spans in whatever is read from the extract point into it.
    pub source: Arc<Source>,
    /// The origin of each key and value in `source`, in order.
    origins: Vec<Origin>,
}

/// Where a key or a value of an extract stands in the file.
struct Origin {
    /// Where the key or the value starts in the extract.
    offset: usize,
    span: Span,
    /// For a key, the first key of its map. A field that the map lacks is reported there.
    first_key: Option<Span>,
}

impl<'a> Extract<'a> {
    pub fn new(file: &'a Arc<Source>, node: &Node) -> Self {
        let mut writer = Writer { file, text: String::new(), origins: Vec::new() };
        writer.node(node);
        let source = Source::new(file.name(), writer.text.as_bytes());
        Self { file, source, origins: writer.origins }
    }

    /// Reads the extract as strictly as [`read`](super::read) reads a file. A null gives `None`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Diagnostic> {
        let documents = super::parse(&self.source, Strictness::Strict, &mut AliasBudget::default());
        documents.map(|mut documents| documents.pop()).map_err(|error| {
            let origin = self.origin_of(error.location().map(Span::from));
            let lacks_field = matches!(error, Error::SerdeMissingField { .. });
            let span = origin.first_key.filter(|_| lacks_field).unwrap_or(origin.span);
            errors::explain_at(self.file, &error, Some(span))
        })
    }

    /// Points a diagnostic about the extract at the same place in the file.
    pub fn trace(&self, diagnostic: Diagnostic) -> Diagnostic {
        let span = self.origin_of(diagnostic.span()).span;
        diagnostic.moved_to(self.file, span)
    }

    fn origin_of(&self, span: Option<Span>) -> &Origin {
        let offset = span.map_or(0, Span::start);
        // The first origin is at offset 0, so one always comes before.
        &self.origins[self.origins.partition_point(|origin| origin.offset <= offset) - 1]
    }
}

/// Writes nodes as YAML in flow style, and notes where each came from.
struct Writer<'a> {
    file: &'a Source,
    text: String,
    origins: Vec<Origin>,
}

impl Writer<'_> {
    fn node(&mut self, node: &Node) {
        self.note_origin(node.span, None);
        self.text.extend(node.local_tag.iter().flat_map(|tag| [tag, " "]));
        match &node.shape {
            Shape::Null => self.text += "null",
            Shape::Bool(_) | Shape::Integer(_) | Shape::Float(_) => {
                self.text += self.file.slice(node.span)
            }
            Shape::Text(text) => self.quoted(text),
            Shape::List(items) => {
                self.text += "[";
                for item in items {
                    self.node(item);
                    self.text += ",\n ";
                }
                self.text += "]";
            }
            Shape::Map(pairs) => {
                self.text += "{";
                for (key, value) in pairs {
                    // Without the `?`, YAML limits a key to 1,024 characters.
                    self.text += "? ";
                    self.note_origin(key.span, Some(pairs[0].0.span));
                    self.quoted(key);
                    self.text += " : ";
                    self.node(value);
                    self.text += ",\n ";
                }
                self.text += "}";
            }
        }
    }

    fn note_origin(&mut self, span: Span, first_key: Option<Span>) {
        self.origins.push(Origin { offset: self.text.len(), span, first_key });
    }

    /// Writes `text` in double quotes, with every character escaped but plain ASCII.
    fn quoted(&mut self, text: &str) {
        self.text.push('"');
        for character in text.chars() {
            if matches!(character, ' '..='~') && !matches!(character, '"' | '\\') {
                self.text.push(character);
            } else {
                _ = write!(self.text, "\\U{:08x}", u32::from(character));
            }
        }
        self.text.push('"');
    }
}
