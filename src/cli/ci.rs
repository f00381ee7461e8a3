//! The formats in which `check` and `test` report to a pipeline.

use std::fmt::{self, Display};

use crate::engine::text::{counted, joined};
use crate::engine::yaml::{Diagnostic, Place};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PipelineFormat {
    Text,
    Json,
    Github,
}

/// The end of a summary line, such as ", 2 files skipped". It is empty if no `files` were skipped.
pub fn skipped(files: &[String]) -> String {
    if files.is_empty() {
        String::new()
    } else {
        format!(", {} skipped", counted(files.len(), "file"))
    }
}

/// A line that makes GitHub Actions show the diagnostic beside the line that it is about.
pub fn annotation(diagnostic: &Diagnostic) -> impl Display {
    let escaped = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    fmt::from_fn(move |f| {
        let Place { file, line, column } = diagnostic.place();
        let file = escaped(file.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C");
        write!(f, "::{} file={file}", diagnostic.severity())?;
        if let Some((line, column)) = line.zip(column) {
            write!(f, ",line={line},col={column}")?;
        }
        diagnostic.code().iter().try_for_each(|code| write!(f, ",title={code}"))?;
        let lines = [diagnostic.message()].into_iter().chain(diagnostic.help());
        writeln!(f, "::{}", escaped(&joined(lines, "\n").to_string()))
    })
}
