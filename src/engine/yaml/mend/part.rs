//! The copy of a document that is being mended. Each part knows where it came from.

use std::fmt::Write;
use std::sync::Arc;

use crate::engine::yaml::tree::{Node, Shape};
use crate::engine::yaml::{Source, Span};

/// Stands in for a missing value. It reads as text or as a number, and is nothing's valid name.
pub const MADE_UP: &str = "-1987654321";

/// YAML wants a `?` before a key of over 1,024 characters, and an escape takes six.
const LONG_KEY: usize = 100;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Scalar,
    List,
    Map,
}

/// A path to one is its position among the `children` at each level.
#[derive(Default)]
pub struct Part {
    pub kind: Kind,
    /// `None` if it is made up.
    pub origin: Option<Span>,
    /// A map's are its keys and values in turn.
    pub children: Vec<Part>,
    /// Whether something in it, at any depth, was taken out.
    pub has_gap: bool,
    tag: Option<String>,
    /// A scalar's.
    text: String,
    is_quoted: bool,
    lost_keys: Vec<String>,
    /// Its offset in the text that was last printed.
    start: usize,
}

impl From<&Node> for Part {
    fn from(node: &Node) -> Self {
        // Any other scalar is text, and might mean something else between brackets.
        let may_have_a_type = |text: &str| {
            text != "-"
                && text.chars().all(|it| it.is_ascii_alphanumeric() || "+-._~<".contains(it))
        };
        Self {
            kind: match node.shape {
                Shape::List(_) => Kind::List,
                Shape::Map(_) => Kind::Map,
                Shape::Plain(_) | Shape::Quoted(_) => Kind::Scalar,
            },
            origin: Some(node.span),
            children: node.children().iter().map(Self::from).collect(),
            tag: node.tag.as_ref().map(|tag| tag.original()),
            text: node.text().unwrap_or_default().into(),
            is_quoted: !matches!(&node.shape, Shape::Plain(text) if may_have_a_type(text)),
            ..Self::default()
        }
    }
}

impl Part {
    /// As YAML in flow style.
    pub fn print(&mut self) -> Arc<Source> {
        let mut text = String::new();
        self.append_to(&mut text);
        Source::new("the mended copy", text.as_bytes())
    }

    fn append_to(&mut self, text: &mut String) {
        self.start = text.len();
        text.extend(self.tag.iter().flat_map(|tag| [tag, " "]));
        let (opening, separators, closing) = match self.kind {
            Kind::Scalar if self.is_quoted => return append_quoted(&self.text, text),
            Kind::Scalar => return *text += if self.text.is_empty() { "~" } else { &self.text },
            Kind::List => ("[", [",\n ", ",\n "], "]"),
            Kind::Map => ("{", [": ", ",\n "], "}"),
        };
        *text += opening;
        for (child, separator) in self.children.iter_mut().zip(separators.iter().cycle()) {
            if *separator == ": " && child.text.len() > LONG_KEY {
                *text += "? ";
            }
            child.append_to(text);
            *text += separator;
        }
        *text += closing;
    }

    /// To the innermost part at this offset in the text that was last printed.
    pub fn path_to(&self, offset: usize) -> Vec<usize> {
        let (mut path, mut part) = (Vec::new(), self);
        while let Some(place) =
            part.children.partition_point(|it| it.start <= offset).checked_sub(1)
        {
            path.push(place);
            part = &part.children[place];
        }
        path
    }

    pub fn at(&self, path: &[usize]) -> &Self {
        path.iter().fold(self, |part, place| &part.children[*place])
    }

    pub fn at_mut(&mut self, path: &[usize]) -> &mut Self {
        path.iter().fold(self, |part, place| &mut part.children[*place])
    }

    /// Takes out a list's item, or a key with its value. `None` for the whole document.
    pub fn remove(&mut self, path: &[usize]) -> Option<()> {
        self.has_gap = true;
        match (path, self.kind) {
            ([], _) => return None,
            ([place], Kind::Map) => {
                let key = place - place % 2;
                self.lost_keys.extend(self.children.drain(key..key + 2).next().map(|it| it.text));
            }
            ([place], _) => drop(self.children.remove(*place)),
            ([place, rest @ ..], _) => return self.children[*place].remove(rest),
        }
        Some(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.children.iter().step_by(2).any(|it| it.text == key)
    }

    pub fn has_lost(&self, key: &str) -> bool {
        self.lost_keys.iter().any(|it| it == key)
    }

    /// Whether this map's field is no longer all that was written.
    pub fn has_mended(&self, key: &str) -> bool {
        let mut entries = self.children.as_chunks().0.iter();
        self.has_lost(key) || entries.any(|[it, value]| it.text == key && value.is_mended())
    }

    fn is_mended(&self) -> bool {
        self.has_gap || self.origin.is_none() || self.children.iter().any(Self::is_mended)
    }

    pub fn respell(&mut self, text: &str) {
        self.text = text.into();
    }

    /// Gives a map a field.
    pub fn make_up(&mut self, key: &str) {
        self.children
            .extend([key, MADE_UP].map(|text| Self { text: text.into(), ..Self::default() }));
    }
}

/// JSON leaves some characters as they are that YAML refuses, or takes for a line break.
fn append_quoted(scalar: &str, text: &mut String) {
    text.push('"');
    for it in scalar.chars() {
        if it.is_control() || "\"\\\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(it) {
            _ = write!(text, "\\u{:04x}", u32::from(it));
        } else {
            text.push(it);
        }
    }
    text.push('"');
}
