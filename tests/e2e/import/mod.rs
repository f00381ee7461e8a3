//! `import cluster`, on clusters that another mutator places.

mod adoption;
mod mutator;
mod oddities;
mod property;
mod walk_through;

use serde_json::{Value, json};

use crate::support::{Cluster, Object, Ran, deployment, eventually, pod, wait_until, yaml};

const PAGE: &str = "docs/commands/import.md";

fn kubeconfig(cluster: &Cluster) -> String {
    std::fs::read_to_string(&cluster.kubeconfig).expect("the cluster wrote it")
}

/// Runs a command as an administrator, beside a file `policy.yaml`.
fn run(cluster: &Cluster, line: &str, policy: &str) -> Ran {
    Ran::with_files(line, &[("kubeconfig", &*kubeconfig(cluster)), ("policy.yaml", policy)])
}

#[track_caller]
fn import(cluster: &Cluster, flags: &str) -> Ran {
    run(cluster, &format!("import cluster {flags}"), "").exits(0)
}

/// Runs the command in the comment at the top of `policy`.
#[track_caller]
fn opt_in(cluster: &Cluster, policy: &str) {
    let command = policy.lines().find_map(|line| line.strip_prefix("#   kubectl "));
    let arguments: Vec<_> = command.expect("a command").split(' ').collect();
    Ran::from(&mut cluster.kubectl(&arguments)).exits(0);
}

fn enforced(policy: &str) -> String {
    policy.replace("    mode: audit\n", "")
}

/// A DaemonSet that tolerates everything.
fn agent(namespace: &str, name: &str) -> Value {
    let set = deployment(namespace, name).with(json!({"kind": "DaemonSet"}));
    set.with_pod_spec(yaml("tolerations: [{operator: Exists}]"))
}

#[track_caller]
fn first_pod_of(cluster: &Cluster, workload: &Value) -> Value {
    eventually(&format!("{} has a Pod", workload.path()), || cluster.pods_of(workload).pop())
}

/// The API path of a Pod from a list, whose items have no kind.
fn path_of(listed: &Value) -> String {
    pod(listed.namespace(), listed.name()).path()
}

/// The Pod that the owner of `running` would send to the API server in its place.
fn successor(workload: &Value, running: &Value) -> Value {
    let metadata = json!({
        "namespace": running.namespace(),
        "name": "next",
        "labels": running["metadata"]["labels"],
        "ownerReferences": running["metadata"]["ownerReferences"],
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    pod.with(json!({"spec": workload.template()["spec"]}))
}

/// The fields that say where `pod` runs, with its tolerations in one order.
fn placement(pod: &Value) -> Value {
    let fields = [
        "nodeSelector",
        "affinity",
        "topologySpreadConstraints",
        "priorityClassName",
        "priority",
        "runtimeClassName",
        "schedulerName",
    ];
    let mut placement: Value = fields.iter().map(|key| (*key, pod["spec"][key].clone())).collect();
    let mut tolerations = pod.added_tolerations();
    tolerations.sort();
    tolerations.dedup();
    // A toleration that names no value and no effect makes the others for its key needless.
    let wide: Vec<_> =
        tolerations.iter().filter(|text| !text.contains(['=', ':'])).cloned().collect();
    tolerations.retain(|text| !wide.iter().any(|wide| text != wide && text.starts_with(wide)));
    placement["tolerations"] = tolerations.into();
    placement
}

/// Waits until a new Pod would be younger than `pod`. Kubernetes keeps ages in whole seconds.
fn wait_until_younger_than(cluster: &Cluster, older: &Value) {
    const CREATED: &str = "/metadata/creationTimestamp";
    wait_until("a second has passed", || {
        cluster.admits(&pod("default", "clock")).text(CREATED) > older.text(CREATED)
    });
}
