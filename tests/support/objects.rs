//! Kubernetes objects as plain JSON, so that a test sees every field just as it was stored.

use serde_json::{Map, Value, json};

use super::read;

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("invalid YAML: {error}"))
}

/// `tests/fixtures/workloads/NAME.yaml`.
pub fn fixture(name: &str) -> Value {
    yaml(&read(&format!("tests/fixtures/workloads/{name}.yaml")))
}

/// `deploy/policies/NAME.yaml`.
pub fn example_policy(name: &str) -> String {
    read(&format!("deploy/policies/{name}.yaml"))
}

/// A policy with these rules, which are a YAML list.
pub fn policy(rules: &str) -> String {
    format!("version: 1\nrules:\n  {}\n", rules.trim().replace('\n', "\n  "))
}

/// An `affinity` that requires any of `terms`. Each is YAML requirements with commas between them.
pub fn required_affinity(terms: &[&str]) -> Value {
    let term = |requirements| json!({"matchExpressions": yaml(&format!("[{requirements}]"))});
    let required = json!({"nodeSelectorTerms": terms.iter().map(term).collect::<Value>()});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}})
}

/// A label map or node selector from `a=b,c=d`.
pub fn labels(pairs: &str) -> Value {
    let pairs = pairs.split_terminator(',').map(|pair| {
        let (key, value) = pair.split_once('=').expect("a label is key=value");
        (key.to_owned(), value.into())
    });
    pairs.collect::<Map<_, _>>().into()
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn containers() -> Value {
    json!([{"name": "main", "image": "registry.example/app"}])
}

pub fn pod(namespace: &str, name: &str) -> Value {
    let spec = json!({"containers": containers()});
    object("v1", "Pod", namespace, name, &spec)
}

pub fn job(namespace: &str, name: &str) -> Value {
    let template = json!({"spec": {"containers": containers(), "restartPolicy": "Never"}});
    object("batch/v1", "Job", namespace, name, &json!({"template": template}))
}

pub fn cron_job(namespace: &str, name: &str) -> Value {
    let job = json!({"spec": job(namespace, name)["spec"]});
    let spec = json!({"schedule": "* * * * *", "jobTemplate": job});
    object("batch/v1", "CronJob", namespace, name, &spec)
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    let spec = json!({
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers()}},
    });
    object("apps/v1", "Deployment", namespace, name, &spec)
}

pub fn stateful_set(namespace: &str, name: &str) -> Value {
    deployment(namespace, name).with(json!({"kind": "StatefulSet"}))
}

/// `fields` is a YAML map, with its `scheduling` and `overhead`.
pub fn runtime_class(name: &str, fields: &str) -> Value {
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runsc"});
    class.named(name).with(yaml(fields))
}

/// Reading and editing an object.
pub trait Object: Sized {
    /// The string at a JSON pointer, or `""`.
    fn text(&self, pointer: &str) -> &str;
    /// The list at a JSON pointer, or an empty one.
    fn items(&self, pointer: &str) -> &[Value];
    /// The Pod itself, or a workload's pod template.
    fn template(&self) -> &Value;
    /// The object after a JSON merge patch.
    fn with(self, patch: Value) -> Self;
    /// The object after a JSON merge patch of its Pod spec, wherever that lies.
    fn with_pod_spec(self, patch: Value) -> Self;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn node_selector(&self) -> &Value {
        &self.template()["spec"]["nodeSelector"]
    }

    fn tolerations(&self) -> &[Value] {
        self.template().items("/spec/tolerations")
    }

    /// Each as `key=value:Effect for 60s`, but for the two that Kubernetes gives every Pod.
    fn added_tolerations(&self) -> Vec<String> {
        let mut tolerations: Vec<_> = self.tolerations().iter().map(describe).collect();
        tolerations.retain(|text| {
            !(text.starts_with("node.kubernetes.io/") && text.ends_with(" for 300s"))
        });
        tolerations
    }

    /// The rules that podplacer says it applied; `""` on an object that it left alone.
    fn applied_rules(&self) -> &str {
        self.template().text("/metadata/annotations/podplacer.io~1rules")
    }

    fn named(self, name: &str) -> Self {
        self.with(json!({"metadata": {"name": name}}))
    }

    fn within(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn labelled(self, pairs: &str) -> Self {
        self.with(json!({"metadata": {"labels": labels(pairs)}}))
    }

    /// `owner` is an object as stored, with its UID.
    fn owned_by(self, owner: &Value) -> Self {
        self.with(json!({"metadata": {"ownerReferences": [{
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner.name(),
            "uid": owner["metadata"]["uid"],
            "controller": true,
        }]}}))
    }

    /// The API path of objects of this kind in this namespace.
    fn collection(&self) -> String {
        let version = self.text("/apiVersion");
        let root = if version == "v1" { "api" } else { "apis" };
        let kind = self.text("/kind").to_lowercase();
        let plural = match kind.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if kind.ends_with('s') => format!("{kind}es"),
            None => format!("{kind}s"),
        };
        match self.namespace() {
            "" => format!("/{root}/{version}/{plural}"),
            namespace => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name())
    }
}

fn describe(toleration: &Value) -> String {
    let part = |before, field, after| match &toleration[field] {
        Value::Null => String::new(),
        Value::String(text) => format!("{before}{text}{after}"),
        number => format!("{before}{number}{after}"),
    };
    [
        part("", "key", ""),
        part("=", "value", ""),
        part(":", "effect", ""),
        part(" for ", "tolerationSeconds", "s"),
    ]
    .concat()
}

fn template_pointer(object: &Value) -> &'static str {
    ["/spec/jobTemplate/spec/template", "/spec/template"]
        .into_iter()
        .find(|pointer| object.pointer(pointer).is_some())
        .unwrap_or_default()
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or("")
    }

    fn items(&self, pointer: &str) -> &[Value] {
        let items = self.pointer(pointer).and_then(Value::as_array);
        items.map_or(&[], Vec::as_slice)
    }

    fn template(&self) -> &Value {
        self.pointer(template_pointer(self)).expect("just found")
    }

    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn with_pod_spec(mut self, patch: Value) -> Self {
        let template = self.pointer_mut(template_pointer(&self));
        json_patch::merge(&mut template.expect("just found")["spec"], &patch);
        self
    }
}
