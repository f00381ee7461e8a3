//! `podplacer explain`. `judge` has the server's code decide, `report` and the modules of its
//! parts put the decision's own trace into words, and `text` lays them out.

mod judge;
mod nodes;
mod report;
mod rules;
mod text;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use serde_json::json;

use super::flags::{self, ClusterFlags, TargetFlags};
use super::{Finding, input, output};
use crate::cluster::Lookups;
use crate::engine::kubernetes::Kind;
use crate::engine::text::joined;
use crate::engine::yaml::Source;
use crate::offline::manifests::Manifests;
use judge::{Judge, Live};
use report::Report;

pub const EXAMPLES: &str = "\
Examples:
  podplacer explain --policy policy.yaml -f job.yaml
  helm template ./chart | podplacer explain --policy policy.yaml -f - -n apps -o yaml
  podplacer explain pod/web-run1-pod -n builds
  podplacer explain job/report -n apps --policy proposed.yaml";

const USAGE: &str = "podplacer explain [OPTIONS] --policy <FILE> -f <FILE>...
       podplacer explain [OPTIONS] <pod/NAME|job/NAME>";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct Args {
    /// A Pod or Job in the cluster
    #[arg(value_name = "pod/NAME|job/NAME", value_parser = object)]
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    object: Option<(Kind, String)>,
    /// Manifests to explain, with no cluster; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., requires = "policy")]
    #[arg(conflicts_with_all = [TargetFlags::ALL, ClusterFlags::POLICY].concat())]
    files: Vec<PathBuf>,
    /// The policy, in place of the cluster's; repeat it for several
    #[arg(long, value_name = "FILE", conflicts_with_all = ClusterFlags::POLICY)]
    policy: Vec<PathBuf>,
    /// The namespace of the Pod or Job, or of manifests that name none
    #[arg(short, long, value_name = "NAME", value_parser = flags::name)]
    namespace: Option<String>,
    /// The explanation as text or JSON, or the placed objects as YAML
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

fn object(text: &str) -> Result<(Kind, String), &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let kind = match kind.to_lowercase().as_str() {
        "pod" | "pods" | "po" => Kind::Pod,
        "job" | "jobs" | "job.batch" | "jobs.batch" => Kind::Job,
        _ => return Err("write pod/NAME or job/NAME, or give manifests with -f"),
    };
    Ok((kind, flags::name(name)?))
}

pub async fn run(args: &Args) -> anyhow::Result<Finding> {
    let judge = match &args.object {
        Some((kind, name)) => from_cluster(args, *kind, name).await?,
        None => from_files(args)?,
    };

    let (mut reports, mut objects) = (Vec::new(), Vec::new());
    for manifest in judge.manifests.all() {
        let (report, object) = judge.explain(manifest).await?;
        reports.extend(report);
        objects.push(object);
    }
    if reports.is_empty() {
        output::warn(
            "none of these objects is a Pod or has a pod template; explain a Pod that they create",
        );
    }
    match args.output {
        Format::Text => output::print(joined(&reports, "\n"))?,
        Format::Json => output::print(format_args!("{:#}\n", json!({"workloads": reports})))?,
        Format::Yaml => {
            reports.iter().for_each(text::diagnose);
            output::print(serde_saphyr::to_string_multiple(&objects)?)?;
        }
    }
    Ok(if reports.iter().any(Report::is_refused) { Finding::Some } else { Finding::None })
}

fn from_files(args: &Args) -> anyhow::Result<Judge> {
    let sources = input::sources(&args.files)?;
    let policy = input::policy(&args.policy)?;
    let mut manifests = Manifests::new(args.namespace.as_deref().unwrap_or("default"));
    for source in &sources {
        manifests.read(source)?;
    }
    // Most likely, the command before us in a pipe failed.
    ensure!(!manifests.all().is_empty(), "the manifests are empty");
    let nodes = Some(manifests.nodes()?).filter(|nodes| !nodes.is_empty());
    Ok(Judge { policy, manifests, nodes, live: None })
}

async fn from_cluster(args: &Args, kind: Kind, name: &str) -> anyhow::Result<Judge> {
    let given = (!args.policy.is_empty()).then(|| input::policy(&args.policy)).transpose()?;
    let cluster = args.cluster.connect().await?;
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let mut manifests = Manifests::new(namespace);
    let object = cluster.workload(kind, namespace, name).await?;
    manifests.add(&Source::new("the cluster", b""), None, object)?;
    let policy = match given {
        Some(policy) => policy,
        None => args.cluster.policy(&cluster).await?,
    };
    // Someone who may read only their own namespace still gets the rest of the answer.
    let nodes = cluster.nodes().await.inspect_err(|error| output::warn(error)).ok();
    let namespace = cluster.namespace(namespace).await.inspect_err(|error| output::warn(error));
    let lookups = Lookups::new(&cluster, &Arc::default());
    let home = args.cluster.policy_namespace().to_owned();
    let live = Live { lookups, home, namespace: namespace.ok().map(Arc::new) };
    Ok(Judge { policy, manifests, nodes, live: Some(live) })
}
