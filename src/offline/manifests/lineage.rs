//! The [`Lineage`] of a manifest's Pods, for the controllers that Kubernetes itself does not have.

use serde_json::{Value, json};

use super::templates::TemplatePath;
use super::{Manifest, UNKNOWN, text};
use crate::engine::kubernetes::{Lineage, OwnerRef, pod_pointer};

impl Lineage {
    /// The lineage of the Pods that `manifest` makes from `template`. `None` for a `PodTemplate`,
    /// which has no controller.
    pub fn of(manifest: &Manifest, template: &TemplatePath) -> Option<Self> {
        let (object, name) = (&manifest.object, manifest.name());
        let generated = format!("{name}-{UNKNOWN}");
        let itself = OwnerRef::to(manifest.text("/apiVersion"), manifest.kind(), &name);
        let child = |labels: &Value| itself.child(labels);
        // For the kinds that make Jobs, the map around the template is the Job's spec.
        let spec = template.above(1, object);
        let mode = text(spec, "/completionMode");

        Some(match manifest.group_and_kind() {
            ("", "PodTemplate") => return None,
            kind if pod_pointer(kind).is_some() => Self::built_in(itself, object),
            ("argoproj.io", "Rollout") => Self::by_replica_set_of(&itself),
            ("keda.sh", "ScaledJob") => {
                Self::by_job(&generated, spec, mode, child(&object["metadata"]["labels"]))
                    .labelled(&json!({"scaledjob.keda.sh/name": name}))
            }
            ("jobset.x-k8s.io", "JobSet") => {
                let part = text(template.above(3, object), "/name");
                let added = job_set_labels(&name, part);
                let mut metadata = child(&template.above(2, object)["metadata"]["labels"]);
                json_patch::merge(&mut metadata["labels"], &added);
                let mode = if mode.is_empty() { "Indexed" } else { mode };
                Self::by_job(&format!("{name}-{part}-0"), spec, mode, metadata).labelled(&added)
            }
            ("ray.io", "RayJob") if template.name == "spec.submitterPodTemplate" => {
                let labels = json!({
                    "ray.io/originated-from-cr-name": name,
                    "ray.io/originated-from-crd": "RayJob",
                    "app.kubernetes.io/created-by": "kuberay-operator",
                });
                Self::by_job(&name, &Value::Null, "", child(&labels))
            }
            ("ray.io", _) if let Some(lineage) = Self::by_ray(manifest, template) => lineage,
            _ => Self::by(itself).guessed(),
        })
    }

    /// The lineage of a Ray kind's Pods. A `RayJob` or `RayService` makes a `RayCluster`, and the
    /// cluster makes the Pods.
    fn by_ray(manifest: &Manifest, template: &TemplatePath) -> Option<Self> {
        let cluster = match manifest.kind() {
            "RayCluster" => manifest.name(),
            "RayJob" | "RayService" => format!("{}-{UNKNOWN}", manifest.name()),
            "RayCronJob" => format!("{}-{UNKNOWN}-{UNKNOWN}", manifest.name()),
            _ => return None,
        };
        let (role, group, prefix) = if template.pointer.ends_with("/headGroupSpec/template") {
            ("head", "headgroup", format!("{cluster}-head-"))
        } else {
            let group = template.above(1, &manifest.object)["groupName"].as_str()?;
            ("worker", group, format!("{cluster}-{group}-worker-"))
        };
        let mut labels = json!({
            "ray.io/is-ray-node": "yes",
            "ray.io/identifier": format!("{cluster}-{role}"),
            "app.kubernetes.io/name": "kuberay",
            "app.kubernetes.io/created-by": "kuberay-operator",
        });
        // The template may override the labels above, but not the three `fixed` labels.
        let own = &template.above(0, &manifest.object)["metadata"]["labels"];
        labels.as_object_mut()?.retain(|key, _| own.get(key).is_none());
        let fixed =
            json!({"ray.io/cluster": cluster, "ray.io/node-type": role, "ray.io/group": group});
        let mut lineage =
            Self::by(OwnerRef::to(manifest.text("/apiVersion"), "RayCluster", &cluster));
        lineage.metadata["generateName"] = prefix.to_lowercase().into();
        Some(lineage.labelled(&labels).labelled(&fixed))
    }
}

/// The labels of the first Job that `job_set` makes for its replicated job `part`.
fn job_set_labels(job_set: &str, part: &str) -> Value {
    json!({
        "jobset.sigs.k8s.io/jobset-name": job_set,
        "jobset.sigs.k8s.io/replicatedjob-name": part,
        "jobset.sigs.k8s.io/job-index": "0",
        "jobset.sigs.k8s.io/job-key": UNKNOWN,
    })
}
