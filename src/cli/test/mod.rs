//! `podplacer test`: a user's own expectations of a policy, checked with no cluster.

mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Exit;
use super::ci::PipelineFormat;
use crate::engine::yaml::{self, Diagnostic, Source};
use crate::offline::directory::{self, FileKind, FoundFiles};
use crate::offline::input::InputError;
use crate::offline::suite::Suite;
use report::TestReport;

pub const EXAMPLES: &str = "\
Examples:
  podplacer test policy.test.yaml
  podplacer test -o github policies/

A test file:
  version: 1
  policy: policy.yaml
  manifests: [workloads.yaml]
  tests:
    - name: the web server stays on Linux
      workload: Deployment/web
      expect: {nodeSelector: {kubernetes.io/os: linux}}";

#[derive(clap::Args)]
pub struct Args {
    /// Test files, or directories that hold them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The results as text, as JSON, or as annotations for GitHub Actions
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: PipelineFormat,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let FoundFiles { files, others } = directory::find(&args.files, FileKind::Tests)?;
    let (mut report, mut exit) =
        (TestReport { skipped: others, ..TestReport::default() }, Exit::Clean);
    for (path, source) in files {
        let Err(error) = run_file(&path, &source, &mut report) else { continue };
        let (errors, of_file) = match error {
            InputError::InvalidPolicy(errors) => (errors.0, Exit::Findings),
            InputError::Malformed(error) => (vec![error], Exit::CouldNotRun),
            other => {
                let message = format!("{:#}", anyhow::Error::from(other));
                (vec![Diagnostic::error(&source, None, message)], Exit::CouldNotRun)
            }
        };
        report.diagnostics.extend(errors);
        report.files_not_run += 1;
        exit = exit.max(of_file);
    }
    if report.failed() > 0 {
        exit = exit.max(Exit::Findings);
    }
    report.print(args.output)?;
    Ok(exit)
}

/// Runs the tests in one file and adds their results to `report`. The results are added only if all
/// of the file's tests can run.
fn run_file(path: &Path, source: &Arc<Source>, report: &mut TestReport) -> Result<(), InputError> {
    report.diagnostics.extend(yaml::replaced_bytes(source));
    let mut results = Vec::new();
    for mut suite in Suite::read(path, source)? {
        report.diagnostics.append(&mut suite.warnings);
        results.push((Arc::clone(source), suite.run()?));
    }
    report.suites.extend(results);
    Ok(())
}
