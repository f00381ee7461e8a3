//! Turns the YAML parser's errors into messages for the person who wrote the file.

use std::sync::Arc;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{Diagnostic, MAX_ALIASED_MIB, MAX_ALIASED_NODES, MAX_DEPTH, Nature, Source, Span};
use crate::engine::text::{quoted, suggestion};

/// Turns the parser's error about `source` into a diagnostic.
pub(super) fn explain(source: &Arc<Source>, error: &Error) -> Diagnostic {
    match error.without_snippet() {
        Error::AliasError { error, .. } => explain(source, error),
        error => explain_at(source, error, error.location().map(Span::from)),
    }
}

/// Turns the parser's error into a diagnostic at `span`, wherever the parser found it.
pub(super) fn explain_at(source: &Arc<Source>, error: &Error, span: Option<Span>) -> Diagnostic {
    if let Some(message) = passed_limit(error) {
        return Diagnostic::error(source, span, message).with_nature(Nature::PastLimit);
    }
    let (message, help) = describe(error);
    let diagnostic = Diagnostic::error(source, span, message);
    // A cause that shows on the line is better advice than the parser's error can give.
    match span.and_then(|span| visible_cause(source, span)).map(str::to_owned).or(help) {
        Some(help) => diagnostic.with_help(help),
        None => diagnostic,
    }
}

/// A message that names the limit, if `error` says that the file is past one.
fn passed_limit(error: &Error) -> Option<String> {
    use BudgetBreach::{
        Depth, Events, Nodes, RecordedAnchorBytes, RecordedAnchorEvents, ScalarBytes,
    };
    Some(match error {
        Error::Budget { breach: Depth { .. }, .. } => {
            format!("nesting is deeper than the limit of {MAX_DEPTH} levels")
        }
        Error::AliasReplayLimitExceeded { .. }
        | Error::Budget {
            breach: Nodes { .. } | Events { .. } | RecordedAnchorEvents { .. },
            ..
        } => {
            format!("aliases expand past the limit of {MAX_ALIASED_NODES} nodes")
        }
        Error::Budget { breach: ScalarBytes { .. } | RecordedAnchorBytes { .. }, .. } => {
            format!("aliases expand past the limit of {MAX_ALIASED_MIB} MiB")
        }
        _ => return None,
    })
}

/// The message for `error`, and how to mend it if that is known.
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
        Error::RecursiveReferencesRequireWeakTypes { .. } => {
            ("this alias is inside its own anchor".into(), None)
        }
        other => (UserMessageFormatter.format_message(other).into_owned(), None),
    }
}

/// Whether `error` says that one kind of value was expected. The parser and podplacer's visitors
/// have different words for that kind, so both words are given.
fn expects(error: &Error, [parsers, ours]: [&str; 2]) -> bool {
    match error {
        Error::Unexpected { expected, .. } => expected.contains(parsers),
        Error::SerdeInvalidType { expected, .. } => expected == ours,
        _ => false,
    }
}

/// Advice on a common cause of errors that shows in the text at `span`, whatever the parser made of it.
fn visible_cause(source: &Source, span: Span) -> Option<&'static str> {
    let line = source.excerpt(span).line;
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
    } else if source.line_before(span).contains(":\u{a0}") {
        // The parser notices a key that lacks its space only on the next line.
        Some("the line above has a non-breaking space: type an ordinary one in its place")
    } else {
        None
    }
}
