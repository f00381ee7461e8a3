//! What `test` found, for people and for pipelines.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde_json::json;
use similar::{Algorithm, ChangeTag};

use crate::cli::ci::{self, PipelineFormat};
use crate::cli::output::{self, BOLD, DIM, GREEN, RED, RENDERER};
use crate::engine::text::{counted, joined, printable, quoted};
use crate::engine::yaml::{Diagnostic, Source};
use crate::offline::suite::TestResult;

#[derive(Default)]
pub struct TestReport {
    pub suites: Vec<(Arc<Source>, Vec<TestResult>)>,
    /// The errors that kept files from running, and warnings about files.
    pub diagnostics: Vec<Diagnostic>,
    pub files_not_run: usize,
    /// The files in the directories that hold neither tests nor a policy.
    pub skipped: Vec<String>,
}

impl TestReport {
    pub fn print(&self, format: PipelineFormat) -> anyhow::Result<()> {
        match format {
            PipelineFormat::Text => self.text(),
            PipelineFormat::Json => self.json(),
            PipelineFormat::Github => self.github(),
        }
    }

    pub fn failed(&self) -> usize {
        self.results().filter(|(_, result)| !result.has_passed()).count()
    }

    fn passed(&self) -> usize {
        self.results().count() - self.failed()
    }

    fn results(&self) -> impl Iterator<Item = (&Arc<Source>, &TestResult)> {
        self.suites
            .iter()
            .flat_map(|(source, results)| results.iter().map(move |result| (source, result)))
    }

    fn summary(&self) -> String {
        let counts = format!("{} passed, {} failed", self.passed(), self.failed());
        match self.files_not_run {
            0 => counts,
            files => format!("{counts}, {} not run", counted(files, "file")),
        }
    }

    fn text(&self) -> anyhow::Result<()> {
        if !self.diagnostics.is_empty() {
            let gap = if self.suites.is_empty() { "" } else { "\n" };
            let all = self.diagnostics.iter().map(|diagnostic| diagnostic.render(&RENDERER));
            output::diagnose(format_args!("{}{gap}", joined(all, "\n\n")));
        }
        if self.suites.is_empty() {
            return Ok(());
        }
        let mut page = String::new();
        for (source, results) in &self.suites {
            writeln!(page, "{BOLD}{}{BOLD:#}", source.name())?;
            for result in results {
                let name = printable(&result.name);
                for warning in &result.warnings {
                    output::warn(format_args!("{name}: {}", printable(warning)));
                }
                if result.has_passed() {
                    writeln!(page, "  {GREEN}✓{GREEN:#} {name}")?;
                } else {
                    writeln!(page, "  {RED}✗ {name}{RED:#}")?;
                    write_diff(&mut page, result)?;
                }
            }
        }
        let style = if self.failed() + self.files_not_run == 0 { GREEN } else { RED };
        output::print(format_args!("{page}\n{style}{}{style:#}\n", self.summary()))
    }

    fn json(&self) -> anyhow::Result<()> {
        let tests = self.results().map(|(source, result)| {
            let place = source.place(Some(result.span));
            let mut test =
                json!({"file": place.file, "line": place.line, "passed": result.has_passed()});
            json_patch::merge(&mut test, &json!(result));
            test
        });
        let report = json!({
            "passed": self.passed(),
            "failed": self.failed(),
            "tests": tests.collect::<Vec<_>>(),
            "diagnostics": self.diagnostics,
            "skipped": self.skipped,
        });
        output::print(format_args!("{report:#}\n"))
    }

    fn github(&self) -> anyhow::Result<()> {
        let mut all = self.diagnostics.clone();
        for (source, result) in self.results() {
            all.extend(
                result
                    .warnings
                    .iter()
                    .map(|warning| Diagnostic::warning(source, result.span, warning)),
            );
            if !result.has_passed() {
                let changes = diff(result).map(|(tag, line)| format!("{tag} {line}"));
                let notes = result.notes.iter().map(|note| format!("note: {}", printable(note)));
                let lines: Vec<_> = changes.chain(notes).collect();
                let message = format!("{} failed: - expected, + actual", quoted(&result.name));
                all.push(
                    Diagnostic::error(source, result.span, message).with_help(lines.join("\n")),
                );
            }
        }
        output::print(format_args!(
            "{}{}{}\n",
            joined(all.iter().map(ci::annotation), ""),
            self.summary(),
            ci::skipped(&self.skipped)
        ))
    }
}

fn diff(
    TestResult { expected, actual, .. }: &TestResult,
) -> impl Iterator<Item = (ChangeTag, String)> {
    let steps = similar::capture_diff_slices(Algorithm::Myers, expected, actual);
    let changes = steps.into_iter().flat_map(move |step| step.iter_changes(expected, actual));
    changes.map(|change| (change.tag(), printable(change.value())))
}

fn write_diff(page: &mut String, result: &TestResult) -> fmt::Result {
    writeln!(page, "      {RED}- expected{RED:#}  {GREEN}+ actual{GREEN:#}")?;
    for (tag, line) in diff(result) {
        let style = match tag {
            ChangeTag::Delete => RED,
            ChangeTag::Insert => GREEN,
            ChangeTag::Equal => DIM,
        };
        writeln!(page, "      {style}{tag} {line}{style:#}")?;
    }
    let mut notes = result.notes.iter();
    notes.try_for_each(|note| writeln!(page, "      {DIM}note: {}{DIM:#}", printable(note)))
}
