//! The text of a file, and how a byte offset in it maps to the line that its author sees.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::engine::text::printable;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    start: u32,
    length: u32,
}

impl Span {
    pub fn start(self) -> usize {
        self.start as usize
    }
}

impl From<serde_saphyr::Location> for Span {
    fn from(location: serde_saphyr::Location) -> Self {
        let span = location.span();
        let narrow = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        Self {
            start: narrow(span.byte_offset().unwrap_or(span.offset())),
            length: narrow(span.byte_len().unwrap_or(0)),
        }
    }
}

impl From<Range<usize>> for Span {
    fn from(bytes: Range<usize>) -> Self {
        let narrow = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        Self { start: narrow(bytes.start), length: narrow(bytes.len()) }
    }
}

/// A position in a file, as an editor counts it: lines and columns start at 1.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: Option<usize>,
    pub column: Option<usize>,
}

/// The text of a file, or of a YAML string inside one, with the name that messages call it by.
#[derive(Debug)]
pub struct Source {
    /// The name for messages, with control characters escaped, since it may come from a user's test
    /// file.
    name: String,
    text: String,
    /// Whether some bytes were not UTF-8.
    has_replacements: bool,
    /// The file, and the string in it, that this text was taken from.
    outer: Option<(Arc<Source>, Span)>,
    line_starts: OnceLock<Vec<usize>>,
    /// The index in the outer file of this text's first line. It holds `None` unless every line of
    /// this text is a line of the outer file, as in a `|` block.
    first_outer_line: OnceLock<Option<usize>>,
}

/// A line of a file, and the part of that line which a diagnostic underlines.
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub line_number: usize,
    pub line: &'a str,
    pub part: Range<usize>,
}

impl Source {
    /// Decodes `bytes` as UTF-8, or as UTF-16 if they start with its byte order mark.
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Arc<Self> {
        Self::build(name.into(), bytes, None)
    }

    /// A source for `text`: a YAML file that stands in this one as the string under `key`, at `span`.
    pub fn embedded(self: &Arc<Self>, key: &str, text: &str, span: Span) -> Arc<Self> {
        let name = format!("{} ({key})", self.name);
        Self::build(name, text.as_bytes(), Some((Arc::clone(self), span)))
    }

    fn build(name: String, bytes: &[u8], outer: Option<(Arc<Self>, Span)>) -> Arc<Self> {
        let (text, _, has_replacements) = encoding_rs::UTF_8.decode(bytes);
        Arc::new(Self {
            name: printable(name),
            text: text.into_owned(),
            has_replacements,
            outer,
            line_starts: OnceLock::new(),
            first_outer_line: OnceLock::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The offset of the first U+FFFD in the text, if some bytes were not UTF-8.
    pub(super) fn first_replacement(&self) -> Option<usize> {
        self.has_replacements.then(|| self.text.find(char::REPLACEMENT_CHARACTER))?
    }

    /// The file, line and column of `span`. If this text is embedded as a quoted string, whose lines
    /// the outer file does not show, the place is the start of that string.
    pub fn place(&self, span: Option<Span>) -> Place<'_> {
        match (span.map(|span| self.excerpt(span)), &self.outer) {
            (Some(Excerpt { file, line_number, line, part }), outer)
                if outer.is_none() || file != self.name =>
            {
                let column = line[..part.start].chars().count() + 1;
                Place { file, line: Some(line_number), column: Some(column) }
            }
            (_, Some((outer, span))) => outer.place(Some(*span)),
            (_, None) => Place { file: &self.name, line: None, column: None },
        }
    }

    /// The text at `span`, as typed.
    pub fn slice(&self, span: Span) -> &str {
        let start = span.start as usize;
        self.text.get(start..start + span.length as usize).unwrap_or_default()
    }

    /// The line on which `span` starts, taken from the outer file where that shows it.
    pub fn excerpt(&self, span: Span) -> Excerpt<'_> {
        let index = self.line_index(span);
        let line = self.line(index);
        let offset = (span.start as usize).saturating_sub(self.line_starts()[index]);
        let start = line.floor_char_boundary(offset);
        let end = line.floor_char_boundary(offset + span.length as usize);
        let excerpt = Excerpt { file: &self.name, line_number: index + 1, line, part: start..end };
        self.in_outer_file(&excerpt).unwrap_or(excerpt)
    }

    pub(super) fn line_before(&self, span: Span) -> &str {
        self.line_index(span).checked_sub(1).map_or("", |index| self.line(index))
    }

    /// Finds a line of this embedded text in the outer file, where a `|` block has it indented.
    fn in_outer_file(&self, inner: &Excerpt) -> Option<Excerpt<'_>> {
        let (outer, span) = self.outer.as_ref()?;
        let first = self.first_outer_line.get_or_init(|| {
            let leading_blanks = self.text.lines().take_while(|line| line.is_empty()).count();
            let first = outer.line_index(*span).checked_sub(leading_blanks)?;
            let is_there = |(index, line): (usize, &str)| {
                let indent = outer.line(first + index).strip_suffix(line);
                line.is_empty() || indent.is_some_and(|indent| indent.trim().is_empty())
            };
            self.text.lines().enumerate().all(is_there).then_some(first)
        });
        let index = (*first)? + inner.line_number - 1;
        let line = outer.line(index);
        let indent = line.len().checked_sub(inner.line.len())?;
        let part = inner.part.start + indent..inner.part.end + indent;
        Some(Excerpt { file: &outer.name, line_number: index + 1, line, part })
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(offset, _)| offset + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }

    fn line_index(&self, span: Span) -> usize {
        self.line_starts().partition_point(|start| *start <= span.start as usize) - 1
    }

    /// The line at `index`, without its line break. Its end is looked up and not searched for,
    /// because a JSON file may be one long line with thousands of warnings.
    fn line(&self, index: usize) -> &str {
        let starts = self.line_starts();
        let start = |index: usize| starts.get(index).copied().unwrap_or(self.text.len());
        let line = &self.text[start(index)..start(index + 1)];
        line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line)
    }
}
