//! A manifest's Pod in a form that the API server accepts, for a dry run.

use serde_json::{Value, json};

use super::{FuturePod, UNKNOWN};
use crate::engine::analysis::explain::{DryRun, Explanation};
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::ASSUMED_OWNER;
use crate::engine::text::Text;
use crate::engine::yaml::Diagnostic;

/// A valid text in the place of what Kubernetes or a controller is yet to fill in.
const STAND_IN: &str = "xxxxx";

impl FuturePod<'_> {
    /// The request that creates this Pod, or a copy of it if it is stored.
    pub fn creation(&self) -> Result<Value, Diagnostic> {
        let workload = self.workload()?;
        let mut written: Value = self.manifest.parse(&self.json)?;
        let name = workload.pod_name(self.is_stored()).map(Text::as_str);
        let is_whole = name.is_some() && name == written["metadata"]["name"].as_str();
        let owners = workload.owners.iter().map(|owner| {
            let mut reference = owner.to_json();
            reference["uid"] = if owner.uid.is_empty() { STAND_IN } else { &owner.uid }.into();
            reference["controller"] = owner.controller.into();
            reference
        });
        let mut metadata = json!({
            if is_whole { "name" } else { "generateName" }: name.unwrap_or(STAND_IN),
            "labels": workload.labels,
            "annotations": workload.scheduling.annotations,
            "ownerReferences": owners.collect::<Value>(),
        });
        if let Some((_, Some(owner))) = self.facts().owners.pop() {
            metadata["annotations"][ASSUMED_OWNER] = owner.to_annotation().into();
        }
        let metadata: Value =
            self.manifest.parse(&metadata.to_string().replace(UNKNOWN, STAND_IN))?;

        let mut spec = written["spec"].take();
        if self.is_stored() {
            json_patch::merge(&mut spec, &json!({"nodeName": null, "ephemeralContainers": null}));
        }
        self.add_what_its_controller_would(&mut spec);
        Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    }

    /// Adds what a template may lack and a Pod may not: the volumes of a StatefulSet's claims, and
    /// the images that an operator chooses.
    fn add_what_its_controller_would(&self, spec: &mut Value) {
        let claims = self.manifest.object["spec"]["volumeClaimTemplates"].as_array();
        let names: Vec<_> =
            claims.into_iter().flatten().map(|claim| &claim["metadata"]["name"]).collect();
        let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        volumes.retain(|volume| !names.contains(&&volume["name"]));
        volumes.extend(
            names.iter().map(
                |name| json!({"name": name, "persistentVolumeClaim": {"claimName": STAND_IN}}),
            ),
        );
        let mut containers = spec["containers"].as_array().cloned().unwrap_or_default();
        if containers.is_empty() {
            containers.push(json!({"name": STAND_IN}));
        }
        for container in containers.iter_mut().filter(|container| container["image"].is_null()) {
            json_patch::merge(container, &json!({"image": STAND_IN}));
        }
        json_patch::merge(spec, &json!({"volumes": volumes, "containers": containers}));
    }

    /// Explains the API server's `answer` to this Pod's [`creation`](Self::creation).
    pub fn explain_dry_run(
        &self,
        answer: DryRun,
        opt_in: OptIn,
    ) -> Result<Explanation, Diagnostic> {
        let (title, workload) = (self.manifest.title(self.template_name()), self.workload()?);
        let mut explanation = Explanation::of_dry_run(title, &workload, answer, opt_in);
        explanation.exists = self.is_stored();
        explanation.node = workload.node_name;
        explanation.owners.clone_from(&self.owners);
        if self.is_stored() {
            explanation.unseen.push("which of this Pod's values came from another mutator".into());
        }
        Ok(explanation)
    }
}
