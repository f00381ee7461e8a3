//! `podplacer export`.

use std::path::PathBuf;

use super::files;
use super::{Finding, flags, output};
use crate::engine::analysis::opt_in;
use crate::engine::cel::{self, Target};
use crate::engine::kubernetes::Selector;

pub const EXAMPLES: &str = "\
Examples:
  podplacer export policy.yaml | kubectl apply -f -
  podplacer export base.yaml teams.yaml > clusters/prod/placement.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Policies, in their order; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What the objects' names start with. An installation of this name takes them over
    #[arg(long, value_name = "NAME", value_parser = flags::name, default_value = "podplacer")]
    name: String,
    /// The namespace that podplacer will run in, which is left out like kube-system
    #[arg(long, value_name = "NAME", value_parser = flags::name, default_value = opt_in::DEFAULT_HOME)]
    policy_namespace: String,
    /// Holds only in the namespaces that have these labels
    #[arg(long, value_name = "SELECTOR", value_parser = flags::label_selector)]
    namespace_selector: Option<Selector>,
}

pub fn run(args: &Args) -> anyhow::Result<Finding> {
    let policy = files::policy(&args.files)?;
    let namespaces = opt_in::share(&args.policy_namespace, args.namespace_selector.as_ref()).into();
    let target = Target { name: format!("{}-reservations", args.name), namespaces };
    let objects: Vec<_> =
        cel::reservations(&policy, &target)?.into_iter().flatten().flatten().collect();
    output::print(serde_saphyr::to_string_multiple(&objects)?)?;
    Ok(Finding::None)
}
