//! A Pod that would be admitted without podplacer is admitted with it, unless a rule says no.
//!
//! `property` tries that at random. The other files take the known cases one by one.

mod class_changes;
mod classes;
mod default_tolerations;
mod generate;
mod property;
mod size;
mod updates;

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Api, Cluster, Object, REQUIRED, Ran, Release, Reply, pod, policy, scenarios, yaml,
};

const NAMESPACE: &str = "apps";

#[test]
#[ignore = "needs a control plane: make test"]
fn runtime_classes_get_no_pod_refused() {
    let cluster = Cluster::start();
    let rig = Rig::start(&cluster, &json!({}));
    scenarios![classes::run(&rig), class_changes::run(&rig),];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn large_owned_and_restored_pods_are_no_worse_off() {
    let cluster = Cluster::start_with(&default_tolerations::FLAGS);
    let rig = Rig::start(&cluster, &json!({}));
    scenarios![default_tolerations::run(&rig), updates::run(&rig), size::run(&rig),];
}

/// podplacer, and a namespace that requires it.
struct Rig<'a> {
    cluster: &'a Cluster,
    api: &'a Api,
    podplacer: Release<'a>,
}

impl<'a> Rig<'a> {
    fn start(cluster: &'a Cluster, values: &Value) -> Self {
        cluster.add_namespace(NAMESPACE, REQUIRED);
        Self { cluster, api: &cluster.api, podplacer: Release::running(cluster, values) }
    }

    /// `rules` is a YAML list.
    fn load(&self, rules: &str) {
        self.podplacer.apply_policy("rules", &policy(rules));
    }

    /// One rule, named `it`.
    fn load_rule(&self, on_conflict: &str, fields: &str) {
        self.load(&format!("- {{name: it, onConflict: {on_conflict}, {fields}}}"));
    }

    /// Runs `podplacer LINE` as an administrator.
    fn run(&self, line: &str) -> Ran {
        let kubeconfig = fs::read(&self.cluster.kubeconfig).expect("the cluster wrote it");
        Ran::with_files(line, &[("kubeconfig", kubeconfig)])
    }
}

/// A Pod whose spec also has these fields.
fn pod_with(spec: &str) -> Value {
    pod(NAMESPACE, "web").with_pod_spec(yaml(spec))
}

/// The object that was admitted with a warning that has `words`.
#[track_caller]
fn warned(reply: Reply, words: &str) -> Value {
    let warnings = reply.warnings.join("\n");
    let admitted = reply.accepted();
    assert!(warnings.contains(words), "no {words:?} in {warnings:?}");
    admitted
}

/// The object that was admitted without a warning.
#[track_caller]
fn unwarned(reply: Reply) -> Value {
    assert!(reply.warnings.is_empty(), "{:?}", reply.warnings);
    reply.accepted()
}

#[track_caller]
fn assert_denied(reply: Reply, reason: &str) {
    let refusal = reply.refused();
    assert!(refusal.contains(&format!("denied the request: {reason}")), "{refusal}");
}

/// The manifest that one would keep of a stored Pod or Job: all but what ties it to that one object.
fn exported(stored: &Value) -> Value {
    let mut copy = stored.clone().with(json!({"status": null}));
    let kept = ["namespace", "name", "labels", "annotations"];
    let metadata = copy["metadata"].as_object_mut().expect("it has metadata");
    metadata.retain(|key, _| kept.contains(&key.as_str()));
    let no_labels = json!({"metadata": {"labels": null}});
    match stored.text("/kind") {
        "Job" => copy.with(json!({"spec": {"selector": null, "template": no_labels}})),
        _ => copy,
    }
}

/// The Pod that the Job controller would create for a stored Job.
fn pod_of(job: &Value) -> Value {
    let pod = job.template().clone().with(json!({"apiVersion": "v1", "kind": "Pod"}));
    pod.named(&format!("{}-pod", job.name())).within(job.namespace()).owned_by(job)
}
