//! `podplacer import`.

use std::path::PathBuf;

use super::cluster::spinner;
use super::flags::{self, TargetFlags};
use super::output::{self, RENDERER};
use super::{Exit, block_on, files};
use crate::engine::yaml::Diagnostics;
use crate::offline::import::{Chart, Imported, ImportedCluster, import, import_cluster};

pub const EXAMPLES: &str = "\
Examples:
  podplacer import cluster > policy.yaml
  podplacer import fleet values.yaml > policy.yaml
  podplacer import flux values.yaml values-prod.yaml
  podplacer import flux helmrelease.yaml
  helm get values knative-operator -n knative-operator -o yaml | podplacer import knative -";

const CLUSTER_EXAMPLES: &str = "\
Examples:
  podplacer import cluster > policy.yaml
  podplacer import cluster --context staging -n shop -n billing";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    live: Option<LiveSource>,
    /// The chart that the values are for
    #[arg(required = true, ignore_case = true)]
    chart: Option<Chart>,
    /// Helm values, bare or in a Flux release, layered as by `helm -f`; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum LiveSource {
    /// Makes a policy that describes the cluster as it runs today. It only reads
    #[command(after_help = CLUSTER_EXAMPLES)]
    Cluster(ClusterArgs),
}

#[derive(clap::Args)]
struct ClusterArgs {
    /// Makes rules only for this namespace; reservations still cover all. May be repeated
    #[arg(short, long, value_name = "NAME", value_parser = flags::name)]
    namespace: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    match (&args.live, args.chart) {
        (Some(LiveSource::Cluster(args)), _) => block_on(from_cluster(args)),
        (None, chart) => from_values(chart.expect("clap requires a chart"), &args.files),
    }
}

async fn from_cluster(args: &ClusterArgs) -> anyhow::Result<Exit> {
    let cluster = args.target.connect().await?;
    let progress = spinner();
    let show = |read| progress.set_message(format!("{read} Pods read"));
    let census = cluster.census(args.namespace.iter().map(Into::into).collect(), show).await?;
    progress.set_message("trying the policy on every workload");
    let ImportedCluster { policy, warnings } = import_cluster(census)?;
    drop(progress);

    warnings.iter().for_each(output::warn);
    output::print(policy)?;
    Ok(Exit::Clean)
}

fn from_values(chart: Chart, files: &[PathBuf]) -> anyhow::Result<Exit> {
    let Imported { policy, is_empty, warnings } = import(chart, &files::sources(files)?)?;

    if !warnings.is_empty() {
        output::diagnose(Diagnostics(warnings).render(&RENDERER) + "\n");
    }
    if is_empty {
        output::warn("these values have nothing to carry over, so the policy has no rules");
    }
    output::print(policy)?;
    Ok(Exit::Clean)
}
