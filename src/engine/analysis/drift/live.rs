//! What a stored Pod tells beyond its placement. Admission has no need to read it.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::storage::{Container, PodVolume, Storage};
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
    pub storage: Storage,
    pub obstacle: Option<Obstacle>,
    pub is_ready: bool,
    /// It has finished, or is being deleted.
    pub is_ending: bool,
}

/// Why a Pod has no node.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Gated,
    /// The scheduler has tried it, and found no place.
    Unschedulable,
}

impl LivePod {
    /// The volumes whose data would be deleted with it.
    pub fn lost(&self) -> &[String] {
        if self.node.is_some() { &self.storage.scratch } else { &[] }
    }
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
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    scheduling_gates: Vec<IgnoredAny>,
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
    reason: Text,
}

impl From<StoredPod> for LivePod {
    fn from(StoredPod { metadata, spec, status }: StoredPod) -> Self {
        let is_set = |owner: &OwnerRef| {
            owner.controller
                && owner.api_version == "apps/v1"
                && matches!(&*owner.kind, "ReplicaSet" | "StatefulSet")
        };
        let containers = spec.containers.iter().chain(&spec.init_containers);
        let condition = |name: &str| status.conditions.iter().find(|it| it.r#type == name);
        let obstacle = match condition("PodScheduled") {
            _ if !spec.scheduling_gates.is_empty() => Some(Obstacle::Gated),
            Some(it) if it.reason == "Unschedulable" => Some(Obstacle::Unschedulable),
            _ => None,
        };
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            set: metadata.owner_references.into_iter().find(is_set),
            revision: metadata.labels.revision,
            node: spec.node_name,
            storage: Storage::of(spec.volumes, containers),
            obstacle,
            is_ready: condition("Ready").is_some_and(|it| it.status == "True"),
            is_ending: metadata.deletion_timestamp.is_some()
                || matches!(&*status.phase, "Succeeded" | "Failed"),
        }
    }
}
