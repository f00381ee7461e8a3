//! The narrow view of claims and volumes that a scan and an eviction share.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::kubernetes::Required;
use crate::engine::text::Text;

/// The fields of a `PersistentVolumeClaim` or a `PersistentVolume` that bear on moving a Pod.
#[derive(Deserialize)]
pub struct ClaimOrVolume {
    pub metadata: StorageMetadata,
    pub spec: StorageSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageMetadata {
    pub namespace: Text,
    pub name: Text,
    pub deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageSpec {
    pub volume_name: Text,
    pub access_modes: Vec<Text>,
    pub node_affinity: VolumeAffinity,
    pub host_path: Option<HostPathSource>,
}

#[derive(Deserialize)]
pub struct HostPathSource {
    pub path: Text,
}

#[derive(Default, Deserialize)]
pub struct VolumeAffinity {
    pub required: Option<Arc<Required>>,
}
