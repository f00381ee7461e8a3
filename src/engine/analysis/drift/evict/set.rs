//! A ReplicaSet or StatefulSet with its Pods: whether it would make a Pod again, and what Pod.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Reason;
use crate::engine::analysis::drift::{Difference, LivePod};
use crate::engine::analysis::renewal::{PodTemplate, Renewal};
use crate::engine::kubernetes::{LabelSelector, OwnerRef, Requirement, Scheduling, Selector};
use crate::engine::placement::Decision;
use crate::engine::text::Text;

/// A Pod, and what the policy makes of it now.
#[derive(Clone, Default)]
pub struct JudgedPod {
    pub live: LivePod,
    pub difference: Option<Difference>,
    /// The placement of a new Pod, as the scheduler would see it.
    pub wanted: Scheduling,
}

impl JudgedPod {
    pub fn new(live: LivePod, pod: &Renewal, decision: &Decision) -> Self {
        Self { live, difference: pod.difference(decision), wanted: decision.as_scheduled() }
    }
}

/// A set's Pods by name, but for those that have finished or are being deleted.
pub type Siblings = BTreeMap<Text, JudgedPod>;

pub struct Set {
    pub owner: LiveOwner,
    /// The Deployment that controls the set, if it is a ReplicaSet.
    pub deployment: Option<LiveOwner>,
    pub pods: Arc<Siblings>,
}

/// A Deployment, ReplicaSet or StatefulSet. The fields that they share have the same names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LiveOwner {
    kind: Text,
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Text,
    uid: Text,
    generation: i64,
    owner_references: Vec<OwnerRef>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: usize,
    selector: LabelSelector,
    template: Value,
    min_ready_seconds: u64,
    paused: bool,
    strategy: Strategy,
    pod_management_policy: Text,
    ordinals: Ordinals,
    volume_claim_templates: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strategy {
    r#type: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    replicas: usize,
    updated_replicas: usize,
    available_replicas: usize,
    update_revision: Option<Text>,
}

impl LiveOwner {
    /// Whether this is the owner that `reference` means, and not a namesake or on its way out.
    pub fn answers_to(&self, reference: &OwnerRef) -> bool {
        self.metadata.uid == reference.uid && self.metadata.deletion_timestamp.is_none()
    }

    pub fn deployment(&self) -> Option<&OwnerRef> {
        (self.metadata.owner_references.iter()).find(|owner| {
            owner.controller && owner.kind == "Deployment" && owner.api_version == "apps/v1"
        })
    }

    pub fn selector(&self) -> Selector {
        let LabelSelector { match_labels, match_expressions } = self.spec.selector.clone();
        let labels = match_labels.into_iter().map(|(key, value)| Requirement::equals(key, value));
        Selector(labels.chain(match_expressions).collect())
    }

    pub fn replicas(&self) -> usize {
        self.spec.replicas
    }

    /// Whether all of a Deployment's Pods are of its latest template, and available.
    pub(super) fn has_rolled_out(&self) -> bool {
        let Status { replicas, updated_replicas, available_replicas, .. } = self.status;
        self.is_settled() && updated_replicas == replicas && available_replicas >= self.replicas()
    }

    fn is_settled(&self) -> bool {
        self.status.observed_generation.is_none_or(|seen| seen >= self.metadata.generation)
    }
}

impl Set {
    pub fn template(&self) -> Option<PodTemplate> {
        PodTemplate::read(&self.owner.spec.template.to_string())
    }

