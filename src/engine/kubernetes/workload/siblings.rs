//! Tells the labels that a Pod shares with its siblings from the labels that set it apart.

use super::{UNKNOWN, Workload};
use crate::engine::kubernetes::Labels;

/// The labels whose values differ between siblings. A selector with one of them would miss some
/// siblings, or all. A Deployment's `pod-template-hash` is not listed: a rollout starts new Pods
/// before it stops old ones, and would stall if the old ones kept them off every node.
const PER_POD_LABELS: &[&str] = &[
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "batch.kubernetes.io/job-completion-index",
    // Kubernetes copies these two from the Pod's node.
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "ray.io/worker-group-replica-index",
    "ray.io/worker-group-replica-name",
    "ray.io/replica-host-index",
    "spark-exec-id",
    // Each of the remaining labels names a run or an attempt that has a single Pod.
    "tekton.dev/taskRun",
    "tekton.dev/taskRunUID",
    "buildrun.shipwright.io/name",
    "job.runner.gitlab.com/pod",
    "acme.cert-manager.io/http-domain",
    "acme.cert-manager.io/http-token",
    "velero.io/data-upload",
    "velero.io/data-download",
    "map_index",
    "try_number",
];

/// The labels that name an application. A Pod that is written by hand is often named after its
/// application, and still shares the label.
const APPLICATION_LABELS: [&str; 3] =
    ["app", "app.kubernetes.io/name", "app.kubernetes.io/instance"];

impl Workload<'_> {
    /// Those of the Pod's `labels` that its siblings have too, as far as the values are known.
    pub fn shared_with_siblings(&self, mut labels: Labels) -> Labels {
        let own_name = self.pod_names.0.as_ref();
        labels.retain(|key, value| {
            let names_application =
                self.owners.is_empty() && APPLICATION_LABELS.contains(&key.as_str());
            !PER_POD_LABELS.contains(&key.as_str())
                && !value.contains(UNKNOWN)
                && (own_name != Some(value) || names_application)
        });
        labels
    }
}
