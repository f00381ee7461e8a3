//! `podplacer check`. The valid files are judged together, layered in the order given.

mod platform;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;

use super::ci::PipelineFormat;
use super::cluster::ClusterFlags;
use super::{Exit, output};
use crate::cluster::{Cluster, Installation, Lookups, patient_deadline};
use crate::engine::analysis::lint::{self, Inventory, Part};
use crate::engine::analysis::opt_in;
use crate::engine::cel;
use crate::engine::kubernetes::{Facts, NamespaceFacts};
use crate::engine::policy::Loaded;
use crate::engine::policy::variable::Variable;
use crate::engine::text::Text;
use crate::engine::yaml::Diagnostics;
use crate::offline::directory::{self, FileKind, FoundFiles};
use crate::offline::input;
use report::FileReport;

pub const EXAMPLES: &str = "\
Examples:
  podplacer check policy.yaml
  podplacer check --strict base.yaml builds.yaml
  podplacer check --strict -o github policies/
  podplacer check --cluster --context staging policy.yaml
  kubectl -n podplacer-system get configmap -l podplacer.io/policy=true -o yaml | podplacer check -";

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target").args(ClusterFlags::ALL).multiple(true).requires("cluster")))]
pub struct Args {
    /// Policies, ConfigMaps that hold them, or directories, layered in this order; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Exits with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// The findings as text, as JSON, or as annotations for GitHub Actions
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: PipelineFormat,
    /// Also judges the rules against the cluster's nodes, and the reservations against its workloads
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    #[command(flatten)]
    target: ClusterFlags,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let FoundFiles { files, others } = directory::find(&args.files, FileKind::Policy)?;
    let mut loaded: Vec<_> = files.iter().map(|(_, source)| input::documents(source)).collect();
    refuse_what_does_not_fit(&mut loaded);
    let mut installed = None;
    if args.cluster {
        let cluster = args.target.connect().await?;
        let installation = args.target.installation(&cluster).await?;
        platform::try_reservations(&cluster, &installation, &mut loaded).await;
        installed = Some((cluster, installation));
    }
    let valid = loaded.iter().flatten().flatten();
    let parts: Vec<_> = valid.clone().map(Part::Judged).collect();
    let inventory = match &installed {
        Some((cluster, installation)) => Some(inventory(cluster, installation, valid).await?),
        None => None,
    };
    let is_past_limits = lint::is_past_limits(&parts);
    let mut by_document = lint::warnings(&parts, inventory.as_ref()).into_iter();

    let reports = files.iter().zip(loaded).map(|((_, source), loaded)| {
        let file = source.name().to_owned();
        match loaded {
            Ok(documents) => FileReport {
                file,
                is_valid: true,
                rules: documents.iter().map(|loaded| loaded.document.rules.len()).sum(),
                reservations: documents
                    .iter()
                    .map(|loaded| loaded.document.reservations.len())
                    .sum(),
                diagnostics: by_document.by_ref().take(documents.len()).flatten().collect(),
            },
            Err(errors) => FileReport { file, diagnostics: errors.0, ..FileReport::default() },
        }
    });
    let reports: Vec<_> = reports.collect();
    report::print(args.output, &reports, &others)?;
    if is_past_limits {
        report::note_limits();
    }
    let fails =
        |report: &FileReport| !report.is_valid || (args.strict && !report.diagnostics.is_empty());
    Ok(if reports.iter().any(fails) { Exit::Findings } else { Exit::Clean })
}

/// If the reservations of all `files` together are too many for the API server, marks the last file
/// that has any as invalid.
fn refuse_what_does_not_fit(files: &mut [Result<Vec<Loaded>, Diagnostics>]) {
    let Err(error) = cel::fit_together(files.iter().flatten().flatten(), &[]) else {
        return;
    };
    let reserves = |loaded: &Loaded| !loaded.document.reservations.is_empty();
    if let Some(last) = files.iter_mut().rfind(|file| file.iter().flatten().any(reserves)) {
        *last = Err(error.into());
    }
}

async fn inventory(
    cluster: &Cluster,
    installation: &Installation,
    documents: impl Iterator<Item = &Loaded>,
) -> anyhow::Result<Inventory> {
    let rules: Vec<_> = documents.flat_map(|loaded| &loaded.document.rules).collect();
    let deployments = rules.iter().filter_map(|rule| rule.inherit_deployment.as_deref());
    let classes = rules.iter().flat_map(|rule| lint::classes_of(rule));
    let nodes = cluster.nodes_and_pools(output::warn).await?;
    let mut facts = Facts::new(cluster.default_tolerations_in(installation).await?);
    let lookups = Lookups::new(cluster, &Arc::default());
    for name in deployments.collect::<BTreeSet<_>>() {
        facts.deployments.insert(name.clone(), lookups.deployment(name, patient_deadline()).await?);
    }
    for class in classes.collect::<BTreeSet<_>>() {
        let found = lookups.class(&class, patient_deadline()).await?;
        facts.classes.get_or_insert_default().insert(class, found);
    }
    let mut namespaces = BTreeMap::new();
    if rules.iter().flat_map(|rule| &rule.variables).any(Variable::is_of_namespace) {
        namespaces = opted_in_namespaces(cluster, installation).await?;
    }
    Ok(Inventory { nodes, namespaces, facts })
}

/// Lists the namespaces that have opted in. Without the right to list namespaces, this warns and
/// returns none.
async fn opted_in_namespaces(
    cluster: &Cluster,
    installation: &Installation,
) -> anyhow::Result<BTreeMap<Text, NamespaceFacts>> {
    let selector = opt_in::opted_in(&installation.share()).to_string();
    let mut namespaces = BTreeMap::new();
    let listed = cluster.each_namespace(&selector, |mut metadata| {
        namespaces.insert(metadata.name.take().unwrap_or_default().into(), metadata.into());
    });
    match listed.await {
        Err(error) if error.is_forbidden() => {
            output::warn(format_args!(
                "rules with a variable of the namespace are not checked: {error}"
            ));
        }
        listed => listed?,
    }
    Ok(namespaces)
}