    /// The name of the set's Deployment, if that stops all old Pods before it starts a new one.
    pub(super) fn recreating_deployment(&self) -> Option<&Text> {
        let deployment = self.deployment.as_ref()?;
        (deployment.spec.strategy.r#type == "Recreate").then_some(&deployment.metadata.name)
    }

    pub(super) fn replicas(&self) -> usize {
        self.owner.replicas()
    }

    /// The set's Pods, but for those of a StatefulSet that are to be scaled away.
    pub(super) fn wanted_pods(&self) -> impl Iterator<Item = &LivePod> {
        // Which Pods a ReplicaSet would drop is not known, so each is judged as if it were alone.
        self.pods.values().map(|pod| &pod.live).filter(|pod| self.wants(&pod.name, 0))
    }

    /// Whether the set's Deployment wants Pods that another ReplicaSet is to make.
    pub(super) fn is_superseded(&self) -> bool {
        self.deployment.as_ref().is_some_and(|deployment| deployment.replicas() > self.replicas())
    }

    /// How long a new Pod must have been ready before it counts.
    pub(super) fn min_ready(&self) -> Duration {
        Duration::from_secs(self.owner.spec.min_ready_seconds)
    }

    /// The ordinal in the name of a StatefulSet's Pod. Such a Pod comes back under the same name.
    pub(super) fn ordinal(&self, pod: &str) -> Option<usize> {
        let (_, ordinal) = pod.rsplit_once('-').filter(|_| self.owner.kind == "StatefulSet")?;
        ordinal.parse().ok()
    }

    /// Whether the set wants a Pod in the place of `pod`, while it has `others` besides.
    pub(super) fn wants(&self, pod: &str, others: usize) -> bool {
        let Spec { replicas, ordinals: Ordinals { start }, .. } = self.owner.spec;
        self.ordinal(pod)
            .map_or(others < replicas, |ordinal| (start..start + replicas).contains(&ordinal))
    }

    /// Whether the set would make `pod` again at once, and from the same template.
    pub(super) fn would_replace(
        &self,
        pod: &LivePod,
        is_ready: impl Fn(&LivePod) -> bool,
    ) -> Result<(), Reason> {
        if !self.deployment.iter().chain([&self.owner]).all(LiveOwner::is_settled) {
            return Err(Reason::Unsettled);
        }
        if !self.wants(&pod.name, self.pods.len().saturating_sub(1)) {
            return Err(Reason::ScalingDown);
        }
        // A Pod without a node serves nobody, and may be the very thing that a rollout is stuck on.
        if pod.node.is_some() {
            if self.deployment.as_ref().is_some_and(|deployment| deployment.spec.paused) {
                return Err(Reason::Paused);
            } else if self.is_rolling_out() {
                return Err(Reason::RollingOut);
            }
        }
        self.awaited_before(pod, is_ready).map_or(Ok(()), |name| Err(Reason::Ordered(name)))
    }

    fn is_rolling_out(&self) -> bool {
        let is_outdated =
            |latest| self.wanted_pods().any(|pod| pod.revision.as_ref() != Some(latest));
        self.deployment
            .as_ref()
            .is_some_and(|LiveOwner { status, .. }| status.updated_replicas < status.replicas)
            || self.owner.status.update_revision.as_ref().is_some_and(is_outdated)
    }

    /// The earlier Pod that is missing or not ready, and for which an ordered StatefulSet would wait.
    fn awaited_before(&self, pod: &LivePod, is_ready: impl Fn(&LivePod) -> bool) -> Option<Text> {
        let LiveOwner { metadata, spec, .. } = &self.owner;
        let last = self.ordinal(&pod.name).filter(|_| spec.pod_management_policy != "Parallel")?;
        let ready = self.wanted_pods().filter(|pod| is_ready(pod));
        let ready: HashSet<_> = ready.filter_map(|pod| self.ordinal(&pod.name)).collect();
        let awaited = (spec.ordinals.start..last).find(|ordinal| !ready.contains(ordinal))?;
        Some(format!("{}-{awaited}", metadata.name).into())
    }

    /// The Pod that the set would ask for in the place of `pod`, but for the name.
    pub fn new_pod(&self, pod: &LivePod) -> Value {
        let LiveOwner { kind, metadata: Metadata { name, uid, .. }, spec, .. } = &self.owner;
        let template = &spec.template["metadata"];
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true});
        let mut new = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": format!("{name}-"),
                "labels": template["labels"],
                "annotations": template["annotations"],
                "ownerReferences": [owner],
            },
            "spec": spec.template["spec"],
        });
        let Some(ordinal) = self.ordinal(&pod.name) else { return new };

        // Even a dry run is refused a name that is taken.
        new["metadata"]["name"] = format!("{name}-{}", i32::MAX).into();
        let labels = &mut new["metadata"]["labels"];
        labels["statefulset.kubernetes.io/pod-name"] = json!(pod.name);
        labels["apps.kubernetes.io/pod-index"] = ordinal.to_string().into();
        labels["controller-revision-hash"] = json!(pod.revision.clone().unwrap_or_default());
        let claims = spec
            .volume_claim_templates
            .iter()
            .filter_map(|claim| claim["metadata"]["name"].as_str());
        let mut volumes = new["spec"]["volumes"].as_array().cloned().unwrap_or_default();
        for claim in claims {
            volumes.retain(|volume| volume["name"] != claim);
            let source = json!({"claimName": format!("{claim}-{}", pod.name)});
            volumes.push(json!({"name": claim, "persistentVolumeClaim": source}));
        }
        new["spec"]["volumes"] = volumes.into();
        new
    }
}
