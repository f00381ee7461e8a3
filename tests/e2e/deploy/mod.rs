//! Installing podplacer and living with it: the chart, upgrades, certificates and outages.

mod alerts;
mod certificates;
mod chart;
mod dashboard;
mod disruptions;
mod install;
mod manifests;
mod order;
mod outages;
mod platforms;
mod privileges;
mod publishing;
mod reapply;
mod traffic;

use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, Scratch, code_block_under, pod, repo, stdout_of, tool, wait_until,
};

const CHART: &str = "deploy/helm/podplacer";
const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

/// A policy that sends every workload to one pool.
fn pool_policy(pool: &str) -> String {
    format!("version: 1\nrules:\n  - name: pool\n    nodeSelector: {{pool: {pool}}}\n")
}

/// The pool that a new Pod would get, `""` for none, or `None` if it would be refused.
fn pool_in(cluster: &Cluster, namespace: &str) -> Option<String> {
    let reply = cluster.api.dry_run(&pod(namespace, "probe"));
    (reply.is_success()).then(|| reply.body.text("/spec/nodeSelector/pool").into())
}

#[track_caller]
fn wait_for_pool(cluster: &Cluster, namespace: &str, pool: &str) {
    wait_until(&format!("Pods in {namespace} get the pool {pool:?}"), || {
        pool_in(cluster, namespace).as_deref() == Some(pool)
    });
}

/// `helm template`, with `values` as the text of a values file.
fn template(scratch: &Scratch, release: &str, values: &str) -> Command {
    let mut helm = tool("helm");
    helm.args(["template", release, "--namespace=podplacer-system", "--values"])
        .args([scratch.write("values.yaml", values), repo(CHART)])
        .env("HOME", scratch.path());
    helm
}

fn render(values: &Value) -> Vec<Value> {
    objects_from(&mut template(&Scratch::new(), "podplacer", &values.to_string()))
}

fn objects_from(command: &mut Command) -> Vec<Value> {
    serde_saphyr::from_multiple(&stdout_of(command)).expect("it prints YAML")
}

#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("there is no {kind}"))
}

fn list_of(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Runs the commands that the docs give under a heading.
#[track_caller]
fn follow_the_docs(cluster: &Cluster, page: &str, heading: &str) {
    let commands = code_block_under(&format!("docs/{page}.md"), heading, "sh");
    for line in commands.replace("\\\n", "").lines() {
        let words: Vec<_> = line.split_whitespace().map(|word| word.trim_matches('\'')).collect();
        let mut command = match words.as_slice() {
            ["kubectl", arguments @ ..] => cluster.kubectl(arguments),
            ["helm", arguments @ ..] => cluster.helm(arguments),
            _ => panic!("the tests cannot run {line:?}"),
        };
        let running = thread::spawn(move || stdout_of(&mut command));
        wait_until("the command ends", || {
            if words.contains(&"--wait") {
                cluster.play_kubelets("podplacer-system");
            }
            running.is_finished()
        });
        running.join().expect("the command succeeds");
    }
}
