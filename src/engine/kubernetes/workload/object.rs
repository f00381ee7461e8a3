//! A narrow view of a Pod or Job, read in one pass over the request. The API server has not
//! validated the object yet, so anything may be missing or null. Fields that few policies read stay
//! raw JSON until a rule reads them.

#![expect(clippy::zero_sized_map_values, reason = "serde reads a set from a list, not a map")]

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::engine::json::{bounded, null_as_default, read_raw};
use crate::engine::kubernetes::resources::quantity;
use crate::engine::kubernetes::{
    Labels, PodTerm, PodTerms, Preference, Required, Scheduling, Spread, Toleration,
};
use crate::engine::text::Text;

type RawAnnotations<'a> = BTreeMap<Text, &'a RawValue>;

/// A map of which only the keys matter.
type OtherKeys = BTreeMap<Text, IgnoredAny>;

/// A Pod, a Job or a pod template. One type serves them all, so the kind need not be known first.
#[derive(Deserialize)]
pub struct Object<'a> {
    #[serde(borrow)]
    pub(super) metadata: Option<WorkloadMetadata<'a>>,
    /// The spec is boxed, since serde copies a value once for each object around it.
    #[serde(borrow)]
    pub(super) spec: Option<Box<WorkloadSpec<'a>>>,
    #[serde(borrow)]
    pub(super) status: Option<WorkloadStatus<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkloadMetadata<'a> {
    pub name: Option<Text>,
    pub generate_name: Option<Text>,
    pub labels: Option<Labels>,
    #[serde(borrow)]
    pub annotations: Option<RawAnnotations<'a>>,
    pub owner_references: Option<Vec<OwnerRef>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkloadSpec<'a> {
    #[serde(borrow)]
    pub template: Option<Box<Object<'a>>>,
    pub suspend: Option<bool>,
    pub manual_selector: Option<bool>,
    pub completion_mode: Option<Text>,

    #[serde(borrow, default, deserialize_with = "bounded")]
    pub containers: Vec<Container<'a>>,
    #[serde(borrow, default, deserialize_with = "bounded")]
    pub init_containers: Vec<Container<'a>>,
    pub service_account_name: Option<Text>,
    /// The deprecated spelling of `serviceAccountName`, which manifests still use.
    pub service_account: Option<Text>,
    pub node_name: Option<Text>,
    pub os: Option<Os>,
    pub security_context: Option<SecurityContext>,
    pub node_selector: Option<Labels>,
    #[serde(default, deserialize_with = "bounded")]
    pub tolerations: Vec<Toleration>,
    pub affinity: Option<Affinity>,
    pub scheduler_name: Option<Text>,
    pub runtime_class_name: Option<Text>,
    pub overhead: Option<serde_json::Value>,
    pub priority_class_name: Option<Text>,
    pub priority: Option<i64>,
    pub preemption_policy: Option<Text>,
    #[serde(default, deserialize_with = "bounded")]
    pub topology_spread_constraints: Vec<Arc<Spread>>,
    pub host_network: Option<bool>,
    #[serde(borrow)]
    pub resources: Option<&'a RawValue>,
    pub scheduling_group: Option<IgnoredAny>,
}

impl WorkloadSpec<'_> {
    pub fn take_scheduling(&mut self, annotations: Option<RawAnnotations>) -> Scheduling {
        let Affinity { node, pod, anti, .. } = self.affinity.take().unwrap_or_default();
        let (node, pod, anti) =
            (node.unwrap_or_default(), pod.unwrap_or_default(), anti.unwrap_or_default());
        let annotations = annotations.into_iter().flatten();
        Scheduling {
            node_selector: self.node_selector.take().unwrap_or_default(),
            tolerations: std::mem::take(&mut self.tolerations),
            required: node.required,
            preferred: node.preferred,
            scheduler_name: self.scheduler_name.take(),
            runtime_class_name: self.runtime_class_name.take(),
            overhead: self.overhead.take(),
            priority_class_name: self.priority_class_name.take(),
            priority: self.priority,
            preemption_policy: self.preemption_policy.take(),
            spread: std::mem::take(&mut self.topology_spread_constraints),
            pod_terms: PodTerms([pod.required, pod.preferred, anti.required, anti.preferred]),
            annotations: annotations.map(|(key, raw)| (key, read_raw(Some(raw)))).collect(),
        }
    }
}

