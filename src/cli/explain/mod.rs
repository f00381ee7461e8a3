//! `podplacer explain`.

mod inputs;
mod report;
mod text;

use std::path::PathBuf;

use anyhow::{bail, ensure};

use super::cluster::ClusterFlags;
use super::flags::{self, TolerationFlags};
use super::{Exit, output};
use crate::engine::kubernetes::ObjectKind;
use crate::engine::text::printable;
use crate::engine::yaml::kubectl;
use crate::offline::manifests::Creates;
use inputs::Inputs;
use report::Printer;

pub const EXAMPLES: &str = "\
Examples:
  podplacer explain --policy policy.yaml -f job.yaml
  helm template ./chart | podplacer explain --policy policy.yaml -f - -n apps -o yaml
  podplacer explain -f job.yaml --cluster --fail-on unschedulable
  podplacer explain pod/web-run1-pod -n builds
  podplacer explain deploy/web -n apps --policy proposed.yaml";

const USAGE: &str = "podplacer explain [OPTIONS] --policy <FILE> -f <FILE>...
       podplacer explain [OPTIONS] --cluster -f <FILE>...
       podplacer explain [OPTIONS] <KIND/NAME>";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct Args {
    /// A workload in the cluster, as kubectl names it: pod/NAME, deploy/NAME, cj/NAME and so on
    #[arg(value_name = "KIND/NAME", value_parser = object)]
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    object: Option<(ObjectKind, String)>,
    /// Manifests to explain; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The policy, in place of the cluster's; repeat it for several
    #[arg(long, value_name = "FILE", conflicts_with_all = ClusterFlags::POLICY)]
    policy: Vec<PathBuf>,
    /// The namespace of the workload, or of manifests that name none
    #[arg(short, long, value_name = "NAME", value_parser = flags::name)]
    namespace: Option<String>,
    /// The explanation as text or JSON, or the placed objects as YAML
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: ExplainFormat,
    /// Exits with 1 also if no node fits a workload
    #[arg(long, value_name = "FINDING", ignore_case = true)]
    fail_on: Option<FailOn>,
    /// Takes the policy, and what the manifests lack, from the cluster
    #[arg(long = "cluster", conflicts_with = "object", help_heading = "Cluster")]
    from_cluster: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    default_tolerations: TolerationFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ExplainFormat {
    Text,
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Unschedulable,
}

fn object(text: &str) -> Result<(ObjectKind, String), &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let kind = ObjectKind::from_kubectl(kind).ok_or(
        "write pod/NAME, or job, cronjob, deploy, sts, ds or rs for `pod`. For another kind, pipe \
         `kubectl get -o yaml` into `explain --cluster -f -`",
    )?;
    Ok((kind, flags::name(name)?))
}

impl Args {
    fn is_live(&self) -> bool {
        self.object.is_some() || self.from_cluster
    }

    fn check(&self) -> anyhow::Result<()> {
        if self.is_live() {
            return Ok(());
        }
        if let Some(flag) = self.cluster.first_given() {
            bail!("{flag} cannot be used with -f, unless --cluster is given too");
        }
        ensure!(!self.policy.is_empty(), "-f needs --policy FILE, or --cluster for the cluster's");
        Ok(())
    }
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    args.check()?;
    let inputs = Box::pin(Inputs::read(args)).await?;
    let needs_a_node = args.fail_on == Some(FailOn::Unschedulable);
    if let Some(withheld) = &inputs.policy_withheld {
        ensure!(!needs_a_node, "--fail-on unschedulable needs --policy here: {withheld}");
        ensure!(args.output != ExplainFormat::Yaml, "-o yaml needs --policy here: {withheld}");
    }
    ensure!(
        !needs_a_node || inputs.nodes.is_some(),
        "--fail-on unschedulable needs Nodes or NodePools: give them with -f, or use --cluster with the right \
         to list them"
    );

    let (mut report, mut objects) = (Printer::new(args.output), Vec::new());
    for manifest in inputs.manifests.all() {
        let mut object = manifest.object.clone();
        match inputs.manifests.creates_apart(manifest)? {
            Creates::Invalid(reason) => report.add(&manifest.explain_invalid(reason))?,
            Creates::Pods { pods, passed_over } => {
                passed_over.iter().map(printable).for_each(output::warn);
                for pod in &pods {
                    report.add(&inputs.explain(pod, &mut object).await?)?;
                }
            }
        }
        objects.extend((args.output == ExplainFormat::Yaml).then_some(object));
    }
    if report.workloads == 0 {
        output::warn(
            "none of these objects is a Pod or has a pod template; explain a Pod that they create",
        );
    }
    report.finish()?;
    if args.output == ExplainFormat::Yaml {
        output::print(kubectl::write(&objects)?)?;
    }
    let stranded = if needs_a_node { &report.stranded[..] } else { &[] };
    stranded.iter().for_each(output::error);
    Ok(if stranded.is_empty() && !report.has_refusal { Exit::Clean } else { Exit::Findings })
}
