//! The warning for a file that is not UTF-8. Its stray bytes are read as U+FFFD, as kubectl reads them.

use std::char::REPLACEMENT_CHARACTER as REPLACED;
use std::sync::Arc;

use super::{Diagnostic, Source, Span};

/// A warning at the first byte of `source` that was not UTF-8, if there was one.
pub fn replaced_bytes(source: &Arc<Source>) -> Option<Diagnostic> {
    let start = source.first_replacement()?;
    let span = Span::from(start..start + REPLACED.len_utf8());
    let message = format!("bytes that are not UTF-8 are read as `{REPLACED}`, first here");
    Some(Diagnostic::warning(source, span, message).with_help("save the file as UTF-8"))
}
