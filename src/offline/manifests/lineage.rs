//! What a template's controller gives the Pod that it makes: owners, labels and a name.

use serde_json::{Value, json};

use super::templates::Template;
use super::{Manifest, UNKNOWN, text};
use crate::engine::kubernetes::{OwnerRef, pod_prefix};

pub struct Lineage {
    pub owner: OwnerRef,
    /// That owner's, if it is a Job or a ReplicaSet. Rules see no further than any other kind.
    pub owner_metadata: Option<Value>,
    /// For the Pod, over its template's.
    pub metadata: Value,
    pub is_guess: bool,
}

impl Lineage {
    /// `None` for a `PodTemplate`, which has no controller.
    pub fn of(manifest: &Manifest, template: &Template) -> Option<Self> {
        let (object, name) = (&manifest.object, manifest.name());
        let generated = format!("{name}-{UNKNOWN}");
        let itself = reference(manifest.text("/apiVersion"), manifest.kind(), &name);
        let child =
            |labels: &Value| json!({"ownerReferences": [to_json(&itself)], "labels": labels});
        // The spec of the Job, where there is one.
        let spec = template.above(1, object);
        let mode = text(spec, "/completionMode");

        Some(match manifest.group_and_kind() {
            ("", "PodTemplate") => return None,
            ("apps", "Deployment") | ("argoproj.io", "Rollout") => {
                Self::by(reference("apps/v1", "ReplicaSet", &generated))
                    .with_owner(child(&Value::Null))
                    .labelled(&json!({"pod-template-hash": UNKNOWN}))
            }
            ("apps", "ReplicaSet") => Self::by(itself).with_owner(object["metadata"].clone()),
            ("apps", "DaemonSet") | ("", "ReplicationController") => Self::by(itself),
            ("apps", "StatefulSet") => {
                let first = format!("{name}-0");
                let mut lineage = Self::by(itself).labelled(&json!({
                    "statefulset.kubernetes.io/pod-name": first,
                    "apps.kubernetes.io/pod-index": "0",
                }));
                lineage.metadata["name"] = first.into();
                lineage
            }
            ("batch", "Job") => Self::by_job(&name, spec, mode, object["metadata"].clone()),
            ("batch", "CronJob") => {
                let labels = &template.above(2, object)["metadata"]["labels"];
                Self::by_job(&generated, spec, mode, child(labels))
            }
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
            _ => Self { is_guess: true, ..Self::by(itself) },
        })
    }

    fn by(owner: OwnerRef) -> Self {
        let metadata = json!({
            "name": null,
            "generateName": format!("{}-", owner.name),
            "ownerReferences": [to_json(&owner)],
        });
        Self { owner, owner_metadata: None, metadata, is_guess: false }
    }

    fn by_job(name: &str, spec: &Value, completion_mode: &str, metadata: Value) -> Self {
        let mut lineage = Self::by(reference("batch/v1", "Job", name)).with_owner(metadata);
        lineage.metadata["generateName"] = pod_prefix(name, Some(completion_mode)).as_str().into();
        if spec["manualSelector"] == true {
            return lineage;
        }
        lineage.labelled(&json!({"job-name": name, "batch.kubernetes.io/job-name": name}))
    }

    /// A `RayJob` or `RayService` makes a `RayCluster`, and that makes the Pods.
    fn by_ray(manifest: &Manifest, template: &Template) -> Option<Self> {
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
        // The template may change those, but not the next three.
        let own = &template.above(0, &manifest.object)["metadata"]["labels"];
        labels.as_object_mut()?.retain(|key, _| own.get(key).is_none());
        let fixed =
            json!({"ray.io/cluster": cluster, "ray.io/node-type": role, "ray.io/group": group});
        let mut lineage = Self::by(reference(manifest.text("/apiVersion"), "RayCluster", &cluster));
        lineage.metadata["generateName"] = prefix.to_lowercase().into();
        Some(lineage.labelled(&labels).labelled(&fixed))
    }

    fn with_owner(self, metadata: Value) -> Self {
        Self { owner_metadata: Some(metadata), ..self }
    }

    fn labelled(mut self, labels: &Value) -> Self {
        json_patch::merge(&mut self.metadata["labels"], labels);
        self
    }
}

/// Those of the first Job that it makes for `part`.
fn job_set_labels(job_set: &str, part: &str) -> Value {
    json!({
        "jobset.sigs.k8s.io/jobset-name": job_set,
        "jobset.sigs.k8s.io/replicatedjob-name": part,
        "jobset.sigs.k8s.io/job-index": "0",
        "jobset.sigs.k8s.io/job-key": UNKNOWN,
    })
}

pub fn reference(api_version: &str, kind: &str, name: &str) -> OwnerRef {
    let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
    OwnerRef { api_version, kind, name, controller: true, ..OwnerRef::default() }
}

pub fn to_json(OwnerRef { api_version, kind, name, .. }: &OwnerRef) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true})
}
