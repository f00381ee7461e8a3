//! A workload as a whole Pod, for the few conditions that may read any field.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Kind, OwnerRef, Workload};
use crate::engine::text::Text;

/// The API server takes no object over 3 MiB. As a tree, JSON needs tens of times its own size.
const MAX_BYTES: usize = 4 << 20;

/// How much of its containers a Pod is read with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Only each container's name, image and resources.
    Outline,
    Whole,
}

/// The parts of a review, or of a bare object, that a Pod is made from. The rest, such as
/// `managedFields`, is skipped.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source<Spec> {
    request: Option<Box<Self>>,
    object: Option<Box<Self>>,
    metadata: Option<Box<Self>>,
    owner_references: Option<Value>,
    spec: Option<Spec>,
}

/// The spec of a Pod, or of a Job, at [`Detail::Outline`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecOutline {
    containers: Option<Vec<ContainerOutline>>,
    init_containers: Option<Vec<ContainerOutline>>,
    template: Option<Box<Source<Self>>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize, Serialize)]
struct ContainerOutline {
    name: Option<Value>,
    image: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Value>,
}

impl From<SpecOutline> for Value {
    fn from(SpecOutline { containers, init_containers, template, rest }: SpecOutline) -> Self {
        let mut spec = Self::Object(rest);
        spec["containers"] = json!(containers);
        spec["initContainers"] = json!(init_containers);
        if let Some(template) = template {
            spec["template"]["spec"] = template.spec.into();
        }
        spec
    }
}

/// The spec and the owner references of the object in `json`.
fn read<Spec: DeserializeOwned + Into<Value>>(json: &str) -> Option<(Value, Option<Value>)> {
    let mut source: Source<Spec> = serde_json::from_str(json).ok()?;
    let reviewed = source.request.take().and_then(|request| request.object);
    let object = reviewed.map_or(source, |object| *object);
    Some((object.spec.into(), object.metadata.and_then(|metadata| metadata.owner_references)))
}

impl Workload<'_> {
    /// The Pod as it is at its creation, or the Pod that a Job will create. `name` is its
    /// [`pod_name`](Self::pod_name). The annotations are left to the caller. `None` if the workload
    /// is too large.
    pub fn to_pod(&self, name: Option<&Text>, detail: Detail) -> Option<Value> {
        let json = Some(self.json).filter(|json| json.len() <= MAX_BYTES)?;
        let (mut spec, owners) = match detail {
            Detail::Outline => read::<SpecOutline>(json)?,
            Detail::Whole => read::<Value>(json)?,
        };
        let (pointer, owners) = match self.kind {
            Kind::Pod => ("", owners),
            Kind::Job => (
                "/template/spec",
                Some(json!([OwnerRef::to("batch/v1", "Job", &self.name).to_json()])),
            ),
        };
        let mut spec = spec.pointer_mut(pointer).filter(|spec| spec.is_object())?.take();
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
