//! `--policy`: files that stand in for the ConfigMaps.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ActivePolicy, Error};
use crate::cluster::{Cluster, Target};
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::Source;
use crate::server::files;

/// Publishes the files now, and again after each edit. Only now does an invalid one stop us.
pub async fn follow(
    paths: Vec<PathBuf>,
    target: Target,
    active: Arc<ActivePolicy>,
) -> Result<(), Error> {
    let is_stdin = |path: &Path| path == Path::new("-");
    let followed: Vec<_> = paths.iter().filter(|path| !is_stdin(path)).cloned().collect();
    let contents = files::read(&followed);

    let (mut standings, mut unread) = (Vec::new(), contents.iter());
    for path in &paths {
        let from_file = if is_stdin(path) { None } else { unread.next().cloned() };
        let mut standing =
            Standing { name: path.to_string_lossy().into(), good: None, fault: None };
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
                let loaded = load(standing, content, &target, &active).await;
                standing.fault = loaded.as_ref().err().map(ToString::to_string);
                standing.good = loaded.ok().or(standing.good.take());
            }
            active.publish(standings.clone());
        });
    });
    Ok(())
}

fn read_stdin() -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| format!("cannot read standard input: {error}"))
}

/// Connects to the cluster if this version is the first to need it.
async fn load(
    standing: &Standing,
    content: &Result<Vec<u8>, String>,
    target: &Target,
    active: &ActivePolicy,
) -> Result<Version, Error> {
    let name = standing.name.clone();
    let source =
        Source::new(name.as_str(), content.as_ref().map_err(|it| Error::Unreadable(it.clone()))?);
    if let Some(unchanged) = standing.good.as_ref().filter(|good| good.is_of(&source)) {
        return Ok(unchanged.clone());
    }
    let version = crate::runtime::background::run(move || Version::load(&name, &source)).await?;
    let mut rules = version.documents.iter().flat_map(|document| &document.rules);
    if active.lookups().is_none()
        && let Some((rule, field)) =
            rules.find_map(|rule| Some((&rule.name, rule.cluster_field()?)))
    {
        let needs_cluster = |cause| Error::NeedsCluster { rule: rule.clone(), field, cause };
        active.connect(&Cluster::connect(target).await.map_err(needs_cluster)?);
    }
    Ok(version)
}
