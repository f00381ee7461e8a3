//! A copy of each policy ConfigMap's last valid version, kept in the cluster so that a replica which
//! starts during an invalid edit agrees with those that were running.
//!
//! A copy is named after its original's UID and owned by it. So it is deleted along with it.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use crate::cluster::{Error, call};

pub const LABEL: &str = "podplacer.io/last-good";
const REVISION: &str = "podplacer.io/resource-version";
/// The annotation that holds a digest of the revision and the data. The digest tells accidental
/// damage from another replica's write.
const CHECKSUM: &str = "podplacer.io/checksum";

/// A valid version of a policy ConfigMap.
pub struct LastValid {
    pub config_map: ConfigMap,
    /// Whether this version is known to be right, because it came from the ConfigMap itself or from
    /// a verified copy.
    pub is_certain: bool,
}

/// A last good copy, as it was read from the cluster.
pub struct StoredCopy {
    /// The policy ConfigMap as the copy describes it. A damaged copy has revision 0.
    pub original: ConfigMap,
    pub integrity: Integrity,
    /// The copy's own `resourceVersion`.
    pub stored_as: Option<String>,
}

/// Whether a copy matches its checksum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Integrity {
    Verified,
    /// The copy has no checksum. The first release writes such copies.
    Unverified,
    Damaged,
}

/// An object's `resourceVersion` as a number, which orders its versions. Kubernetes has always
/// counted these up.
pub fn revision(config_map: &impl Resource) -> u64 {
    config_map.resource_version().and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn checksum(revision: u64, config_map: &ConfigMap) -> String {
    let content = serde_json::json!([revision, config_map.data, config_map.binary_data]);
    BASE64_STANDARD.encode(digest(&SHA256, content.to_string().as_bytes()))
}

fn copy_name(original: &ConfigMap) -> String {
    format!("podplacer-last-good-{}", original.uid().unwrap_or_default())
}

/// Reads the last good copy of the policy ConfigMap `latest`, if there is one.
pub async fn read(api: &Api<ConfigMap>, latest: &ConfigMap) -> Result<Option<StoredCopy>, Error> {
    let name = latest.name_any();
    let action = format!("read the last good version of {name}");
    let Some(copy) = call(&action, api.get_opt(&copy_name(latest))).await? else {
        return Ok(None);
    };
    let mut claimed = copy.annotations().get(REVISION).and_then(|text| text.parse().ok());
    // Either our watch is behind, or the copy names a revision that never was.
    if claimed > Some(revision(latest))
        && let Some(live) = call(&action, api.get_metadata_opt(&name)).await?
    {
        claimed = claimed.filter(|claimed| *claimed <= revision(&live));
    }
    let (copied, integrity) = match (claimed, copy.annotations().get(CHECKSUM)) {
        (Some(copied), None) => (copied, Integrity::Unverified),
        (Some(copied), Some(sum)) if *sum == checksum(copied, &copy) => {
            (copied, Integrity::Verified)
        }
        _ => (0, Integrity::Damaged),
    };
    let stored_as = copy.resource_version();
    let metadata =
        ObjectMeta { resource_version: Some(copied.to_string()), ..latest.metadata.clone() };
    Ok(Some(StoredCopy { original: ConfigMap { metadata, ..copy }, integrity, stored_as }))
}

/// Stores a last good copy. The write fails with a conflict if the copy has changed since
/// `replaced` was read.
pub async fn write(
    api: &Api<ConfigMap>,
    LastValid { config_map: original, is_certain }: &LastValid,
    replaced: Option<StoredCopy>,
) -> Result<(), Error> {
    let name = copy_name(original);
    let action = format!("keep the last good version of {}", original.name_any());
    let mut annotations = BTreeMap::from([(REVISION.into(), revision(original).to_string())]);
    if *is_certain {
        annotations.insert(CHECKSUM.into(), checksum(revision(original), original));
    }
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        resource_version: replaced.as_ref().and_then(|copy| copy.stored_as.clone()),
        labels: Some([(LABEL.into(), "true".into())].into()),
        annotations: Some(annotations),
        owner_references: Some(original.owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    let copy = ConfigMap { metadata, immutable: None, ..original.clone() };
    let params = PostParams::default();
    match replaced {
        Some(_) => call(action, api.replace(&name, &params, &copy)).await.map(drop),
        None => call(action, api.create(&params, &copy)).await.map(drop),
    }
}
