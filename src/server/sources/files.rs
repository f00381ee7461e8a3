//! `--policy`: files that stand in for the ConfigMaps.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cluster::{Cluster, Target};
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::Source;
use crate::runtime::policy_edit;
use crate::server::error::ServeError;
use crate::server::rollout::{ActivePolicy, Rollout};
use crate::server::support::files::{FileContent, Followed, Unreadable};

/// Puts the policy files in force, and returns a task that does so again after each edit. An
/// invalid file is an error at start-up. Later, it leaves its last good version in force.
pub async fn follow(
    paths: Vec<PathBuf>,
    target: Target,
    mut rollout: Rollout,
) -> Result<impl Future<Output = ()>, ServeError> {
    let is_stdin = |path: &Path| path == Path::new("-");
    let followed: Vec<_> = paths.iter().filter(|path| !is_stdin(path)).cloned().collect();
    let mut files = Followed::read(followed);

    let (mut standings, mut unread) = (Vec::new(), files.contents().iter());
    for path in &paths {
        let from_file = if is_stdin(path) { None } else { unread.next().cloned() };
        let mut standing = Standing::new(path.to_string_lossy().into());
        let content = from_file.unwrap_or_else(read_stdin);
        standing.proposed = Some(load(&standing, &content, &target, rollout.active()).await?);
        standings.push(standing);
    }
    rollout.ready().await;
    rollout.advance(standings.iter_mut().collect());

    Ok(async move {
        loop {
            tokio::select! {
                () = files.changed() => {
                    let of_files = standings.iter_mut().filter(|standing| standing.name != "-");
                    for (standing, content) in of_files.zip(files.contents()) {
                        standing.edit(load(standing, content, &target, rollout.active()).await);
                    }
                }
                () = rollout.changed() => {}
            }
            rollout.advance(standings.iter_mut().collect());
        }
    })
}

fn read_stdin() -> FileContent {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|cause| Unreadable::new("standard input", cause))
}

/// Loads one version of a policy file, and connects to the cluster if this version is the first to
/// need one.
async fn load(
    standing: &Standing,
    content: &FileContent,
    target: &Target,
    active: &ActivePolicy,
) -> Result<Version, ServeError> {
    let source = Source::new(standing.name.as_str(), content.as_ref().map_err(Clone::clone)?);
    let version = policy_edit::load(standing, source, active.enforcement).await?;
    let mut rules = version.documents.iter().flat_map(|document| &document.rules);
    if active.lookups().is_none()
        && let Some((rule, field)) =
            rules.find_map(|rule| Some((&rule.name, rule.cluster_field()?)))
    {
        let needs_cluster = |cause| ServeError::NeedsCluster { rule: rule.clone(), field, cause };
        active.connect(&Cluster::connect(target).await.map_err(needs_cluster)?, false);
    }
    Ok(version)
}