#[derive(Default, Deserialize)]
pub(super) struct WorkloadStatus<'a> {
    /// The number of a Job's active Pods. Nobody validates a new object's status, so it may be
    /// negative.
    pub active: Option<i64>,
    #[serde(borrow)]
    pub conditions: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Os {
    pub name: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SecurityContext {
    windows_options: Option<WindowsOptions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WindowsOptions {
    host_process: Option<bool>,
}

impl SecurityContext {
    pub fn is_host_process(&self) -> bool {
        self.windows_options.as_ref().is_some_and(|options| options.host_process == Some(true))
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Affinity {
    #[serde(rename = "nodeAffinity")]
    pub node: Option<NodeAffinity>,
    #[serde(rename = "podAffinity")]
    pub pod: Option<PodAffinityLists>,
    #[serde(rename = "podAntiAffinity")]
    pub anti: Option<PodAffinityLists>,
    #[serde(flatten)]
    pub others: OtherKeys,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Arc<Required>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, deserialize_with = "bounded")]
    pub preferred: Vec<Arc<Preference>>,
    #[serde(flatten)]
    pub others: OtherKeys,
}

#[derive(Default, Deserialize)]
pub(super) struct PodAffinityLists {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, deserialize_with = "bounded")]
    pub required: Vec<Arc<PodTerm>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, deserialize_with = "bounded")]
    pub preferred: Vec<Arc<PodTerm>>,
    #[serde(flatten)]
    pub others: OtherKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    #[serde(deserialize_with = "null_as_default")]
    pub controller: bool,
}

impl OwnerRef {
    /// The owner that an owner chain follows: the controller, or else the first of `owners`.
    pub fn principal(owners: &[Self]) -> Option<&Self> {
        owners.iter().find(|owner| owner.controller).or(owners.first())
    }

    pub fn is_job(&self) -> bool {
        self.kind == "Job" && self.api_version == "batch/v1"
    }

    /// Whether podplacer reads this owner from the cluster. It reads only Jobs and ReplicaSets,
    /// which keeps its access to the cluster small.
    pub fn is_looked_up(&self) -> bool {
        self.is_job() || (self.kind == "ReplicaSet" && self.api_version == "apps/v1")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container<'a> {
    #[serde(deserialize_with = "null_as_default")]
    pub name: Text,
    #[serde(deserialize_with = "null_as_default")]
    pub image: Text,
    #[serde(borrow)]
    command: Option<&'a RawValue>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    #[serde(borrow)]
    env: Option<&'a RawValue>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
    #[serde(rename = "securityContext")]
    pub(super) security_context: Option<SecurityContext>,
}

impl Container<'_> {
    /// The container's command, followed by its arguments.
    pub fn command_line(&self) -> Vec<String> {
        let mut words: Vec<String> = read_raw(self.command);
        words.append(&mut read_raw(self.args));
        words
    }

    /// The literal value of the environment variable `name`. The last definition wins, as it does
    /// in the container.
    pub fn env(&self, name: &str) -> Option<Text> {
        #[derive(Deserialize)]
        struct EnvVariable {
            name: Text,
            value: Option<Text>,
        }
        let variables: Vec<EnvVariable> = read_raw(self.env);
        variables.into_iter().rfind(|variable| variable.name == name)?.value
    }

    /// The names of the resources that the container requests or limits.
    pub fn resource_names(&self) -> impl Iterator<Item = Text> {
        self.resources().map(|(name, _)| name)
    }

    /// Whether the container asks for more than zero of `resource`.
    pub(super) fn requests(&self, resource: &str) -> bool {
        let is_above_zero = |raw: &RawValue| {
            quantity(raw.get().trim_matches('"')).is_some_and(|amount| amount > 0.0)
        };
        self.resources().any(|(name, amount)| name == resource && is_above_zero(amount))
    }

    fn resources(&self) -> impl Iterator<Item = (Text, &RawValue)> {
        amounts_in(self.resources)
    }
}

/// The requests and then the limits in the `resources` of a container or a Pod.
pub(super) fn amounts_in(resources: Option<&RawValue>) -> impl Iterator<Item = (Text, &RawValue)> {
    #[derive(Default, Deserialize)]
    struct RawResources<'a> {
        #[serde(borrow)]
        requests: Option<BTreeMap<Text, &'a RawValue>>,
        #[serde(borrow)]
        limits: Option<BTreeMap<Text, &'a RawValue>>,
    }
    let RawResources { requests, limits } = read_raw(resources);
    requests.into_iter().chain(limits).flatten()
}
