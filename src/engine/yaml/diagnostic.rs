//! Errors and warnings about a file, shown as rustc shows them.

use std::fmt::{self, Display};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{Serialize, Serializer};

use super::{Place, Source, Span};
use crate::engine::text::{joined, printable};

/// An error or a warning about a place in a file.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    is_error: bool,
    nature: Nature,
    source: Arc<Source>,
    span: Option<Span>,
    code: Option<&'static str>,
    message: String,
    help: Option<String>,
}

/// The kind of an error, as far as the search for further mistakes needs to know it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nature {
    Ordinary,
    /// A rule names an unknown controller or component. Its definition may exist, but be
    /// unreadable.
    UnknownIdentity,
    /// The file is past a limit, so it is not searched further.
    PastLimit,
}

impl Diagnostic {
    /// An error at `span` in `source`. Without a span, the error is about the whole file.
    pub fn error(
        source: &Arc<Source>,
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
    ) -> Self {
        let (source, span, message) = (Arc::clone(source), span.into(), printable(message.into()));
        Self {
            is_error: true,
            nature: Nature::Ordinary,
            source,
            span,
            code: None,
            message,
            help: None,
        }
    }

    pub fn warning(
        source: &Arc<Source>,
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
    ) -> Self {
        Self { is_error: false, ..Self::error(source, span, message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        let lines: Vec<_> = help.into().lines().map(printable).collect();
        Self { help: Some(lines.join("\n")), ..self }
    }

    pub fn with_nature(self, nature: Nature) -> Self {
        Self { nature, ..self }
    }

    pub fn with_code(self, code: Option<&'static str>) -> Self {
        Self { code, ..self }
    }

    /// Moves a diagnostic about generated text to the place that the text was made from.
    pub fn moved_to(self, source: &Arc<Source>, span: Span) -> Self {
        Self { source: Arc::clone(source), span: Some(span), ..self }
    }

    pub fn span(&self) -> Option<Span> {
        self.span
    }

    pub fn place(&self) -> Place<'_> {
        self.source.place(self.span)
    }

    pub fn severity(&self) -> &'static str {
        if self.is_error { "error" } else { "warning" }
    }

    pub fn nature(&self) -> Nature {
        self.nature
    }

    pub fn code(&self) -> Option<&str> {
        self.code
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Renders the diagnostic for a terminal, with the line that it is about.
    pub fn render(&self, renderer: &Renderer) -> String {
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let mut title = level.primary_title(&self.message);
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let group = Group::with_title(title);
        let group = match self.span.map(|span| self.source.excerpt(span)) {
            Some(excerpt) => group.element(
                Snippet::source(without_c1(excerpt.line))
                    .path(excerpt.file)
                    .line_start(excerpt.line_number)
                    .annotation(AnnotationKind::Primary.span(excerpt.part)),
            ),
            None => group.element(Origin::path(self.source.name())),
        };
        renderer.render(&[group.elements(self.help.iter().map(|help| Level::HELP.message(help)))])
    }
}

/// Replaces the control characters beyond ASCII in `line`, which the renderer would let through.
/// The replacement is two bytes long, as they are, so spans stay right.
fn without_c1(line: &str) -> String {
    line.replace(|character| ('\u{80}'..='\u{9f}').contains(&character), "¿")
}

/// A diagnostic as `-o json` prints it. Scripts read that, so a field may be added but never changed.
impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Place { file, line, column } = self.place();
        let fields = serde_json::json!({
            "severity": self.severity(),
            "file": file,
            "line": line,
            "column": column,
            "code": self.code,
            "message": self.message,
            "help": self.help,
        });
        fields.serialize(to)
    }
}

/// Shows a diagnostic on one line, for a log or an Event.
impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.span.map(|span| self.source.excerpt(span)) {
            Some(excerpt) => write!(f, "{}:{}: ", excerpt.file, excerpt.line_number)?,
            None => write!(f, "{}: ", self.source.name())?,
        }
        if let Some(code) = self.code {
            write!(f, "{code}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Why a file cannot be used: one error or more.
#[derive(Clone, Debug)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// How many errors are rendered. One mistake in a generated file can repeat thousands of times.
    const SHOWN: usize = 20;

    pub fn render(&self, renderer: &Renderer) -> String {
        let mut shown: Vec<_> =
            self.0.iter().take(Self::SHOWN).map(|error| error.render(renderer)).collect();
        if self.0.len() > Self::SHOWN {
            shown.push(format!("and {} more", self.0.len() - Self::SHOWN));
        }
        shown.join("\n\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// Shows the first error on one line, with the number of the others.
impl Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(self.0.first(), "").fmt(f)?;
        match self.0.len() {
            0 | 1 => Ok(()),
            count => write!(f, " (and {} more)", count - 1),
        }
    }
}

impl std::error::Error for Diagnostics {}
