//! The Pod that an object will create, with the labels and owners that its controller will give it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Manifest, Manifests, UNKNOWN, json_text, text};
use crate::engine::fields::patch;
use crate::engine::kubernetes::{
    Facts, Kind, OwnerFacts, OwnerRef, Scheduling, Workload, pod_prefix,
};
use crate::engine::placement::Options;
use crate::engine::policy::{Attribute, Condition, Policy, Rule};
use crate::engine::yaml::Diagnostic;

pub enum Creates<'m> {
    Nothing,
    Pod(FuturePod<'m>),
    /// Its own controller would reject it, for this reason.
    Invalid(String),
}

pub struct FuturePod<'m> {
    pub(super) manifest: &'m Manifest,
    json: String,
    /// Where the Pod is written in the manifest, if it is.
    template: Option<String>,
    owner: Option<(OwnerRef, Arc<OwnerFacts>)>,
    /// What had to be assumed, for want of a manifest.
    pub(super) assumptions: Vec<String>,
    /// The object that would say what its containers are, if that is not among the manifests.
    pub(super) containers_in: Option<String>,
}

impl Manifests {
    pub fn creates<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        match manifest.group_and_kind() {
            ("shipwright.io", "Build" | "BuildRun") => return self.shipwright_pod(manifest),
            ("", "Pod") => {
                let pod = FuturePod::new(manifest, &manifest.object);
                return Ok(Creates::Pod(FuturePod { template: Some(String::new()), ..pod }));
            }
            _ => {}
        }
        match (manifest.group_and_kind(), &templates(&manifest.object, "")[..]) {
            (_, [first, others @ ..]) => {
                let mut pod = from_template(manifest, first)?;
                let passed_over =
                    |it| format!("the pod template at {it} is not judged, only {first}");
                pod.assumptions.extend(others.iter().map(passed_over));
                Ok(Creates::Pod(pod))
            }
            (
                ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
                | ("batch", "Job" | "CronJob")
                | ("", "PodTemplate"),
                [],
            ) => Err(manifest.error("it has no pod template with `containers`")),
            (_, []) => Ok(Creates::Nothing),
        }
    }
}

/// Pointers to the pod templates under `value`, which is at `pointer`. Lists are not searched:
/// there, policy engines keep patterns that only look like templates.
fn templates(value: &Value, pointer: &str) -> Vec<String> {
    let mut found = Vec::new();
    let fields = value.as_object().into_iter().flatten();
    for (key, field) in fields.filter(|(key, field)| field.is_object() && *key != "status") {
        let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        if key.to_lowercase().ends_with("template") && field.pointer("/spec/containers").is_some() {
            found.push(pointer);
        } else {
            found.extend(templates(field, &pointer));
        }
    }
    found
}

fn from_template<'m>(manifest: &'m Manifest, pointer: &str) -> Result<FuturePod<'m>, Diagnostic> {
    let at = |pointer: &str| manifest.object.pointer(pointer).cloned().unwrap_or_default();
    let (mut pod, name) = (at(pointer), manifest.name());
    let generated = format!("{name}-{UNKNOWN}");
    let template = Some(pointer.to_owned());
    if manifest.group_and_kind() == ("", "PodTemplate") {
        // It has no controller, so it does not own what is made from it.
        json_patch::merge(&mut pod, &json!({"metadata": {"name": generated}}));
        return Ok(FuturePod { template, ..FuturePod::new(manifest, &pod) });
    }
    let own_labels = at(&format!("{pointer}/metadata/labels"));
    let itself = reference(manifest.text("/apiVersion"), manifest.kind(), &name);
    let job_labels = |job: &str| json!({"job-name": job, "batch.kubernetes.io/job-name": job});

    // The Pod's direct owner, that owner's metadata, and the labels that it adds.
    let (owner, metadata, added) = match manifest.group_and_kind() {
        ("apps", "Deployment") | ("argoproj.io", "Rollout") => (
            reference("apps/v1", "ReplicaSet", &generated),
            json!({"ownerReferences": [itself]}),
            json!({"pod-template-hash": UNKNOWN}),
        ),
        ("batch", "CronJob") => (
            reference("batch/v1", "Job", &generated),
            json!({"ownerReferences": [itself], "labels": at("/spec/jobTemplate/metadata/labels")}),
            job_labels(&generated),
        ),
        ("keda.sh", "ScaledJob") => {
            let mut added = job_labels(&generated);
            added["scaledjob.keda.sh/name"] = name.as_str().into();
            let metadata = json!({"ownerReferences": [itself], "labels": at("/metadata/labels")});
            (reference("batch/v1", "Job", &generated), metadata, added)
        }
        ("batch", "Job") if at("/spec/manualSelector") != true => {
            (itself, at("/metadata"), job_labels(&name))
        }
        ("apps", "StatefulSet") => (
            itself,
            at("/metadata"),
            json!({
                "statefulset.kubernetes.io/pod-name": format!("{name}-0"),
                "apps.kubernetes.io/pod-index": "0",
            }),
        ),
        _ => (itself, at("/metadata"), json!({})),
    };
    let mut metadata = manifest.read::<Option<ObjectMeta>>(&metadata)?.unwrap_or_default();
    if metadata.labels.as_ref().is_none_or(std::collections::BTreeMap::is_empty) {
        // A Job or ReplicaSet without labels takes its template's.
        metadata.labels = manifest.read::<ObjectMeta>(&json!({"labels": own_labels}))?.labels;
    }
    let mut from_controller = json!({"name": null, "labels": added, "ownerReferences": [owner]});
    let mode = ["/spec/completionMode", "/spec/jobTemplate/spec/completionMode"]
        .map(|it| manifest.text(it))
        .concat();
    match manifest.group_and_kind() {
        ("apps", "StatefulSet") => from_controller["name"] = format!("{name}-0").into(),
        _ => {
            from_controller["generateName"] =
                pod_prefix(text(&owner, "/name"), Some(&mode)).as_str().into()
        }
    }
    json_patch::merge(&mut pod, &json!({"metadata": from_controller}));
    let owner = Some((manifest.read(&owner)?, Arc::new(metadata.into())));
    Ok(FuturePod { template, owner, ..FuturePod::new(manifest, &pod) })
}

