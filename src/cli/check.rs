//! `podplacer check`. Each file is judged alone: two files may well be for two clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;

use super::Finding;
use super::flags::TargetFlags;
use super::output::{self, RENDERER};
use crate::cluster::{Lookups, patient_deadline};
use crate::engine::analysis::lint::{self, Inventory};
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
    /// Policies, or ConfigMaps that hold them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Exits with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Also warns of rules that no current node satisfies, and of missing Deployments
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
    let inventory = if args.cluster { Some(inventory(&args.target, valid).await?) } else { None };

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
        let warnings: Vec<_> =
            documents.iter().flat_map(|it| lint::warnings(it, inventory.as_ref())).collect();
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
    let rules = documents.flat_map(|loaded| &loaded.document.rules);
    let named: BTreeSet<_> = rules.filter_map(|rule| rule.inherit_deployment.as_deref()).collect();
    let cluster = target.connect().await?;
    let mut inventory = Inventory { nodes: cluster.nodes().await?, deployments: BTreeMap::new() };
    let lookups = Lookups::new(&cluster, &Arc::default());
    for name in named {
        if let Some(found) = lookups.deployment(name, patient_deadline()).await? {
            inventory.deployments.insert(name.clone(), found);
        }
    }
    Ok(inventory)
}
