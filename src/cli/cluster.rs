//! How a command reaches a cluster, and finds the installation and the policy there.

use std::time::Duration;

use anyhow::{bail, ensure};
use indicatif::ProgressBar;

use super::flags::{TargetFlags, name, selector};
use super::output;
use crate::cluster::{Cluster, Error, Installation, ScanScope};
use crate::engine::analysis::drift::Drift;
use crate::engine::kubernetes::Selector;
use crate::engine::policy::{Policy, Standing};
use crate::engine::text::joined;

/// Which cluster to read, and which installation in it. A command that is given its policy declares
/// `conflicts_with_all = ClusterFlags::POLICY` on that flag.
#[derive(clap::Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    target: TargetFlags,
    /// Which installation is meant, if the cluster has several
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = "Cluster")]
    installation: Option<String>,
    /// The namespace that podplacer and its policy ConfigMaps are in
    /// [default: podplacer-system, unless an installation is found]
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = "Cluster")]
    policy_namespace: Option<String>,
    /// Picks the ConfigMaps that hold the policy
    /// [default: podplacer.io/policy=true, unless an installation is found]
    #[arg(long, value_name = "SELECTOR", value_parser = selector, help_heading = "Cluster")]
    watch_label_selector: Option<Selector>,
}

impl ClusterFlags {
    /// The ids that clap gives these flags.
    pub const ALL: [&str; 5] =
        ["kubeconfig", "context", "installation", "policy_namespace", "watch_label_selector"];
    /// The ids of the flags that find the cluster's policy.
    pub const POLICY: [&str; 2] = ["policy_namespace", "watch_label_selector"];

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        self.target.connect().await
    }

    pub fn kubectl(&self) -> String {
        self.target.kubectl()
    }

    /// The first of these flags that is given.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("--kubeconfig", self.target.kubeconfig.is_some()),
            ("--context", self.target.context.is_some()),
            ("--installation", self.installation.is_some()),
            ("--policy-namespace", self.policy_namespace.is_some()),
            ("--watch-label-selector", self.watch_label_selector.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// Finds the installation that is meant, and lets the flags override its settings. If the
    /// cluster has none, or the user may see none, the chart's defaults are assumed.
    pub async fn installation(&self, cluster: &Cluster) -> anyhow::Result<Installation> {
        let namespace = self.policy_namespace.as_deref();
        let found = cluster.installations(namespace).await?;
        let is_named = |one: &Installation| {
            Some(one.namespace.as_str()) == namespace
                || Some(&one.name) == self.installation.as_ref()
        };
        let (mut candidates, unconfirmed): (Vec<_>, Vec<_>) =
            found.all().into_iter().partition(|one| one.is_confirmed || is_named(one));
        let named = |all: &[Installation]| {
            let names =
                all.iter().map(|one| format!("{} in namespace {}", one.name, one.namespace));
            joined(names, " and ").to_string()
        };
        if let Some(name) = &self.installation {
            let seen = if candidates.is_empty() { "none".into() } else { named(&candidates) };
            candidates.retain(|candidate| candidate.name == *name);
            ensure!(!candidates.is_empty(), "no installation is named {name}: found {seen}");
        }
        // The other flags tell installations apart where they can, and otherwise only override.
        prefer(&mut candidates, |one| Some(one.namespace.as_str()) == namespace);
        prefer(&mut candidates, |one| {
            Some(&one.policy_selector) == self.watch_label_selector.as_ref()
        });
        prefer(&mut candidates, |one| one.is_confirmed);
        if candidates.len() > 1 {
            bail!(
                "this cluster has {} installations of podplacer: {}. Say which with --installation NAME",
                candidates.len(),
                named(&candidates)
            );
        }
        if candidates.is_empty() && !unconfirmed.is_empty() {
            output::warn(format_args!(
                "no registration that you may list confirms {}, so the chart's defaults are assumed. \
                 If that is podplacer, name it with --policy-namespace",
                named(&unconfirmed)
            ));
        }
        let installation = candidates.pop().unwrap_or_else(|| found.assumed(namespace));
        Ok(Installation {
            namespace: self.policy_namespace.clone().unwrap_or(installation.namespace),
            policy_selector: (self.watch_label_selector.clone())
                .unwrap_or(installation.policy_selector),
            ..installation
        })
    }
}

/// Keeps only the `candidates` that fit, unless none does.
fn prefer(candidates: &mut Vec<Installation>, fits: impl Fn(&Installation) -> bool) {
    if candidates.iter().any(&fits) {
        candidates.retain(fits);
    }
}

/// The standing of each of the installation's policy ConfigMaps, as a replica would find it.
pub async fn standings(
    cluster: &Cluster,
    installation: &Installation,
) -> Result<Vec<Standing>, Error> {
    installation.policy_maps(cluster).read(&installation.share()).await
}

/// The policy that the installation has in force.
pub async fn policy(cluster: &Cluster, installation: &Installation) -> anyhow::Result<Policy> {
    let Installation { namespace, policy_selector: selector, .. } = installation;
    let all = standings(cluster, installation).await?;
    ensure!(
        !all.is_empty(),
        "no policy found: no ConfigMap in namespace {namespace} matches {selector}. \
         Say where it is with --policy-namespace or --watch-label-selector, or give --policy"
    );
    for standing @ Standing { name, good, .. } in &all {
        let Some(fault) = standing.problem() else { continue };
        let effect = match good {
            Some(_) => "its last good version is used",
            None => "it adds no rules",
        };
        output::warn(format_args!("ConfigMap {namespace}/{name} is invalid, so {effect}: {fault}"));
    }
    Ok(Standing::policy(&all))
}

/// Most users may not list webhook registrations, so they get no warning either way.
pub fn warn_unless_registered(installation: &Installation) {
    if matches!(installation.registration, Ok(None)) {
        output::warn(
            "podplacer is not installed in this cluster, or is turned off: no \
             MutatingWebhookConfiguration calls it, so nothing is placed",
        );
    }
}

/// Judges every Pod in `scope` by `policy`, and shows how far the scan is.
pub async fn scan_with_progress(
    cluster: &Cluster,
    policy: &Policy,
    scope: &ScanScope,
) -> Result<Drift, Error> {
    let progress = spinner();
    let show = |checked| progress.set_message(format!("{checked} Pods checked"));
    cluster.drift(policy, scope, show).await
}

/// Shows the progress of a scan on stderr, if that is a terminal. Dropping it clears its line.
pub fn spinner() -> ProgressBar {
    let progress = ProgressBar::new_spinner().with_message("reading namespaces, owners and nodes");
    progress.enable_steady_tick(Duration::from_millis(100));
    progress
}
