//! The parser's errors, in the words of someone who wrote a file and not a deserializer.

use std::sync::Arc;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{Diagnostic, MAX_ALIASED_MIB, MAX_ALIASED_NODES, MAX_DEPTH, Source, Span};
use crate::engine::text::{quoted, suggestion};

pub(super) fn explain(source: &Arc<Source>, error: &Error) -> Diagnostic {
    let error = match error.without_snippet() {
        Error::AliasError { error, .. } => return explain(source, error),
        error => error,
    };
    let span = error.location().map(Span::from);
    let (message, help) = describe(error);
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
        Error::UnknownAnchor { .. } => advised(
            "this alias has no anchor",
            "a value that starts with `*` needs quotes, as in \"*-nightly\"",
        ),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            (format!("nesting is deeper than the limit of {MAX_DEPTH} levels"), None)
        }
        Error::AliasReplayLimitExceeded { .. }
        | Error::Budget {
            breach:
                BudgetBreach::Nodes { .. }
                | BudgetBreach::Events { .. }
                | BudgetBreach::RecordedAnchorEvents { .. },
            ..
        } => (format!("aliases expand past the limit of {MAX_ALIASED_NODES} nodes"), None),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => (format!("aliases expand past the limit of {MAX_ALIASED_MIB} MiB"), None),
        other => (UserMessageFormatter.format_message(other).into_owned(), None),
    }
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
