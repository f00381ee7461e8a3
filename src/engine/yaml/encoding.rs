//! Bytes that are not UTF-8 are read as U+FFFD, as kubectl reads them, but never in silence.

use std::char::REPLACEMENT_CHARACTER as REPLACED;
use std::sync::Arc;

use serde_saphyr::granit_parser::Event;

use super::{Diagnostic, Source, Span, tree};

/// A warning at the first such byte. Those in comments change nothing, so they get none.
pub fn replaced_bytes(source: &Arc<Source>) -> Option<Diagnostic> {
    if !source.has_replacements() {
        return None;
    }
    let from = tree::events(source).find_map(|event| match event {
        Ok((Event::Scalar(text, ..), span)) if text.contains(REPLACED) => Some(Span::from(span)),
        Ok(_) => None,
        Err(_) => Some(Span::default()),
    })?;
    let start = from.start() + source.text().get(from.start()..)?.find(REPLACED)?;
    let span = Span::from(start..start + REPLACED.len_utf8());
    let message = format!("bytes that are not UTF-8 are read as `{REPLACED}`, first here");
    Some(Diagnostic::warning(source, span, message).with_help("save the file as UTF-8"))
}
