//! Objects that have no pod template, though their controller probably makes Pods from them.

use serde_json::Value;

use super::Manifest;
use super::templates::is_left_out;

/// Kinds that make Pods even with none of [`HINTS`] in their spec.
const KINDS: [&str; 12] = [
    "TrainJob",
    "Prometheus",
    "PrometheusAgent",
    "Alertmanager",
    "ThanosRuler",
    "VirtualMachine",
    "VirtualMachineInstance",
    "PipelineRun",
    "TaskRun",
    "Workflow",
    "CronWorkflow",
    "InferenceService",
];

/// Keys that a spec has, at some depth, mostly in order to hand them on to Pods.
const HINTS: [&str; 10] = [
    "nodeSelector",
    "tolerations",
    "affinity",
    "topologySpreadConstraints",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "replicas",
    "instances",
    "image",
];

/// API groups that use the [`HINTS`] for other things, or whose Pods are judged in another way.
const OTHER_GROUPS: [&str; 7] = [
    "k8s.io",
    "karpenter.sh",
    "shipwright.io",
    "cilium.io",
    "metallb.io",
    "projectcalico.org",
    "toolkit.fluxcd.io",
];

impl Manifest {
    /// Whether the object's controller probably makes Pods, though no pod template was found in the
    /// object.
    pub(super) fn probably_makes_pods(&self) -> bool {
        let (group, kind) = self.group_and_kind();
        // Only Kubernetes' own groups have no dot.
        let is_custom = group.contains('.') && !OTHER_GROUPS.iter().any(|end| group.ends_with(end));
        is_custom && (KINDS.contains(&kind) || has_hint(&self.object["spec"]))
    }
}

fn has_hint(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_hint),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| HINTS.contains(&&**key) || (!is_left_out(key) && has_hint(field))),
        _ => false,
    }
}
