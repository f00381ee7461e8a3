//! `podplacer check`. The valid files are judged together, layered in the order given.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;

use super::Finding;
use super::flags::TargetFlags;
use super::output::{self, RENDERER};
use crate::cluster::{Lookups, patient_deadline};
use crate::engine::analysis::lint::{self, Inventory, Part};
use crate::engine::kubernetes::Facts;
use crate::engine::policy::{self, Loaded};
use crate::engine::text::counted;
use crate::engine::yaml::Diagnostics;
use crate::offline::input;

pub const EXAMPLES: &str = "\
Examples:
  podplacer check policy.yaml
  podplacer check --strict base.yaml builds.yaml
  podplacer check --cluster --context staging policy.yaml
  kubectl -n podplacer-system get configmap -l podplacer.io/policy=true -o yaml | podplacer check -";

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target").args(TargetFlags::ALL).multiple(true).requires("cluster")))]
pub struct Args {
    /// Policies, or ConfigMaps that hold them, layered in this order; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Exits with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Also warns of rules that no current node satisfies, and of missing Deployments and classes
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    #[command(flatten)]
    target: TargetFlags,
}

pub async fn run(args: Args) -> anyhow::Result<Finding> {
    let mut files = Vec::new();
    for source in input::sources(&args.files)? {
        files.push((policy::load(source.name(), &source), source));
    }
    let valid = files.iter().flat_map(|(loaded, _)| loaded).flatten();
    let parts: Vec<_> = valid.clone().map(Part::Judged).collect();
    let inventory = if args.cluster { Some(inventory(&args.target, valid).await?) } else { None };
    let mut by_document = lint::warnings(&parts, inventory.as_ref()).into_iter();

    let mut finding = Finding::None;
    let mut files = files.into_iter().peekable();
    while let Some((loaded, source)) = files.next() {
        let documents = match loaded {
            Ok(documents) => documents,
            Err(errors) => {
                let gap = if files.peek().is_some() { "\n" } else { "" };
                output::diagnose(errors.render(&RENDERER) + gap);
                finding = Finding::Some;
                continue;
            }
        };
        let rules = documents.iter().map(|loaded| loaded.document.rules.len()).sum();
        let mut summary = format!("{}: valid, {}", source.name(), counted(rules, "rule"));
        let warnings: Vec<_> = by_document.by_ref().take(documents.len()).flatten().collect();
        if !warnings.is_empty() {
            summary = format!("{summary}, {}", counted(warnings.len(), "warning"));
            output::diagnose(Diagnostics(warnings).render(&RENDERER) + "\n");
            if args.strict {
                finding = Finding::Some;
            }
        }
        output::print(summary + "\n")?;
    }
    Ok(finding)
}

async fn inventory(
    target: &TargetFlags,
    documents: impl Iterator<Item = &Loaded>,
) -> anyhow::Result<Inventory> {
    let rules: Vec<_> = documents.flat_map(|loaded| &loaded.document.rules).collect();
    let deployments = rules.iter().filter_map(|rule| rule.inherit_deployment.as_deref());
    let classes = rules.iter().flat_map(|rule| lint::classes_of(rule));
    let cluster = target.connect().await?;
    let (nodes, mut facts) = (cluster.nodes().await?, Facts::default());
    let lookups = Lookups::new(&cluster, &Arc::default());
    for name in deployments.collect::<BTreeSet<_>>() {
        facts.deployments.insert(name.clone(), lookups.deployment(name, patient_deadline()).await?);
    }
    for class in classes.collect::<BTreeSet<_>>() {
        let found = lookups.class(&class, patient_deadline()).await?;
        facts.classes.get_or_insert_default().insert(class, found);
    }
    Ok(Inventory { nodes, facts })
}
