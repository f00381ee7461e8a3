//! What a template's controller gives the Pod that it makes: owners, labels and a name.

use serde_json::{Value, json};

use super::{OwnerRef, UNKNOWN, pod_prefix};

pub struct Lineage {
    pub owner: OwnerRef,
    /// The owner's metadata, if the owner is a Job or a ReplicaSet. Rules see no further than an
    /// owner of any other kind.
    owner_metadata: Option<Value>,
    /// The metadata that the controller gives the Pod, over the template's own.
    pub metadata: Value,
    pub is_guess: bool,
}

impl Lineage {
    /// The lineage of the Pods of `object`, which has one of Kubernetes' own kinds. `itself` is an
    /// owner reference to `object`.
    pub fn built_in(itself: OwnerRef, object: &Value) -> Self {
        let name = itself.name.clone();
        let by_job = |name: &str, job: &Value, metadata| {
            let mode = job["spec"]["completionMode"].as_str().unwrap_or_default();
            Self::by_job(name, &job["spec"], mode, metadata)
        };
        match &*itself.kind {
            "Deployment" => Self::by_replica_set_of(&itself),
            "ReplicaSet" => Self::by(itself).with_owner(object["metadata"].clone()),
            "StatefulSet" => {
                let first = format!("{name}-0");
                let mut lineage = Self::by(itself).labelled(&json!({
                    "statefulset.kubernetes.io/pod-name": first,
                    "apps.kubernetes.io/pod-index": "0",
                }));
                lineage.metadata["name"] = first.into();
                lineage
            }
            "Job" => by_job(&name, object, object["metadata"].clone()),
            "CronJob" => {
                let job = &object["spec"]["jobTemplate"];
                by_job(&format!("{name}-{UNKNOWN}"), job, itself.child(&job["metadata"]["labels"]))
            }
            _ => Self::by(itself),
        }
    }

    pub fn by(owner: OwnerRef) -> Self {
        let metadata = json!({
            "name": null,
            "generateName": format!("{}-", owner.name),
            "ownerReferences": [owner.to_json()],
        });
        Self { owner, owner_metadata: None, metadata, is_guess: false }
    }

    pub fn by_replica_set_of(parent: &OwnerRef) -> Self {
        Self::by(OwnerRef::to("apps/v1", "ReplicaSet", &format!("{}-{UNKNOWN}", parent.name)))
            .with_owner(parent.child(&Value::Null))
            .labelled(&json!({"pod-template-hash": UNKNOWN}))
    }

    pub fn by_job(name: &str, spec: &Value, completion_mode: &str, metadata: Value) -> Self {
        let mut lineage = Self::by(OwnerRef::to("batch/v1", "Job", name)).with_owner(metadata);
        lineage.metadata["generateName"] = pod_prefix(name, Some(completion_mode)).as_str().into();
        if spec["manualSelector"] == true {
            return lineage;
        }
        lineage.labelled(&json!({"job-name": name, "batch.kubernetes.io/job-name": name}))
    }

    fn with_owner(self, metadata: Value) -> Self {
        Self { owner_metadata: Some(metadata), ..self }
    }

    pub fn labelled(mut self, labels: &Value) -> Self {
        json_patch::merge(&mut self.metadata["labels"], labels);
        self
    }

    pub fn guessed(self) -> Self {
        Self { is_guess: true, ..self }
    }

    /// The Pod that is made from `template`.
    pub fn pod(&self, template: &Value) -> Value {
        let mut pod = template.clone();
        json_patch::merge(&mut pod, &json!({"metadata": self.metadata}));
        pod
    }

    /// The metadata of the Pod's Job or ReplicaSet. An owner without labels takes the labels of its
    /// `template`.
    pub fn owner_metadata(&self, template: &Value) -> Option<Value> {
        let mut metadata = self.owner_metadata.clone()?;
        if metadata["labels"].is_null() || metadata["labels"] == json!({}) {
            json_patch::merge(&mut metadata, &json!({"labels": template["metadata"]["labels"]}));
        }
        Some(metadata)
    }
}

impl OwnerRef {
    /// A reference to a controller whose UID is not known.
    pub fn to(api_version: &str, kind: &str, name: &str) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        Self { api_version, kind, name, controller: true, ..Self::default() }
    }

    pub fn to_json(&self) -> Value {
        let Self { api_version, kind, name, .. } = self;
        json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true})
    }

    /// The metadata of an object that this owner makes.
    pub fn child(&self, labels: &Value) -> Value {
        json!({"ownerReferences": [self.to_json()], "labels": labels})
    }
}
