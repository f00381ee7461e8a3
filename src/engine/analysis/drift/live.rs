//! What a stored Pod tells beyond its placement. Admission reads none of these fields.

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
    /// The revision of the StatefulSet's template that the Pod was made from.
    pub revision: Option<Text>,
    /// The Pod's `creationTimestamp`.
    pub created: Text,
    pub node: Option<Text>,
    /// Whether the Pod was created with a `nodeName`, and not bound to its node later.
    pub came_with_node: bool,
    pub storage: Storage,
    pub obstacle: Option<Obstacle>,
    /// The annotation or priority class by which the Pod asks not to be evicted.
    pub opt_out: Option<String>,
    pub is_ready: bool,
    /// Whether the Pod has finished, or is being deleted.
    pub is_ending: bool,
}

/// Why a Pod has no node.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Gated,
    /// The scheduler has tried the Pod, and found no place.
    Unschedulable,
}

impl LivePod {
    /// The volumes whose data would be deleted with the Pod.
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
    annotations: OptOuts,
    owner_references: Vec<OwnerRef>,
    creation_timestamp: Option<Text>,
    deletion_timestamp: Option<IgnoredAny>,
    managed_fields: Vec<ManagedFields>,
}

/// The fields that one client has set. Binding a Pod to a node records nothing there, and creating
/// the Pod with a `nodeName` does.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    #[serde(rename = "fieldsV1")]
    fields: ManagedPod,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedPod {
    #[serde(rename = "f:spec")]
    spec: ManagedSpec,
}

#[derive(Default, Deserialize)]
struct ManagedSpec {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct RevisionLabel {
    #[serde(rename = "controller-revision-hash")]
    revision: Option<Text>,
}

#[derive(Default, Deserialize)]
struct OptOuts {
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<Text>,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
    safe_to_evict: Option<Text>,
    #[serde(rename = "descheduler.alpha.kubernetes.io/prefer-no-eviction")]
    prefer_no_eviction: Option<IgnoredAny>,
}

impl OptOuts {
    fn first(&self, priority_class: &str) -> Option<String> {
        // Karpenter also takes a duration for its annotation.
        if self.do_not_disrupt.as_ref().is_some_and(|value| value != "false") {
            Some("karpenter.sh/do-not-disrupt".into())
        } else if self.safe_to_evict.as_deref() == Some("false") {
            Some("cluster-autoscaler.kubernetes.io/safe-to-evict=false".into())
        } else if self.prefer_no_eviction.is_some() {
            Some("descheduler.alpha.kubernetes.io/prefer-no-eviction".into())
        } else {
            priority_class
                .starts_with("system-")
                .then(|| format!("priority class {priority_class}"))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    priority_class_name: Text,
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
        let condition = |name: &str| status.conditions.iter().find(|found| found.r#type == name);
        let obstacle = match condition("PodScheduled") {
            _ if !spec.scheduling_gates.is_empty() => Some(Obstacle::Gated),
            Some(scheduled) if scheduled.reason == "Unschedulable" => Some(Obstacle::Unschedulable),
            _ => None,
        };
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            set: metadata.owner_references.into_iter().find(is_set),
            revision: metadata.labels.revision,
            created: metadata.creation_timestamp.unwrap_or_default(),
            node: spec.node_name,
            came_with_node: (metadata.managed_fields.iter())
                .any(|managed| managed.fields.spec.node_name.is_some()),
            storage: Storage::of(spec.volumes, containers),
            obstacle,
            opt_out: metadata.annotations.first(&spec.priority_class_name),
            is_ready: condition("Ready").is_some_and(|ready| ready.status == "True"),
            is_ending: metadata.deletion_timestamp.is_some()
                || matches!(&*status.phase, "Succeeded" | "Failed"),
        }
    }
}
