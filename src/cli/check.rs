//! `podplacer check`.

use std::path::PathBuf;

use super::output::{self, RENDERER};
use super::{Finding, input};
use crate::policy;

pub const EXAMPLES: &str = "\
Examples:
  podplacer check policy.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Policies, or ConfigMaps that hold them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Finding> {
    let mut finding = Finding::None;
    for path in &args.files {
        let source = input::source(path)?;
        match policy::load(source.name(), &source) {
            Ok(loaded) => {
                for warning in loaded.iter().flat_map(|loaded| &loaded.warnings) {
                    output::diagnose(warning.render(&RENDERER));
                }
                let rules: usize = loaded.iter().map(|loaded| loaded.document.rules.len()).sum();
                output::print(format_args!("{}: valid, {rules} rules\n", source.name()))?;
            }
            Err(errors) => {
                output::diagnose(errors.render(&RENDERER));
                finding = Finding::Some;
            }
        }
    }
    Ok(finding)
}
