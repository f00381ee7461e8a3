//! What `check` found, for people and for pipelines.

use serde::Serialize;
use serde_json::json;

use crate::cli::ci::{self, PipelineFormat};
use crate::cli::output::{self, DIM, RENDERER};
use crate::engine::text::{counted, joined};
use crate::engine::yaml::Diagnostic;

/// The findings in one file. Scripts read this as `-o json`, so a field may be added but never changed.
#[derive(Default, Serialize)]
pub struct FileReport {
    pub file: String,
    #[serde(rename = "valid")]
    pub is_valid: bool,
    pub rules: usize,
    pub reservations: usize,
    /// The warnings of a valid file, or the errors of an invalid file, which is not linted.
    pub diagnostics: Vec<Diagnostic>,
}

/// Prints the findings in `files`. `skipped` are the files in the directories that hold no policy.
pub fn print(
    format: PipelineFormat,
    files: &[FileReport],
    skipped: &[String],
) -> anyhow::Result<()> {
    match format {
        PipelineFormat::Text => text(files, skipped),
        PipelineFormat::Json => {
            output::print(format_args!("{:#}\n", json!({"files": files, "skipped": skipped})))
        }
        PipelineFormat::Github => {
            let annotations = files.iter().flat_map(|file| &file.diagnostics).map(ci::annotation);
            let valid = files.iter().filter(|file| file.is_valid).count();
            let (total, skipped) = (counted(files.len(), "file"), ci::skipped(skipped));
            output::print(format_args!(
                "{}{valid} of {total} valid{skipped}\n",
                joined(annotations, "")
            ))
        }
    }
}

/// Says that the lints left out some warnings. The note is not a warning itself, so that `--strict`
/// does not fail a policy for its size alone.
pub fn note_limits() {
    output::diagnose(format_args!(
        "note: there are too many rules to compare every pair, so some warnings may be missing, \
         including those of `--cluster` about rules that no node fits"
    ));
}

fn text(files: &[FileReport], skipped: &[String]) -> anyhow::Result<()> {
    for (position, file) in files.iter().enumerate() {
        if !file.diagnostics.is_empty() {
            let all = file.diagnostics.iter().map(|diagnostic| diagnostic.render(&RENDERER));
            let gap = if file.is_valid || position + 1 < files.len() { "\n" } else { "" };
            output::diagnose(format_args!("{}{gap}", joined(all, "\n\n")));
        }
        if file.is_valid {
            let others = [(file.reservations, "reservation"), (file.diagnostics.len(), "warning")];
            let counts = [(file.rules, "rule")]
                .into_iter()
                .chain(others.into_iter().filter(|(count, _)| *count > 0));
            let counts = joined(counts.map(|(count, noun)| counted(count, noun)), ", ");
            output::print(format_args!("{}: valid, {counts}\n", file.file))?;
        }
    }
    let mut skipped = skipped.iter();
    skipped.try_for_each(|file| {
        output::print(format_args!("{DIM}{file}: skipped, no policy{DIM:#}\n"))
    })
}
