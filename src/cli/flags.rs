//! Flags, and parsers of flags, that several commands share.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;

use super::output;
use crate::cluster::{Cluster, PolicyMaps, Target};
use crate::engine::analysis::opt_in::DEFAULT_HOME;
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::{DefaultTolerations, KnownSeconds, Operator, Selector, Syntax};
use crate::engine::policy::{Policy, Standing};

pub const DEFAULT_POLICY_SELECTOR: &str = "podplacer.io/policy=true";

/// Which cluster to read, and where its policy is. A command that is given its policy declares
/// `conflicts_with_all = ClusterFlags::POLICY` on that flag.
#[derive(clap::Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    target: TargetFlags,
    /// The namespace that podplacer and its policy ConfigMaps are in
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = "Cluster")]
    #[arg(default_value = DEFAULT_HOME)]
    policy_namespace: String,
    /// Picks the ConfigMaps that hold the policy, as it does for `serve`
    #[arg(long, value_name = "SELECTOR", value_parser = selector, help_heading = "Cluster")]
    #[arg(default_value = DEFAULT_POLICY_SELECTOR)]
    watch_label_selector: Selector,
    #[command(flatten)]
    pub default_tolerations: TolerationFlags,
}

/// Which cluster to read.
#[derive(clap::Args)]
pub struct TargetFlags {
    /// The kubeconfig to use, in place of KUBECONFIG's
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kube context to use
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

/// The API server's flags for its default tolerations. The user has to repeat them, because no API
/// reveals their values.
#[derive(Clone, Copy, clap::Args)]
pub struct TolerationFlags {
    /// How long the API server lets every Pod stay on a node that is not ready [default: 300]
    #[arg(long, env = "PODPLACER_DEFAULT_NOT_READY_TOLERATION_SECONDS", value_name = "SECONDS")]
    #[arg(help_heading = "Cluster")]
    default_not_ready_toleration_seconds: Option<i64>,
    /// The same for a node that is unreachable [default: 300]
    #[arg(long, env = "PODPLACER_DEFAULT_UNREACHABLE_TOLERATION_SECONDS", value_name = "SECONDS")]
    #[arg(help_heading = "Cluster")]
    default_unreachable_toleration_seconds: Option<i64>,
}

impl From<TolerationFlags> for KnownSeconds {
    fn from(flags: TolerationFlags) -> Self {
        Self {
            not_ready: flags.default_not_ready_toleration_seconds,
            unreachable: flags.default_unreachable_toleration_seconds,
        }
    }
}

impl From<TolerationFlags> for DefaultTolerations {
    fn from(flags: TolerationFlags) -> Self {
        KnownSeconds::from(flags).over(Self::default())
    }
}

impl TargetFlags {
    /// The ids that clap gives these flags.
    pub const ALL: [&str; 2] = ["kubeconfig", "context"];

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let target = Target { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        Ok(Cluster::connect(&target).await?)
    }
}

impl ClusterFlags {
    /// The ids of the flags that find the cluster's policy.
    pub const POLICY: [&str; 2] = ["policy_namespace", "watch_label_selector"];

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        self.target.connect().await
    }

    /// The first flag that says where the cluster or its policy is, and is not at its default.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("--kubeconfig", self.target.kubeconfig.is_some()),
            ("--context", self.target.context.is_some()),
            ("--policy-namespace", self.policy_namespace != DEFAULT_HOME),
            (
                "--watch-label-selector",
                self.watch_label_selector.to_string() != DEFAULT_POLICY_SELECTOR,
            ),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub fn policy_namespace(&self) -> &str {
        &self.policy_namespace
    }

    /// The start of a kubectl command for the same cluster, ready for a shell.
    pub fn kubectl(&self) -> String {
        let mut words = vec!["kubectl".to_owned()];
        if let Some(path) = &self.target.kubeconfig {
            words.push(format!("--kubeconfig={}", shell_word(&path.to_string_lossy())));
        }
        if let Some(context) = &self.target.context {
            words.push(format!("--context={}", shell_word(context)));
        }
        words.join(" ")
    }

    /// The policy that the cluster's podplacer has in force.
    pub async fn policy(&self, cluster: &Cluster) -> anyhow::Result<Policy> {
        let Self { policy_namespace: namespace, watch_label_selector: selector, .. } = self;
        let all =
            PolicyMaps::new(cluster, namespace, selector, Enforcement::Enabled).read().await?;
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
            output::warn(format_args!(
                "ConfigMap {namespace}/{name} is invalid, so {effect}: {fault}"
            ));
        }
        Ok(Standing::policy(&all))
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Parses the name of a Kubernetes object.
pub fn name(text: &str) -> Result<String, &'static str> {
    let syntax = Syntax::DnsSubdomain;
    if syntax.allows(text) { Ok(text.to_owned()) } else { Err(syntax.advice()) }
}

/// Parses a time such as `90s`, `12h` or `30d`. `None` if the time is malformed or not `allowed`.
pub fn time_within(text: &str, allowed: &RangeInclusive<Duration>) -> Option<Duration> {
    let days_of_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days_of_24_hours));
    span.ok()?.try_into().ok().filter(|time| allowed.contains(time))
}

pub fn selector(text: &str) -> Result<Selector, String> {
    match text.parse::<Selector>() {
        Ok(selector) if selector.0.is_empty() => Err("it would select every ConfigMap".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// Parses a selector that an admission policy can hold, which rules out `<` and `>`.
pub fn label_selector(text: &str) -> Result<Selector, String> {
    let selector = text.parse::<Selector>().map_err(|error| error.to_string())?;
    let compares = selector
        .0
        .iter()
        .any(|requirement| matches!(requirement.operator, Operator::Gt | Operator::Lt));
    if compares { Err("a LabelSelector has no `<` or `>`".into()) } else { Ok(selector) }
}

/// Most users may not list webhook registrations, so an error in finding out is not reported.
pub async fn warn_unless_installed(cluster: &Cluster) {
    if matches!(cluster.calls_podplacer().await, Ok(false)) {
        output::warn(
            "podplacer is not installed in this cluster, or is turned off: no \
             MutatingWebhookConfiguration calls it, so nothing is placed",
        );
    }
}
