//! What a stored Pod tells beyond its placement. Admission has no need to read it.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;

#[derive(Clone, Default, Deserialize)]
#[serde(from = "StoredPod")]
pub struct LivePod {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    /// The ReplicaSet or StatefulSet that makes another when this one goes.
    pub set: Option<OwnerRef>,
    /// Of a StatefulSet's template.
    pub revision: Option<Text>,
    pub node: Option<Text>,
    /// Those that a new Pod would mount too. An ephemeral volume's claim goes with its Pod.
    pub claims: Vec<Text>,
    pub is_gated: bool,
    pub is_ready: bool,
    /// It has finished, or is being deleted.
    pub is_ending: bool,
}

#[derive(Deserialize)]
struct StoredPod {
    metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Text,
    name: Text,
    uid: Text,
    labels: RevisionLabel,
    owner_references: Vec<OwnerRef>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct RevisionLabel {
    #[serde(rename = "controller-revision-hash")]
    revision: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<Text>,
    volumes: Vec<PodVolume>,
    scheduling_gates: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodVolume {
    persistent_volume_claim: Option<ClaimSource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Text,
    status: Text,
}

impl From<StoredPod> for LivePod {
    fn from(StoredPod { metadata, spec, status }: StoredPod) -> Self {
        let is_set = |owner: &OwnerRef| {
            owner.controller
                && owner.api_version == "apps/v1"
                && matches!(&*owner.kind, "ReplicaSet" | "StatefulSet")
        };
        let claims = spec.volumes.into_iter().filter_map(|it| it.persistent_volume_claim);
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            set: metadata.owner_references.into_iter().find(is_set),
            revision: metadata.labels.revision,
            node: spec.node_name,
            claims: claims.map(|it| it.claim_name).collect(),
            is_gated: !spec.scheduling_gates.is_empty(),
            is_ready: status
                .conditions
                .iter()
                .any(|it| it.r#type == "Ready" && it.status == "True"),
            is_ending: metadata.deletion_timestamp.is_some()
                || matches!(&*status.phase, "Succeeded" | "Failed"),
        }
    }
}
