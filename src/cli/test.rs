//! `podplacer test`: a user's own expectations of a policy, checked with no cluster.

use std::fmt::Write;
use std::path::PathBuf;

use similar::{Algorithm, ChangeTag};

use super::Finding;
use super::output::{self, BOLD, DIM, GREEN, RED};
use crate::engine::text::printable;
use crate::offline::suite::{Suite, Trial};

pub const EXAMPLES: &str = "\
Examples:
  podplacer test policy.test.yaml
  podplacer test policies/*.test.yaml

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
    /// Test files; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Finding> {
    let (mut page, mut passed, mut failed) = (String::new(), 0, 0);
    for path in &args.files {
        for suite in Suite::read(path)? {
            writeln!(page, "{BOLD}{}{BOLD:#}", suite.name())?;
            for trial in suite.run()? {
                let name = printable(&trial.name);
                for warning in &trial.warnings {
                    output::warn(format_args!("{name}: {}", printable(warning)));
                }
                if trial.expected == trial.actual {
                    writeln!(page, "  {GREEN}✓{GREEN:#} {name}")?;
                    passed += 1;
                } else {
                    writeln!(page, "  {RED}✗ {name}{RED:#}")?;
                    write_diff(&mut page, &trial)?;
                    failed += 1;
                }
            }
        }
    }
    let (style, finding) = if failed == 0 { (GREEN, Finding::None) } else { (RED, Finding::Some) };
    output::print(format_args!("{page}\n{style}{passed} passed, {failed} failed{style:#}\n"))?;
    Ok(finding)
}

fn write_diff(page: &mut String, trial: &Trial) -> std::fmt::Result {
    writeln!(page, "      {RED}- expected{RED:#}  {GREEN}+ actual{GREEN:#}")?;
    let (expected, actual) = (&trial.expected, &trial.actual);
    let steps = similar::capture_diff_slices(Algorithm::Myers, expected, actual);
    for change in steps.iter().flat_map(|step| step.iter_changes(expected, actual)) {
        let style = match change.tag() {
            ChangeTag::Delete => RED,
            ChangeTag::Insert => GREEN,
            ChangeTag::Equal => DIM,
        };
        writeln!(page, "      {style}{} {}{style:#}", change.tag(), printable(change.value()))?;
    }
    let mut notes = trial.notes.iter();
    notes.try_for_each(|note| writeln!(page, "      {DIM}note: {}{DIM:#}", printable(note)))
}
