//! A file's text, and the way from a position in it to the line that its author sees.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_saphyr::granit_parser;

use crate::engine::text::printable;

/// Byte offsets into a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    start: u32,
    length: u32,
}

impl Span {
    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.start() + self.length as usize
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

impl From<granit_parser::Span> for Span {
    fn from(span: granit_parser::Span) -> Self {
        span.byte_range().unwrap_or_default().into()
    }
}

/// Where an editor would go. Both numbers count from 1.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: Option<usize>,
    pub column: Option<usize>,
}

#[derive(Debug)]
pub struct Source {
    /// It may come from another file, so it holds nothing that a terminal would act on.
    name: String,
    text: String,
    /// Whether some bytes were not UTF-8.
    has_replacements: bool,
    /// The file, and the string in it, that this text was taken from.
    outer: Option<(Arc<Source>, Span)>,
    line_starts: OnceLock<Vec<usize>>,
    /// Which line of the outer file is our first, if each stands there as it is.
    first_outer_line: OnceLock<Option<usize>>,
}

/// One line, and a part of it.
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub line_number: usize,
    pub line: &'a str,
    pub part: Range<usize>,
}

impl Source {
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Arc<Self> {
        Self::build(name.into(), bytes, None)
    }

    /// The string at `span`, which is itself a YAML file.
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

    pub(super) fn has_replacements(&self) -> bool {
        self.has_replacements
    }

    /// For an embedded file whose lines do not stand in the outer one, the place of its string.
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

    /// A block scalar's lines stand in the outer file as they are, only indented.
    fn in_outer_file(&self, inner: &Excerpt) -> Option<Excerpt<'_>> {
        let (outer, span) = self.outer.as_ref()?;
        let first = self.first_outer_line.get_or_init(|| {
            let leading_blanks = self.text.lines().take_while(|line| line.is_empty()).count();
            let first = outer.line_index(*span).checked_sub(leading_blanks)?;
            let is_there = |(index, line): (usize, &str)| {
                let indent = outer.line(first + index).strip_suffix(line);
                line.is_empty() || indent.is_some_and(|it| it.trim().is_empty())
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

    /// It does not search for the line's end: JSON may be one line, with thousands of warnings.
    fn line(&self, index: usize) -> &str {
        let starts = self.line_starts();
        let start = |index: usize| starts.get(index).copied().unwrap_or(self.text.len());
        let line = &self.text[start(index)..start(index + 1)];
        line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line)
    }
}
