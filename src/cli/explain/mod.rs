//! `podplacer explain`.

mod text;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use serde_json::{Value, json};

use super::flags::{self, ClusterFlags, TargetFlags};
use super::{Finding, output};
use crate::cluster::{Lookups, patient_deadline};
use crate::engine::analysis::explain::{Explanation, Surroundings};
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{DefaultTolerations, Facts, Kind, NamespaceFacts, Node};
use crate::engine::placement::Options;
use crate::engine::policy::Policy;
use crate::engine::text::joined;
use crate::engine::yaml::Source;
use crate::offline::input;
use crate::offline::manifests::{Creates, FuturePod, Manifests};
use text::Page;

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

/// What the flags point at, once it has been read.
struct Inputs {
    policy: Policy,
    manifests: Manifests,
    /// `None` if they are not known.
    nodes: Option<Vec<Node>>,
    live: Option<Live>,
}

struct Live {
    lookups: Lookups,
    /// The namespace that podplacer runs in.
    home: String,
    /// The workload's, if it may be read.
    namespace: Option<Arc<NamespaceFacts>>,
}

pub async fn run(args: &Args) -> anyhow::Result<Finding> {
    let inputs = match &args.object {
        Some((kind, name)) => from_cluster(args, *kind, name).await?,
        None => from_files(args)?,
    };

    let (mut reports, mut objects) = (Vec::new(), Vec::new());
    for manifest in inputs.manifests.all() {
        let mut object = manifest.object.clone();
        match inputs.manifests.creates_apart(manifest)? {
            Creates::Nothing => {}
            Creates::Invalid(reason) => reports.push(manifest.explain_invalid(reason)),
            Creates::Pod(pod) => {
                let report;
                (report, object) =
                    inputs.explain(&pod, args.cluster.default_tolerations.into()).await?;
                reports.push(report);
            }
        }
        objects.push(object);
    }
    if reports.is_empty() {
        output::warn(
            "none of these objects is a Pod or has a pod template; explain a Pod that they create",
        );
    }
    match args.output {
        Format::Text => output::print(joined(reports.iter().map(Page), "\n"))?,
        Format::Json => output::print(format_args!("{:#}\n", json!({"workloads": reports})))?,
        Format::Yaml => {
            reports.iter().map(Page).for_each(text::diagnose);
            output::print(serde_saphyr::to_string_multiple(&objects)?)?;
        }
    }
    Ok(if reports.iter().any(|it| it.outcome.is_refusal()) { Finding::Some } else { Finding::None })
}

impl Inputs {
    /// Has the server's own code decide, with facts from the cluster or the files.
    async fn explain(
        &self,
        pod: &FuturePod<'_>,
        default_tolerations: DefaultTolerations,
    ) -> anyhow::Result<(Explanation, Value)> {
        let (policy, workload) = (&self.policy, pod.workload()?);
        let namespace = match &self.live {
            Some(live) => live.namespace.clone(),
            None => self.manifests.namespace(&workload.namespace)?.map(Arc::new),
        };
        let home = self.live.as_ref().map(|live| live.home.as_str());
        let opt_in = OptIn::of(&workload.namespace, namespace.as_deref(), home);
        let facts = &mut Facts { namespace, default_tolerations, ..pod.facts() };
        let options = Options {
            trace: true,
            audit: true,
            reservations: opt_in.judged(&workload.namespace, home),
            ..pod.options()
        };
        let mut assumptions = pod.assumptions(policy);
        let decision = match &self.live {
            Some(live) => {
                live.lookups.decide(policy, &workload, facts, options, patient_deadline()).await?
            }
            None => self.manifests.decide(policy, &workload, facts, options, &mut assumptions)?,
        };
        let around = Surroundings { opt_in, nodes: self.nodes.as_deref(), assumptions };
        Ok(pod.explain(&workload, &decision, facts, around)?)
    }
}

fn from_files(args: &Args) -> anyhow::Result<Inputs> {
    let sources = input::sources(&args.files)?;
    let policy = input::policy(&args.policy)?;
    let mut manifests = Manifests::new(args.namespace.as_deref().unwrap_or("default"));
    for source in &sources {
        manifests.read(source)?;
    }
    // Most likely, the command before us in a pipe failed.
    ensure!(!manifests.all().is_empty(), "the manifests are empty");
    let nodes = Some(manifests.nodes()?).filter(|nodes| !nodes.is_empty());
    Ok(Inputs { policy, manifests, nodes, live: None })
}

async fn from_cluster(args: &Args, kind: Kind, name: &str) -> anyhow::Result<Inputs> {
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
    Ok(Inputs { policy, manifests, nodes, live: Some(live) })
}
