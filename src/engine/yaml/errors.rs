//! The parser's errors, in the words of someone who wrote a file and not a deserializer.

use std::sync::Arc;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{ErrorKind, ScanError};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{Diagnostic, MAX_ALIASED_MIB, MAX_ALIASED_NODES, MAX_DEPTH, Nature, Source, Span};
use crate::engine::text::{quoted, suggestion};

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Depth,
    Nodes,
    Bytes,
}

impl Limit {
    fn behind(error: &Error) -> Option<Self> {
        use BudgetBreach::{
            Depth, Events, Nodes, RecordedAnchorBytes, RecordedAnchorEvents, ScalarBytes,
        };
        match error {
            Error::AliasReplayLimitExceeded { .. } => Some(Self::Nodes),
            Error::Budget { breach, .. } => match breach {
                Depth { .. } => Some(Self::Depth),
                Nodes { .. } | Events { .. } | RecordedAnchorEvents { .. } => Some(Self::Nodes),
                ScalarBytes { .. } | RecordedAnchorBytes { .. } => Some(Self::Bytes),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn error(self, source: &Arc<Source>, span: impl Into<Option<Span>>) -> Diagnostic {
        let message = match self {
            Self::Depth => format!("nesting is deeper than the limit of {MAX_DEPTH} levels"),
            Self::Nodes => format!("aliases expand past the limit of {MAX_ALIASED_NODES} nodes"),
            Self::Bytes => format!("aliases expand past the limit of {MAX_ALIASED_MIB} MiB"),
        };
        Diagnostic::error(source, span, message).with_nature(Nature::Excess)
    }
}

pub(super) fn explain(source: &Arc<Source>, error: &Error) -> Diagnostic {
    match error.without_snippet() {
        Error::AliasError { error, .. } => explain(source, error),
        error => explain_at(source, error, error.location().map(Span::from)),
    }
}

pub(super) fn explain_at(source: &Arc<Source>, error: &Error, span: Option<Span>) -> Diagnostic {
    if let Some(limit) = Limit::behind(error) {
        return limit.error(source, span);
    }
    let (message, help) = describe(error);
    at(source, span, message, help)
}

pub(super) fn syntax(source: &Arc<Source>, error: &ScanError) -> Diagnostic {
    let (message, help) = match error.kind() {
        ErrorKind::UnknownAnchor => unknown_anchor(),
        _ => (error.info(), None),
    };
    at(source, error.marker().byte_offset().map(|start| (start..start).into()), message, help)
}

/// What shows on the line is better advice than `help`.
pub(super) fn at(
    source: &Arc<Source>,
    span: Option<Span>,
    message: String,
    help: Option<String>,
) -> Diagnostic {
    let habit = span.and_then(|span| {
        // A key that lacks its space is noticed only on the next line.
        let above = source.line_before(span).contains(":\u{a0}");
        let advice = "the line above has a non-breaking space: type an ordinary one in its place";
        habit(source.excerpt(span).line).or(above.then_some(advice))
    });
    let diagnostic = Diagnostic::error(source, span, message);
    match habit.map(str::to_owned).or(help) {
        Some(help) => diagnostic.with_help(help),
        None => diagnostic,
    }
}

fn describe(error: &Error) -> (String, Option<String>) {
    let advised = |message: &str, help: &str| (message.to_owned(), Some(help.to_owned()));
    match error {
        Error::SerdeUnknownField { field, expected, .. } => (
            format!("unknown field {}", quoted(field)),
            Some(suggestion(field, expected.iter().copied())),
        ),
        Error::SerdeMissingField { field: "version", .. } => {
            advised("`version` is missing", "add `version: 1`")
        }
        Error::SerdeMissingField { field, .. } => {
            (format!("`{field}` is missing"), Some(format!("add `{field}:` here")))
        }
        Error::DuplicateMappingKey { key, .. } => (
            format!("duplicate key {}", quoted(key.as_deref().unwrap_or_default())),
            Some("keep one of the two".into()),
        ),
        Error::NullIntoString { .. } => {
            advised("a value is missing", "write one, or \"\" for the empty string")
        }
        _ if expects(error, ["sequence", "a list"]) => {
            advised("expected a list", "start each entry with `- `, or write `[a, b]`")
        }
        Error::SerdeInvalidType { expected, .. } if expected == "a sequence" => {
            advised("expected a name or a list of names", "write `a`, or `[a, b]`")
        }
        _ if expects(error, ["mapping", "a map"]) => {
            advised("expected a map", "write `key: value`, with a space after the colon")
        }
        Error::Unexpected { expected, .. } if expected.contains("scalar") => {
            advised("expected a single value", "remove the list or map, or put the text in quotes")
        }
        Error::InvalidScalar { ty, .. } if ty.starts_with("bool") => {
            advised("expected a boolean", "write `true` or `false`")
        }
        Error::InvalidScalar { ty, .. } if ty.starts_with(['i', 'u']) => {
            advised("expected a whole number", "write digits only, with no unit")
        }
        Error::UnsupportedTag { tag, .. } => (
            format!("unknown tag {}", quoted(tag)),
            Some("a value that starts with `!` needs quotes".into()),
        ),
        Error::UnknownAnchor { .. } => unknown_anchor(),
        other => (UserMessageFormatter.format_message(other).into_owned(), None),
    }
}

fn unknown_anchor() -> (String, Option<String>) {
    let help = "a value that starts with `*` needs quotes, as in \"*-nightly\"";
    ("this alias has no anchor".into(), Some(help.into()))
}

/// The parser and our own visitors have their own words for the same thing.
fn expects(error: &Error, [parsers, ours]: [&str; 2]) -> bool {
    match error {
        Error::Unexpected { expected, .. } => expected.contains(parsers),
        Error::SerdeInvalidType { expected, .. } => expected == ours,
        _ => false,
    }
}

/// A common cause that shows on the line, whatever the parser made of it.
fn habit(line: &str) -> Option<&'static str> {
    let indent = &line[..line.len() - line.trim_start().len()];
    if line.contains("{{") {
        Some("this looks like a Helm template: render it first, with `helm template`")
    } else if line.starts_with("```") {
        Some("this is a Markdown fence: remove it, and the one at the end")
    } else if indent.contains('\t') {
        Some("this line is indented with a tab, and YAML allows only spaces")
    } else if line.contains('\u{a0}') {
        Some("this line has a non-breaking space: type an ordinary one in its place")
    } else if line.contains(": *") || line.contains("[*") || line.contains(": !") {
        Some("a value that starts with `*` or `!` needs quotes")
    } else {
        None
    }
}
