//! The Pod that an object will create, with the labels and owners that its controller will give it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Manifest, Manifests, UNKNOWN, json_text};
use crate::facts::{Facts, OwnerFacts};
use crate::patch::patch;
use crate::placement::{Options, Placed};
use crate::workload::{Kind, OwnerRef, Workload};
use crate::yaml::Diagnostic;

const TEMPLATES: [&str; 2] = ["/spec/template", "/spec/jobTemplate/spec/template"];

pub enum Creates<'m> {
    Nothing,
    Pod(FuturePod<'m>),
    /// Its own controller would reject it, for this reason.
    Invalid(String),
}

pub struct FuturePod<'m> {
    manifest: &'m Manifest,
    json: String,
    /// Where the Pod is written in the manifest, if it is.
    template: Option<&'static str>,
    owner: Option<(OwnerRef, Arc<OwnerFacts>)>,
    /// What had to be assumed, for want of a manifest.
    pub assumptions: Vec<String>,
}

impl Manifests {
    pub fn creates<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        let has_containers = |template: &&str| {
            manifest.object.pointer(&format!("{template}/spec/containers")).is_some()
        };
        let pod = match (manifest.group_and_kind(), TEMPLATES.into_iter().find(has_containers)) {
            (("shipwright.io", "Build" | "BuildRun"), _) => return self.shipwright_pod(manifest),
            (("", "Pod"), _) => {
                FuturePod { template: Some(""), ..FuturePod::new(manifest, &manifest.object) }
            }
            (_, Some(template)) => from_template(manifest, template)?,
            (
                ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
                | ("batch", "Job" | "CronJob"),
                None,
            ) => return Err(manifest.error("it has no pod template with `containers`")),
            (_, None) => return Ok(Creates::Nothing),
        };
        Ok(Creates::Pod(pod))
    }
}

fn from_template<'m>(
    manifest: &'m Manifest,
    pointer: &'static str,
) -> Result<FuturePod<'m>, Diagnostic> {
    let at = |pointer: &str| manifest.object.pointer(pointer).cloned().unwrap_or_default();
    let (mut pod, name) = (at(pointer), manifest.name());
    let generated = format!("{name}-{UNKNOWN}");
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
    let from_controller = json!({"name": generated, "labels": added, "ownerReferences": [owner]});
    json_patch::merge(&mut pod, &json!({"metadata": from_controller}));
    let owner = Some((manifest.read(&owner)?, Arc::new(metadata.into())));
    Ok(FuturePod { template: Some(pointer), owner, ..FuturePod::new(manifest, &pod) })
}

pub(super) fn reference(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true})
}

impl<'m> FuturePod<'m> {
    pub(super) fn new(manifest: &'m Manifest, pod: &Value) -> Self {
        let json = json_text(pod.clone());
        Self { manifest, json, template: None, owner: None, assumptions: vec![] }
    }

    pub fn workload(&self) -> Result<Workload<'_>, Diagnostic> {
        Workload::new(Kind::Pod, &self.manifest.namespace, self.manifest.parse(&self.json)?)
            .ok_or_else(|| self.manifest.error("it has no `spec`"))
    }

    /// What is known without a look-up.
    pub fn facts(&self) -> Facts {
        let owners = self.owner.clone().map(|(owner, facts)| (owner, Some(facts)));
        Facts { owners: owners.into_iter().collect(), ..Facts::default() }
    }

    /// A Pod that comes from a cluster got its `nodeName` from the scheduler, after admission.
    pub fn is_stored(&self) -> bool {
        self.template == Some("") && !self.manifest.text("/metadata/uid").is_empty()
    }

    pub fn options(&self) -> Options {
        Options { ignore_node_name: self.is_stored(), ..Options::default() }
    }

    /// The Pod's spec once it is placed.
    pub fn placed_spec(&self, workload: &Workload, placed: &Placed) -> Result<Value, Diagnostic> {
        let mut pod = self.manifest.parse(&self.json)?;
        self.apply(&mut pod, workload, placed)?;
        Ok(pod["spec"].take())
    }

    /// The manifest, with the placement written into its Pod or pod template.
    pub fn placed_object(&self, workload: &Workload, placed: &Placed) -> Result<Value, Diagnostic> {
        let mut object = self.manifest.object.clone();
        if let Some(template) = self.template.and_then(|pointer| object.pointer_mut(pointer)) {
            self.apply(template, workload, placed)?;
        }
        Ok(object)
    }

    fn apply(&self, pod: &mut Value, from: &Workload, to: &Placed) -> Result<(), Diagnostic> {
        let patch = patch(from, to);
        if !patch.is_empty() {
            // The Pod that was judged has metadata, which a template may lack.
            json_patch::merge(pod, &json!({"metadata": {}}));
        }
        patch.apply(pod).map_err(|error| self.manifest.error(error))
    }
}