pub(super) fn reference(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true})
}

impl<'m> FuturePod<'m> {
    pub(super) fn new(manifest: &'m Manifest, pod: &Value) -> Self {
        let json = json_text(pod.clone());
        Self {
            manifest,
            json,
            template: None,
            owner: None,
            assumptions: vec![],
            containers_in: None,
        }
    }

    /// What had to be assumed, as far as it matters to `policy`.
    pub fn assumptions(&self, policy: &Policy) -> Vec<String> {
        let reads_containers = |_: &&String| {
            let mut conditions = policy.rules().flat_map(Rule::conditions);
            conditions.any(|it| {
                matches!(
                    it,
                    Condition::Attribute(
                        Attribute::Container | Attribute::Image | Attribute::Resource,
                        _
                    )
                )
            })
        };
        let unknown = self.containers_in.as_ref().filter(reads_containers).map(|object| {
            format!("{object} is not among the manifests, so `container`, `image` and `resource` match nothing")
        });
        self.assumptions.iter().cloned().chain(unknown).collect()
    }

    pub fn workload(&self) -> Result<Workload<'_>, Diagnostic> {
        Workload::new(
            Kind::Pod,
            &self.manifest.namespace,
            self.manifest.parse(&self.json)?,
            &self.json,
        )
        .ok_or_else(|| self.manifest.error("it has no `spec`"))
    }

    /// What is known without a look-up.
    pub fn facts(&self) -> Facts {
        let owners = self.owner.clone().map(|(owner, facts)| (owner, Some(facts)));
        Facts { owners: owners.into_iter().collect(), ..Facts::default() }
    }

    /// A Pod that comes from a cluster got its `nodeName` from the scheduler, after admission.
    pub fn is_stored(&self) -> bool {
        self.template.as_deref() == Some("") && !self.manifest.text("/metadata/uid").is_empty()
    }

    pub fn options(&self) -> Options {
        Options { is_stored: self.is_stored(), ..Options::default() }
    }

    /// The Pod's spec once it is placed.
    pub fn placed_spec(
        &self,
        workload: &Workload,
        placed: &Scheduling,
    ) -> Result<Value, Diagnostic> {
        let mut pod = self.manifest.parse(&self.json)?;
        self.apply(&mut pod, workload, placed)?;
        Ok(pod["spec"].take())
    }

    /// The manifest, with the placement written into its Pod or pod template.
    pub fn placed_object(
        &self,
        workload: &Workload,
        placed: &Scheduling,
    ) -> Result<Value, Diagnostic> {
        let mut object = self.manifest.object.clone();
        if let Some(template) =
            self.template.as_ref().and_then(|pointer| object.pointer_mut(pointer))
        {
            self.apply(template, workload, placed)?;
        }
        Ok(object)
    }

    fn apply(&self, pod: &mut Value, from: &Workload, to: &Scheduling) -> Result<(), Diagnostic> {
        let patch = patch(from, to);
        if !patch.is_empty() {
            // The Pod that was judged has metadata, which a template may lack.
            json_patch::merge(pod, &json!({"metadata": {}}));
        }
        patch.apply(pod).map_err(|error| self.manifest.error(error))
    }
}
