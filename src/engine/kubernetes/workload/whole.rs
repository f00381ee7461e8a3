//! A workload as a whole Pod, for the few conditions that may read any field.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kind, OwnerRef, Workload};
use crate::engine::text::Text;

/// The API server takes no object over 3 MiB. As a tree, JSON needs tens of times its own size.
const MAX_BYTES: usize = 4 << 20;

/// The parts of a review, or of a bare object, that a Pod is made from. The rest, such as
/// `managedFields`, is skipped.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    request: Option<Box<Source>>,
    object: Option<Box<Source>>,
    metadata: Option<Box<Source>>,
    owner_references: Option<Value>,
    spec: Value,
}

impl Workload<'_> {
    /// The Pod as it is at its creation, or the Pod that a Job will create. `name` is its
    /// [`pod_name`](Self::pod_name). The annotations are left to the caller. `None` if the workload
    /// is too large.
    pub fn to_pod(&self, name: Option<&Text>) -> Option<Value> {
        let json = Some(self.json).filter(|json| json.len() <= MAX_BYTES)?;
        let mut source: Source = serde_json::from_str(json).ok()?;
        let reviewed = source.request.take().and_then(|request| request.object);
        let mut object = reviewed.map_or(source, |object| *object);
        let (pointer, owners) = match self.kind {
            Kind::Pod => ("", object.metadata.and_then(|metadata| metadata.owner_references)),
            Kind::Job => (
                "/template/spec",
                Some(json!([OwnerRef::to("batch/v1", "Job", &self.name).to_json()])),
            ),
        };
        let mut spec = object.spec.pointer_mut(pointer).filter(|spec| spec.is_object())?.take();
        // Only a running Pod is judged with a node, and the scheduler gave it that.
        spec["nodeName"] = Value::Null;
        spec["serviceAccountName"] = json!(self.service_account);
        for list in ["containers", "initContainers"] {
            spec[list].as_array_mut().into_iter().flatten().for_each(complete_resources);
        }
        let (given_name, generate_name) = &self.pod_names;
        let metadata = json!({
            "name": given_name.as_ref().filter(|given| Some(*given) == name),
            "generateName": generate_name,
            "namespace": self.namespace,
            "labels": self.labels,
            "ownerReferences": owners,
        });
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        pod["spec"] = spec;
        Some(pod)
    }
}

/// Does for a template's or a manifest's `container` what the API server does for a Pod's: every
/// amount is a string, and a limit stands in for a missing request.
fn complete_resources(container: &mut Value) {
    let Some(resources) =
        container.as_object_mut().map(|fields| fields.entry("resources").or_insert(json!({})))
    else {
        return;
    };
    let amounts = |kind: &str| {
        let written = resources[kind].as_object().cloned().unwrap_or_default().into_iter();
        written.map(|(name, amount)| {
            (name, if amount.is_number() { amount.to_string().into() } else { amount })
        })
    };
    let (limits, requests): (Value, Value) =
        (amounts("limits").collect(), amounts("limits").chain(amounts("requests")).collect());
    for (kind, amounts) in [("limits", limits), ("requests", requests)] {
        if amounts != json!({}) {
            resources[kind] = amounts;
        }
    }
}
