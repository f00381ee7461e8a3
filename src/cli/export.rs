//! `podplacer export`.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Context;

use super::flags::{self, TolerationFlags};
use super::{Exit, files, output};
use crate::engine::analysis::opt_in;
use crate::engine::cel::{self, AdmissionTarget, ClusterSnapshot, Fallback, RemovableTaints};
use crate::engine::kubernetes::Selector;
use crate::engine::policy::Policy;
use crate::engine::yaml::kubectl;

pub const EXAMPLES: &str = "\
Examples:
  podplacer export policy.yaml | kubectl apply -f -
  podplacer export --api-version v1beta1 policy.yaml    # Kubernetes 1.34 or 1.35
  podplacer export base.yaml teams.yaml > clusters/prod/placement.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Policies, in their order; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The version of the MutatingAdmissionPolicy: v1beta1 for Kubernetes 1.34 and 1.35
    #[arg(long, value_name = "V", default_value = "v1", value_parser = cel::VERSIONS)]
    api_version: String,
    /// Prints only the reservations, for a cluster that has no MutatingAdmissionPolicy
    #[arg(long, conflicts_with_all = ["api_version", "TolerationFlags"])]
    no_rules: bool,
    /// What the objects' names start with. An installation of this name takes them over
    #[arg(long, value_name = "NAME", value_parser = flags::name, default_value = "podplacer")]
    name: String,
    /// The namespace that podplacer will run in, which is left out like kube-system
    #[arg(long, value_name = "NAME", value_parser = flags::name, default_value = opt_in::DEFAULT_HOME)]
    policy_namespace: String,
    /// Holds only in the namespaces that have these labels
    #[arg(long, value_name = "SELECTOR", value_parser = flags::label_selector)]
    namespace_selector: Option<Selector>,
    #[command(flatten)]
    default_tolerations: TolerationFlags,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let policy = files::policy(&args.files)?;
    let share = opt_in::share(&args.policy_namespace, args.namespace_selector.as_ref());
    let target = |feature, namespaces: &Selector| AdmissionTarget {
        name: format!("{}-{feature}", args.name),
        namespaces: namespaces.clone().into(),
    };
    let (set, reserving) = (policy.reservation_set(), target("reservations", &share));
    let reservations = cel::reservations(set, &reserving)?;
    let removable = RemovableTaints::of(set, policy.rules());
    let warning =
        cel::warning(set, &removable, &opt_in::opted_in(&Selector::default()), &reserving)
            .inspect_err(|cause| {
                output::warn(format_args!("reservations give no warnings: {cause}"))
            })
            .unwrap_or_default();
    let mut objects: Vec<_> =
        reservations.into_iter().chain([warning]).flatten().flatten().collect();
    if !args.no_rules && policy.rules().next().is_some() {
        let default_tolerations = args.default_tolerations.into();
        let surroundings = ClusterSnapshot {
            default_tolerations,
            trusts_named_classes: true,
            ..ClusterSnapshot::default()
        };
        let target = target("fallback", &opt_in::opted_in(&share));
        let fallback = cel::fallback(&policy, &surroundings, &target, &args.api_version)
            .context("the API server cannot take these rules")?;
        list_what_is_left(&policy, &fallback);
        objects.extend(fallback.objects);
    }
    if objects.is_empty() {
        output::warn("there is nothing to export");
    }
    output::print(kubectl::write(&objects)?)?;
    Ok(Exit::Clean)
}

fn list_what_is_left(policy: &Policy, fallback: &Fallback) {
    let left = |what: &dyn Display| output::warn(format_args!("left to the server: {what}"));
    for (rule, why) in &fallback.passed {
        left(&format_args!("every workload that rule {} might match, because {why}", rule.name));
    }
    for rule in policy.rules().filter(|rule| rule.audit) {
        left(&format_args!("the warnings of the audit rule {}", rule.name));
    }
    if policy.matches_on_priority() {
        left(&"Pods that get the cluster's default priority class");
    }
    if policy.reservations().any(|reservation| !reservation.audit) {
        left(&"workloads for which a reservation holds back a rule");
    }
    left(&"workloads that conflict with a rule, have a runtime class, or are pinned to a node");
}
