//! `podplacer import`.

use std::path::PathBuf;

use super::output::{self, RENDERER};
use super::{Exit, files};
use crate::engine::yaml::Diagnostics;
use crate::offline::import::{Chart, Imported, import};

pub const EXAMPLES: &str = "\
Examples:
  podplacer import fleet values.yaml > policy.yaml
  podplacer import flux values.yaml values-prod.yaml
  podplacer import flux helmrelease.yaml
  helm get values knative-operator -n knative-operator -o yaml | podplacer import knative -";

#[derive(clap::Args)]
pub struct Args {
    /// The chart that the values are for
    #[arg(ignore_case = true)]
    chart: Chart,
    /// Helm values, bare or in a Flux release, layered as by `helm -f`; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let Imported { policy, is_empty, warnings } =
        import(args.chart, &files::sources(&args.files)?)?;

    if !warnings.is_empty() {
        output::diagnose(Diagnostics(warnings).render(&RENDERER) + "\n");
    }
    if is_empty {
        output::warn("these values have nothing to carry over, so the policy has no rules");
    }
    output::print(policy)?;
    Ok(Exit::Clean)
}
