//! Reads the parts of a status. A part that the user has no right to read is left out, and named.

use super::Awaited;
use crate::cli::cluster::standings;
use crate::cluster::{Cluster, Error, Installation};
use crate::engine::analysis::status::{
    ConfigMaps, InvalidConfigMap, Registration, Status, missing_from,
};
use crate::engine::policy::Standing;

pub async fn status(
    cluster: &Cluster,
    installation: &Installation,
    awaited: &[Awaited],
) -> Result<Status, Error> {
    let mut status = Status {
        installation: installation.name.clone(),
        namespace: installation.namespace.clone(),
        ..Status::default()
    };
    let registration = if_visible(&mut status, installation.registration.clone())?;
    let deployment = if_visible(&mut status, installation.deployment.clone())?;
    status.is_deployed = deployment.as_ref().map(Option::is_some);
    status.replicas_wanted =
        deployment.flatten().and_then(|deployment| deployment.spec?.replicas?.try_into().ok());
    status.opted_in = if_visible(&mut status, cluster.count_opted_in(installation).await)?;
    status.replicas = if_visible(&mut status, cluster.live_replicas(installation).await)?;

    let mut maps = config_maps(cluster, installation, awaited).await;
    // The replicas have the last word on what is invalid, since they may be of another release.
    if let (Ok(maps), 0) = (&mut maps, status.replicas().count()) {
        let standings = if_visible(&mut status, standings(cluster, installation).await)?;
        maps.invalid = InvalidConfigMap::among(&standings.unwrap_or_default());
    }
    status.config_maps = if_visible(&mut status, maps)?;
    let invalid = status.invalid_config_maps().into_iter().cloned().collect();
    if let Some(maps) = &mut status.config_maps {
        maps.invalid = invalid;
    }

    let exists = registration.as_ref().map(Option::is_some);
    let mut reaches_replicas = None;
    if let Some(Some(name)) = &registration
        && status.replicas().any(|replica| replica.ready)
    {
        reaches_replicas = cluster.reaches(installation, name).await;
    }
    status.registration = Registration { exists, name: registration.flatten(), reaches_replicas };
    Ok(status)
}

/// The part that was `read`. If the user has no right to it, `status` notes that and there is none.
pub fn if_visible<T>(status: &mut Status, read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.is_forbidden() => {
            status.missing_rights.push(error.to_string());
            Ok(None)
        }
        read => read.map(Some),
    }
}

async fn config_maps(
    cluster: &Cluster,
    installation: &Installation,
    awaited: &[Awaited],
) -> Result<ConfigMaps, Error> {
    let sources = installation.policy_maps(cluster).sources().await?;
    let stored: Vec<_> =
        sources.iter().map(|(name, source)| (name.as_str(), source.text())).collect();
    let wanted: Vec<_> =
        awaited.iter().map(|(file, source)| (file.as_str(), source.text())).collect();
    let unapplied = missing_from(&stored, &wanted).into_iter();
    let mut differences: Vec<_> =
        unapplied.map(|file| format!("no policy ConfigMap holds the text of {file}")).collect();
    // The ConfigMap that a file is about to replace is no news.
    if !wanted.is_empty() && differences.is_empty() {
        let extra = missing_from(&wanted, &stored).into_iter();
        differences.extend(extra.map(|name| format!("ConfigMap {name} is not among the files")));
    }
    Ok(ConfigMaps {
        names: sources.iter().map(|(name, _)| name.clone()).collect(),
        hash: Standing::hash_of_texts(sources.iter().map(|(_, source)| &**source)),
        invalid: Vec::new(),
        differences,
    })
}
