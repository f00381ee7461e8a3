//! A copy of each policy ConfigMap's last valid version, kept in the cluster so that a replica which
//! starts during an invalid edit agrees with those that were running.
//!
//! A copy is named after its original's UID and owned by it. So it is deleted along with it, and a
//! new ConfigMap of the same name does not inherit it.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use super::{Error, call};

pub const LABEL: &str = "podplacer.io/last-good";
const REVISION: &str = "podplacer.io/resource-version";

/// Orders the versions of one object. Kubernetes has always counted these up.
pub fn revision(config_map: &ConfigMap) -> u64 {
    config_map.resource_version().and_then(|it| it.parse().ok()).unwrap_or_default()
}

/// The revision of the original that `copy` was made from.
fn copied_revision(copy: &impl Resource) -> u64 {
    copy.annotations().get(REVISION).and_then(|it| it.parse().ok()).unwrap_or_default()
}

fn copy_name(original: &ConfigMap) -> String {
    format!("podplacer-last-good-{}", original.uid().unwrap_or_default())
}

/// `original` as it was when it was last valid.
pub async fn read(api: &Api<ConfigMap>, original: &ConfigMap) -> Result<Option<ConfigMap>, Error> {
    let action = format!("read the last good version of {}", original.name_any());
    Ok(call(action, api.get_opt(&copy_name(original))).await?.map(|copy| {
        let resource_version = Some(copied_revision(&copy).to_string());
        ConfigMap { metadata: ObjectMeta { resource_version, ..original.metadata.clone() }, ..copy }
    }))
}

/// Stores `original`, unless another replica has stored it or a later version.
pub async fn write(api: &Api<ConfigMap>, original: &ConfigMap) -> Result<(), Error> {
    let name = copy_name(original);
    let action = format!("keep the last good version of {}", original.name_any());
    let stored = call(&action, api.get_metadata_opt(&name)).await?;
    if stored.as_ref().is_some_and(|copy| copied_revision(copy) >= revision(original)) {
        return Ok(());
    }
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        resource_version: stored.as_ref().and_then(ResourceExt::resource_version),
        labels: Some([(LABEL.into(), "true".into())].into()),
        annotations: Some([(REVISION.into(), revision(original).to_string())].into()),
        owner_references: Some(original.owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    let copy = ConfigMap { metadata, immutable: None, ..original.clone() };
    let params = PostParams::default();
    match stored {
        Some(_) => call(action, api.replace(&name, &params, &copy)).await.map(drop),
        None => call(action, api.create(&params, &copy)).await.map(drop),
    }
}
