//! `--policy`: files that stand in for the ConfigMaps.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ActivePolicy, ServeError};
use crate::cluster::{Cluster, Target};
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::Source;
use crate::runtime::background;
use crate::server::files::{self, Unreadable};

/// Publishes the files now, and again after each edit. An invalid file is an error at first,
/// and later leaves its last good version in force.
pub async fn follow(
    paths: Vec<PathBuf>,
    target: Target,
    active: Arc<ActivePolicy>,
) -> Result<(), ServeError> {
    let is_stdin = |path: &Path| path == Path::new("-");
    let followed: Vec<_> = paths.iter().filter(|path| !is_stdin(path)).cloned().collect();
    let contents = files::read(&followed);

    let (mut standings, mut unread) = (Vec::new(), contents.iter());
    for path in &paths {
        let from_file = if is_stdin(path) { None } else { unread.next().cloned() };
        let mut standing = Standing::new(path.to_string_lossy().into());
        let content = from_file.unwrap_or_else(read_stdin);
        standing.good = Some(load(&standing, &content, &target, &active).await?);
        standings.push(standing);
    }
    active.publish(standings.clone());

    let runtime = tokio::runtime::Handle::current();
    files::follow(followed, contents, move |contents| {
        runtime.block_on(async {
            let of_files = standings.iter_mut().filter(|standing| standing.name != "-");
            for (standing, content) in of_files.zip(contents) {
                standing.edit(load(standing, content, &target, &active).await);
            }
            active.publish(standings.clone());
        });
    });
    Ok(())
}

fn read_stdin() -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|cause| Unreadable::new("standard input", cause))
}

/// Connects to the cluster if this version is the first to need it.
async fn load(
    standing: &Standing,
    content: &Result<Vec<u8>, Unreadable>,
    target: &Target,
    active: &ActivePolicy,
) -> Result<Version, ServeError> {
    let source = Source::new(standing.name.as_str(), content.as_ref().map_err(Clone::clone)?);
    let version = background::load_edit(standing, source).await?;
    let mut rules = version.documents.iter().flat_map(|document| &document.rules);
    if active.lookups().is_none()
        && let Some((rule, field)) =
            rules.find_map(|rule| Some((&rule.name, rule.cluster_field()?)))
    {
        let needs_cluster = |cause| ServeError::NeedsCluster { rule: rule.clone(), field, cause };
        active.connect(&Cluster::connect(target).await.map_err(needs_cluster)?);
    }
    Ok(version)
}
