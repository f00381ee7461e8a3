//! Flags, and parsers of flags, that several commands share.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::{Cluster, Installation, Target};
use crate::engine::kubernetes::{DefaultTolerations, KnownSeconds, Operator, Selector, Syntax};

/// The form of a report.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Which cluster to read.
#[derive(clap::Args)]
pub struct TargetFlags {
    /// The kubeconfig to use, in place of KUBECONFIG's
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// The kube context to use
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,
}

/// The API server's flags for its default tolerations. No API reveals their values, so without these
/// flags they are read from a Pod of podplacer's.
#[derive(Clone, Copy, clap::Args)]
pub struct TolerationFlags {
    /// How long the API server lets every Pod stay on a node that is not ready
    /// [default: 300, unless a Pod of podplacer's shows another]
    #[arg(long, env = "PODPLACER_DEFAULT_NOT_READY_TOLERATION_SECONDS", value_name = "SECONDS")]
    #[arg(help_heading = "Cluster")]
    default_not_ready_toleration_seconds: Option<i64>,
    /// The same for a node that is unreachable [default: 300, with the same exception]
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

impl TolerationFlags {
    /// The default tolerations of the cluster that `installation` runs in, unless these flags differ.
    pub async fn or_those_of(
        self,
        installation: &Installation,
        cluster: &Cluster,
    ) -> anyhow::Result<DefaultTolerations> {
        Ok(KnownSeconds::from(self).over(cluster.default_tolerations_in(installation).await?))
    }
}

impl TargetFlags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let target = Target { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        Ok(Cluster::connect(&target).await?)
    }

    /// The start of a kubectl command for the same cluster, ready for a shell.
    pub fn kubectl(&self) -> String {
        let mut words = vec!["kubectl".to_owned()];
        if let Some(path) = &self.kubeconfig {
            words.push(format!("--kubeconfig={}", shell_word(&path.to_string_lossy())));
        }
        if let Some(context) = &self.context {
            words.push(format!("--context={}", shell_word(context)));
        }
        words.join(" ")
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

/// Parses how long a command waits.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24);
    time_within(text, &allowed).ok_or("write a time from 1s to 24h, as in 90s or 10m")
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
