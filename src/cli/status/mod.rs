//! `podplacer status`: whether an installation is healthy, and has its policy in force.

mod observe;
mod text;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::cluster::{self, ClusterFlags};
use super::flags::{self, Format};
use super::{Exit, output};
use crate::cluster::{Cluster, Installation, ScanScope};
use crate::engine::analysis::drift::DriftReport;
use crate::engine::analysis::status::{Code, Problem, Status, UsageReport};
use crate::engine::policy::Standing;
use crate::engine::text::printable;
use crate::engine::yaml::Source;
use crate::offline::directory::{self, FileKind};
use crate::offline::input::{self, InputError};

pub const EXAMPLES: &str = "\
Examples:
  podplacer status
  podplacer status --wait-for policy.yaml    # at the end of a pipeline
  podplacer status --usage                   # what each rule places
  podplacer status -o json | jq -r '.problems[].message'";

/// How long a change that is under way may take to end, without `--wait-for`. A deleted ConfigMap
/// stays in force for 10 s, and an edit of the reservations takes about 7 s.
const PATIENCE: Duration = Duration::from_secs(20);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Waits until these policies, ConfigMaps or directories are the policy in force. May be repeated
    #[arg(long, value_name = "FILE", num_args = 1..)]
    wait_for: Vec<PathBuf>,
    /// How long --wait-for waits
    #[arg(long, value_name = "TIME", default_value = "2m", requires = "wait_for")]
    #[arg(value_parser = flags::timeout)]
    timeout: Duration,
    /// Also shows what each rule places, and what each audited reservation would refuse
    #[arg(long)]
    usage: bool,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// The whole of `-o json`.
#[derive(Serialize)]
struct Report {
    version: u8,
    healthy: bool,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    #[serde(flatten)]
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<UsageReport>,
}

/// A policy that `--wait-for` names: the file that it is in, and its own text.
type Awaited = (String, Arc<Source>);

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let awaited = awaited(&args.wait_for)?;
    let cluster = args.cluster.connect().await?;
    let (installation, mut status) = args.observe_once_settled(&cluster, &awaited).await?;
    if status.fallback().is_some() {
        status.fallback_feature_gate = cluster.fallback_feature_gate().await;
    }
    let mut usage = None;
    if args.usage {
        usage = observe::if_visible(&mut status, count_usage(&cluster, &installation).await)?;
    }
    let all = status.problems(&args.cluster.kubectl()).into_iter();
    let (warnings, problems): (Vec<_>, Vec<_>) = all.partition(|problem| problem.code.is_warning());
    let exit = match (problems.is_empty(), status.missing_rights.is_empty()) {
        (false, _) => Exit::Findings,
        (true, false) => Exit::CouldNotRun,
        (true, true) => Exit::Clean,
    };
    let report =
        Report { version: 1, healthy: exit == Exit::Clean, problems, warnings, status, usage };
    match args.output {
        Format::Text => output::print(&report)?,
        Format::Json => output::print(serde_json::to_string_pretty(&report)? + "\n")?,
    }
    Ok(exit)
}

/// Reads the policies in `paths`. An invalid one is reported at once, since it never comes into force.
fn awaited(paths: &[PathBuf]) -> Result<Vec<Awaited>, InputError> {
    let mut awaited = Vec::new();
    for (_, file) in directory::find(paths, FileKind::Policy)?.files {
        let mut documents = input::documents(&file).map_err(InputError::InvalidPolicy)?;
        documents.dedup_by(|one, other| Arc::ptr_eq(&one.source, &other.source));
        awaited.extend(documents.into_iter().map(|loaded| (file.name().to_owned(), loaded.source)));
    }
    Ok(awaited)
}

impl Args {
    /// Looks at the installation until no problem is left that is worth waiting for, or time is up.
    async fn observe_once_settled(
        &self,
        cluster: &Cluster,
        awaited: &[Awaited],
    ) -> anyhow::Result<(Installation, Status)> {
        let (patience, is_worth_waiting): (_, fn(Code) -> bool) = match awaited {
            [] => (PATIENCE, Code::may_pass),
            _ => (self.timeout, Code::holds_up_policy),
        };
        let (deadline, mut shown) = (Instant::now() + patience, None);
        loop {
            let installation = self.cluster.installation(cluster).await?;
            let status = observe::status(cluster, &installation, awaited).await?;
            let mut problems = status.problems(&self.cluster.kubectl()).into_iter();
            match problems.find(|problem| is_worth_waiting(problem.code)) {
                Some(Problem { message, .. }) if Instant::now() < deadline => {
                    if shown.as_ref() != Some(&message) {
                        output::diagnose(format_args!("waiting: {}", printable(&message)));
                    }
                    shown = Some(message);
                }
                _ => return Ok((installation, status)),
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
}

/// Runs the scan of `drift` with the policy in force, and counts what its rules decide.
async fn count_usage(
    cluster: &Cluster,
    installation: &Installation,
) -> Result<UsageReport, crate::cluster::Error> {
    let policy = Standing::policy(&cluster::standings(cluster, installation).await?);
    let tolerations = cluster.default_tolerations_in(installation).await?;
    let scope =
        ScanScope { counts_usage: true, ..ScanScope::new(installation.share(), tolerations) };
    let mut drift = cluster::scan_with_progress(cluster, &policy, &scope).await?;
    drift.warnings.iter().map(printable).for_each(output::warn);
    let usage = drift.usage.take().unwrap_or_default();
    let offences = DriftReport::new(drift, "").reservations.map(|reserved| reserved.groups);
    Ok(usage.report(&policy, &offences.unwrap_or_default()))
}
