//! `podplacer drift`: decides again for every live Pod, and reports those that would differ.

mod text;

use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;

use super::files;
use super::flags::ClusterFlags;
use super::{Finding, output};
use crate::engine::analysis::drift::DriftReport;
use crate::engine::analysis::opt_in;
use crate::engine::kubernetes::Selector;

pub const EXAMPLES: &str = "\
Examples:
  podplacer drift                      # what an outage or an edit left behind
  podplacer drift --policy new.yaml    # what a change would move
  podplacer drift -o json | jq -r '.groups[].command // empty'";

#[derive(clap::Args)]
pub struct Args {
    /// Previews these files, in this order, in place of the cluster's policy
    #[arg(long, value_name = "FILE", conflicts_with = "watch_label_selector")]
    policy: Vec<PathBuf>,
    /// Looks only at the namespaces that have these labels
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Option<Selector>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<Finding> {
    let previewed = (!args.policy.is_empty()).then(|| files::policy(&args.policy)).transpose()?;
    let is_preview = previewed.is_some();
    let cluster = args.cluster.connect().await?;
    let policy = match previewed {
        Some(policy) => policy,
        None => args.cluster.policy(&cluster).await?,
    };

    // It draws on stderr, and only if that is a terminal. Dropping it clears its line.
    let progress = ProgressBar::new_spinner().with_message("reading namespaces, owners and nodes");
    progress.enable_steady_tick(Duration::from_millis(100));
    let share = opt_in::share(args.cluster.policy_namespace(), args.namespace_selector.as_ref());
    let show = |checked| progress.set_message(format!("{checked} Pods checked"));
    let drift =
        cluster.drift(&policy, &share, args.cluster.default_tolerations.into(), show).await?;
    drop(progress);

    if drift.namespaces_checked == 0 {
        let selector = opt_in::opted_in(&share);
        output::warn(format_args!("no namespace has opted in: none matches `{selector}`"));
    }
    drift.warnings.iter().for_each(output::warn);
    let report = DriftReport::new(drift, &args.cluster.kubectl());
    match args.output {
        Format::Text => output::print(text::render(&report, is_preview))?,
        Format::Json => output::print(serde_json::to_string_pretty(&report)? + "\n")?,
    }
    Ok(if report.has_findings() { Finding::Some } else { Finding::None })
}
