//! Turning the census of a cluster into a policy. The policy is loaded and tried on every workload
//! before it is returned, and whatever it does not reproduce gets a warning.

mod text;
mod yaml;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::engine::analysis::import::{Census, ImportedRule, Scope};
use crate::engine::analysis::lint::{self, Inventory, Part};
use crate::engine::analysis::opt_in::{self, OptIn};
use crate::engine::cel;
use crate::engine::fields::Setting;
use crate::engine::kubernetes::Class;
use crate::engine::policy::variable::has_template;
use crate::engine::policy::{self, Loaded, Policy};
use crate::engine::text::{Text, printable};
use crate::engine::yaml::{Diagnostic, Source};

/// The most that Kubernetes stores in one ConfigMap.
const CONFIG_MAP_BYTES: usize = 1 << 20;

pub struct ImportedCluster {
    /// The policy, as YAML.
    pub policy: String,
    pub warnings: Vec<String>,
}

pub fn import_cluster(mut census: Census) -> Result<ImportedCluster, Diagnostic> {
    // Few clusters have a value that a policy cannot hold, so values are tried one by one only
    // after they have failed together.
    let (rules, for_namespaces) = infer_rules(&census, &|_| true).or_else(|_| {
        infer_rules(&census, &|value| load(&text::of_rules(&[rule_for(value)])).is_ok())
    })?;
    census.claim_for_rules(&for_namespaces, rules.iter().flat_map(|rule| &rule.extends_to));

    let placed_in = rules.iter().flat_map(|rule| rule.seen_in.iter().chain(&rule.extends_to));
    let placed_in: BTreeSet<&Text> = placed_in.collect();
    let is_unplaced =
        |name: &&Text| OptIn::of(name, Some(&census.namespaces[*name]), None) == OptIn::No;
    let (opted_out, to_label): (Vec<_>, Vec<_>) = (placed_in.iter().copied().filter(is_unplaced))
        .partition(|name| opt_in::is_labelled(&census.namespaces[*name]));
    for name in opted_out {
        census
            .findings
            .remark(format!("namespace {name} has opted out, so no rule will apply there"));
    }
    let mut written = text::of_policy(&to_label, &rules, &census.reservations());
    let loaded = load(&written).and_then(|loaded| cel::fit_together(&loaded, &[]).map(|()| loaded));
    let loaded = loaded.or_else(|error| {
        census.findings.remark(format!("the reservations are left out: {}", error.message()));
        written = text::of_policy(&to_label, &rules, &[]);
        load(&written)
    })?;
    census.verify(&policy_of(&loaded));
    if written.len() > CONFIG_MAP_BYTES {
        let message =
            "the policy is too large for a ConfigMap: replace its rules for single workloads";
        census.findings.remark(message.into());
    }
    if rules.is_empty() {
        let message =
            "no Pod has a placement that a rule could take over, so the policy has no rules";
        census.findings.remark(message.into());
    }

    let Census { nodes, mut namespaces, facts, findings, .. } = census;
    namespaces.retain(|name, _| placed_in.contains(name));
    let namespaces =
        namespaces.into_iter().filter_map(|(name, facts)| Some((name, Arc::into_inner(facts)?)));
    let inventory = Inventory { nodes, namespaces: namespaces.collect(), facts };
    let parts: Vec<_> = loaded.iter().map(Part::Judged).collect();
    let lints =
        lint::warnings(&parts, Some(&inventory)).into_iter().flatten().map(|lint| {
            printable(lint.help().map_or_else(
                || lint.message().into(),
                |help| format!("{}; {help}", lint.message()),
            ))
        });
    Ok(ImportedCluster { policy: written, warnings: findings.lines().chain(lints).collect() })
}

/// All the rules, and the policy of those that are for whole namespaces. The rules hold only values
/// that are `writable`.
fn infer_rules(
    census: &Census,
    writable: &dyn Fn(&Setting) -> bool,
) -> Result<(Vec<ImportedRule>, Policy), Diagnostic> {
    // In a rule, `$(` would start a variable, and a term without a selector would mean siblings.
    let can_set = |value: &Setting| {
        let exists = |class| matches!(census.facts.class(&class), Ok(Class::Found(_)));
        !has_template(value)
            && !value.means_siblings()
            && value.class().is_none_or(exists)
            && writable(value)
    };
    let mut rules = census.namespace_rules(&can_set);
    let policy = policy_of(&load(&text::of_rules(&rules))?);
    let for_workloads = census.workload_rules(&policy, &can_set);
    load(&text::of_rules(&for_workloads))?;
    rules.extend(for_workloads);
    Ok((rules, policy))
}

fn rule_for(value: &Setting) -> ImportedRule {
    ImportedRule::new(Scope::AllBut(vec![]), vec![value.clone()])
}

fn load(text: &str) -> Result<Vec<Loaded>, Diagnostic> {
    let source = Source::new("the imported policy", text.as_bytes());
    policy::load(source.name(), &source).map_err(|mut errors| errors.0.swap_remove(0))
}

fn policy_of(loaded: &[Loaded]) -> Policy {
    loaded.iter().map(|loaded| Arc::clone(&loaded.document)).collect()
}
