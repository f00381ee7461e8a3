//! The values of an expression's variables.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString,
};
use cel::common::value::Val;
use serde_json::{Value, json};

use crate::engine::fields::{FIELD_NAMES, Record};
use crate::engine::kubernetes::{Detail, HasPeers, NamespaceFacts, PREFERRED, REQUIRED, TermList};
use crate::engine::policy::Subject;

/// `object`: the Pod with only its own values. `None` if it is too large to read.
pub(super) fn pod(subject: &Subject, detail: Detail) -> Option<Box<dyn Val>> {
    let mut pod = subject.workload.to_pod(subject.name, detail)?;
    let Value::Object(fields) = own_placement(subject) else { return None };
    let spec = pod["spec"].as_object_mut()?;
    for (field, value) in fields {
        spec.insert(field, without_empty_fields(value));
    }
    remove_token_volume(&mut pod["spec"]);
    let mut annotations = subject.own.annotations.clone();
    Record::erase(&mut annotations);
    pod["metadata"]["annotations"] = json!(annotations);
    pod["metadata"] = without_empty_fields(pod["metadata"].take());
    Some(to_cel(pod))
}

/// Removes the volume and the mounts that Kubernetes gives a Pod for its service account. A
/// template lacks them, and an expression must give one answer for a Job and its Pods.
fn remove_token_volume(spec: &mut Value) {
    let remove_from = |list: Option<&mut Value>| {
        let is_token = |entry: &Value| {
            entry["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-"))
        };
        if let Some(Value::Array(entries)) = list {
            entries.retain(|entry| !is_token(entry));
        }
    };
    remove_from(spec.get_mut("volumes"));
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            remove_from(container.get_mut("volumeMounts"));
        }
    }
}

/// Whether `object` has this field of the spec only if the workload was sent with it.
pub(super) fn is_as_sent(field: &str) -> bool {
    !FIELD_NAMES.contains(&field) && field != "serviceAccountName"
}

/// `namespaceObject`.
pub(super) fn namespace(name: &str, facts: &NamespaceFacts) -> Box<dyn Val> {
    let metadata = json!({"name": name, "labels": facts.labels, "annotations": facts.annotations});
    to_cel(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": without_empty_fields(metadata)}),
    )
}

/// The placement fields of the Pod's spec, without the values that podplacer or Kubernetes gave it.
fn own_placement(Subject { own, own_selector, facts, .. }: &Subject) -> Value {
    let of_class = facts.added_by(own.runtime_class()).map_or(&[][..], |class| &class.tolerations);
    let tolerations = own.tolerations.iter().filter(|toleration| {
        !toleration.is_default(facts.default_tolerations) && !of_class.contains(toleration)
    });
    let terms =
        |list: TermList| own.pod_terms[list].iter().map(HasPeers::unmerged).collect::<Vec<_>>();
    let affinity = |required: Value, preferred: Value| {
        without_empty_fields(json!({REQUIRED: required, PREFERRED: preferred}))
    };
    json!({
        "nodeSelector": own_selector,
        "tolerations": tolerations.collect::<Vec<_>>(),
        "affinity": {
            "nodeAffinity": affinity(json!(own.required), json!(own.preferred)),
            "podAffinity": affinity(json!(terms(TermList::Required)), json!(terms(TermList::Preferred))),
            "podAntiAffinity": affinity(json!(terms(TermList::AntiRequired)), json!(terms(TermList::AntiPreferred))),
        },
        "topologySpreadConstraints": own.spread.iter().map(HasPeers::unmerged).collect::<Vec<_>>(),
        "schedulerName": own.scheduler_name.as_deref().unwrap_or("default-scheduler"),
        "runtimeClassName": own.runtime_class(),
        "priorityClassName": facts.chosen_priority_class(own),
        "priority": null,
        "preemptionPolicy": null,
        "overhead": null,
    })
}

/// `value` without its fields that hold nothing, or null if no field is left. Kubernetes leaves such
/// fields out, and `has` tells the difference.
fn without_empty_fields(mut value: Value) -> Value {
    let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !is_empty(field));
    }
    if is_empty(&value) { Value::Null } else { value }
}

/// `json` as a CEL value. As in Kubernetes, a whole number is an `int`, and a field that is null or
/// an empty list is absent. A `cel::Value` would be easier to make, but the library copies it into
/// this form.
fn to_cel(json: Value) -> Box<dyn Val> {
    match json {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(truth)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(entries) => {
            Box::new(CelList::from(entries.into_iter().map(to_cel).collect::<Vec<_>>()))
        }
        Value::Object(fields) => {
            let mut present = HashMap::with_capacity(fields.len());
            for (name, field) in fields {
                if !field.is_null() && field != json!([]) {
                    present.insert(CelMapKey::from(name), to_cel(field));
                }
            }
            Box::new(CelMap::from(present))
        }
    }
}
