//! `podplacer drift`: decides again for every live Pod, and reports those that would differ.

mod evict;
mod paragraph;
mod reserved;
mod text;

use std::path::PathBuf;

use anyhow::Context;

use super::cluster::{self, ClusterFlags};
use super::files;
use super::flags::{self, Format, TolerationFlags};
use super::{Exit, output};
use crate::cluster::{Cluster, Installation, ScanScope};
use crate::engine::analysis::drift::DriftReport;
use crate::engine::analysis::drift::evict::Evictor;
use crate::engine::analysis::opt_in::{self, OptIn};
use crate::engine::kubernetes::{DefaultTolerations, NamespaceFacts, Selector};
use crate::engine::text::printable;

pub const EXAMPLES: &str = "\
Examples:
  podplacer drift                      # what an outage or an edit left behind
  podplacer drift --policy new.yaml    # what a change would move
  podplacer drift -n shop --assume-opted-in --include-audit
  podplacer drift --evict --dry-run    # what --evict would move, and what it would leave
  podplacer drift -o json | jq -r '.groups[].command // empty'";

#[derive(clap::Args)]
pub struct Args {
    /// Previews these files, in this order, in place of the cluster's policy
    #[arg(long, value_name = "FILE", conflicts_with = "watch_label_selector")]
    policy: Vec<PathBuf>,
    /// Previews every namespace as if it had opted in
    #[arg(long)]
    assume_opted_in: bool,
    /// Previews the audit rules as if they were enforced
    #[arg(long)]
    include_audit: bool,
    /// Looks only at this namespace. May be repeated
    #[arg(short, long, value_name = "NAME", value_parser = flags::name)]
    namespace: Vec<String>,
    /// Looks only at the namespaces that have these labels [default: the installation's]
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Option<Selector>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    evict: evict::Flags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    default_tolerations: TolerationFlags,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let previewed = (!args.policy.is_empty()).then(|| files::policy(&args.policy)).transpose()?;
    let cluster = args.cluster.connect().await?;
    let installation = args.installation(&cluster).await?;
    let policy = match previewed {
        Some(policy) => policy,
        None => cluster::policy(&cluster, &installation).await?,
    };
    let scope = args
        .scope(&installation, args.default_tolerations.or_those_of(&installation, &cluster).await?);
    args.check_namespaces(&cluster, &installation).await?;

    let mut drift = cluster::scan_with_progress(&cluster, &policy, &scope).await?;
    if drift.namespaces_checked == 0 && args.assume_opted_in {
        output::warn(format_args!("no namespace matches `{}`", scope.share));
    } else if drift.namespaces_checked == 0 {
        output::warn(format_args!(
            "no namespace has opted in: none matches `{}`. To preview, give --assume-opted-in",
            opt_in::opted_in(&scope.share)
        ));
    }
    drift.warnings.iter().map(printable).for_each(output::warn);
    let unschedulable = std::mem::take(&mut drift.unschedulable);
    let mut report = DriftReport::new(drift, &args.cluster.kubectl());
    if !report.groups.is_empty() && args.preview().is_none() {
        cluster::warn_unless_registered(&installation);
    }
    let mut ending = Ok(());
    if let Some(limits) = args.evict.limits(args.cluster.kubectl()) {
        let mut evictor = Evictor::new(&report.groups, limits);
        let interrupted = evict::interrupted()?;
        ending = cluster
            .evict(&policy, &scope, unschedulable, &mut evictor, interrupted, evict::show)
            .await;
        report.conclude(evictor.finish());
    }
    // Whatever has gone wrong, the user must learn what was evicted.
    match args.output {
        Format::Text => output::print(text::render(&report, args.preview().as_deref()))?,
        Format::Json => output::print(serde_json::to_string_pretty(&report)? + "\n")?,
    }
    ending?;
    Ok(if report.has_findings() { Exit::Findings } else { Exit::Clean })
}

impl Args {
    async fn installation(&self, cluster: &Cluster) -> anyhow::Result<Installation> {
        let mut installation = self.cluster.installation(cluster).await?;
        if let Some(selector) = &self.namespace_selector {
            // A Pod that is evicted outside the installation's namespaces would not be placed.
            let kept = installation.namespace_selector.0.iter().filter(|_| self.evict.evict);
            installation.namespace_selector = Selector(kept.chain(&*selector.0).cloned().collect());
        }
        Ok(installation)
    }

    fn scope(&self, installation: &Installation, tolerations: DefaultTolerations) -> ScanScope {
        let mut share = installation.share();
        if !self.namespace.is_empty() {
            share = opt_in::named(&share, &self.namespace);
        }
        ScanScope {
            assumes_opt_in: self.assume_opted_in,
            includes_audit: self.include_audit,
            ..ScanScope::new(share, tolerations)
        }
    }

    /// Warns of each namespace that is named and will not be looked at, lest it pass for one without drift.
    async fn check_namespaces(
        &self,
        cluster: &Cluster,
        installation: &Installation,
    ) -> anyhow::Result<()> {
        for name in &self.namespace {
            let selector = opt_in::named(&Selector::default(), std::slice::from_ref(name));
            let mut found = None;
            cluster
                .each_namespace(&selector.to_string(), |metadata| found = Some(metadata.into()))
                .await?;
            let mut facts: NamespaceFacts =
                found.with_context(|| format!("namespace {name} does not exist"))?;
            let selector = &installation.namespace_selector;
            if !selector.matches(&facts.labels) {
                output::warn(format_args!(
                    "namespace {name} does not match `{selector}`, so it is not checked"
                ));
                continue;
            }
            if self.assume_opted_in {
                opt_in::assume(&mut facts);
            }
            let opt_in = OptIn::of(name, Some(&facts), Some(&installation.namespace));
            opt_in.warning(name).iter().for_each(output::warn);
        }
        Ok(())
    }

    /// What has to be done for the preview to come true, if this is one.
    fn preview(&self) -> Option<String> {
        let steps = [
            (!self.policy.is_empty(), "apply the policy"),
            (self.include_audit, "enforce the audit rules"),
            (self.assume_opted_in, "label the namespaces"),
        ];
        let steps: Vec<_> =
            steps.into_iter().filter_map(|(is_due, step)| is_due.then_some(step)).collect();
        (!steps.is_empty()).then(|| steps.join(" and "))
    }
}
