//! What `check` found, for people and for pipelines.

use serde::Serialize;
use serde_json::json;

use crate::cli::ci::{self, Format};
use crate::cli::output::{self, DIM, RENDERER};
use crate::engine::text::{counted, joined};
use crate::engine::yaml::Diagnostic;

/// This is `-o json`, so a field may be added but never changed.
#[derive(Default, Serialize)]
pub struct FileReport {
    pub file: String,
    #[serde(rename = "valid")]
    pub is_valid: bool,
    pub rules: usize,
    pub reservations: usize,
    /// A valid file has only warnings. An invalid one is not linted.
    pub diagnostics: Vec<Diagnostic>,
}

/// `skipped` are the files in the directories that hold no policy.
pub fn print(format: Format, files: &[FileReport], skipped: &[String]) -> anyhow::Result<()> {
    match format {
        Format::Text => text(files, skipped),
        Format::Json => {
            output::print(format_args!("{:#}\n", json!({"files": files, "skipped": skipped})))
        }
        Format::Github => {
            let annotations = files.iter().flat_map(|it| &it.diagnostics).map(ci::annotation);
            let valid = files.iter().filter(|it| it.is_valid).count();
            let (total, skipped) = (counted(files.len(), "file"), ci::skipped(skipped));
            output::print(format_args!(
                "{}{valid} of {total} valid{skipped}\n",
                joined(annotations, "")
            ))
        }
    }
}

fn text(files: &[FileReport], skipped: &[String]) -> anyhow::Result<()> {
    for (position, file) in files.iter().enumerate() {
        if !file.diagnostics.is_empty() {
            let all = file.diagnostics.iter().map(|it| it.render(&RENDERER));
            let gap = if file.is_valid || position + 1 < files.len() { "\n" } else { "" };
            output::diagnose(format_args!("{}{gap}", joined(all, "\n\n")));
        }
        if file.is_valid {
            let others = [(file.reservations, "reservation"), (file.diagnostics.len(), "warning")];
            let counts =
                [(file.rules, "rule")].into_iter().chain(others.into_iter().filter(|it| it.0 > 0));
            let counts = joined(counts.map(|(count, noun)| counted(count, noun)), ", ");
            output::print(format_args!("{}: valid, {counts}\n", file.file))?;
        }
    }
    let mut skipped = skipped.iter();
    skipped.try_for_each(|it| output::print(format_args!("{DIM}{it}: skipped, no policy{DIM:#}\n")))
}
