//! The rules that `docs/migrating.md` gives for Kyverno's and Gatekeeper's policies do what it says.

use serde_json::{Value, json};

use crate::support::{Object, Ran, code_block_under, pod, yaml};

/// For each heading, what some Pods have and what they are expected to get.
const CASES: &str = "
Set a value, or only a default:
  - [{metadata: {namespace: batch-1}, spec: {nodeSelector: {pool: web}}}, {nodeSelector: {pool: batch}, priorityClassName: standard}]
  - [{spec: {priorityClassName: high}}, {outcome: unchanged}]
Add a toleration:
  - [{metadata: {labels: {capacity: spot}}}, {tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]}]
  - [{metadata: {labels: {capacity: spot}}, spec: {tolerations: [{key: spot, operator: Exists}]}}, {outcome: unchanged}]
Take a value from the namespace:
  - [{}, {nodeSelector: {pool: blue}}]
Add a field only where it is absent:
  - [{metadata: {labels: {app: shop}}}, {outcome: patched, rules: [apart]}]
  - - spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}
    - rules: []
Depend on what the Pod has:
  - [{spec: {tolerations: [{key: spot}]}}, {nodeSelector: {capacity: spot}}]
  - [{spec: {volumes: [{name: a, emptyDir: {}}]}}, {rules: [scratch-space]}]
  - [{spec: {volumes: [{name: a, secret: {secretName: a}}], tolerations: [{operator: Exists}]}}, {rules: []}]
Take a value out:
  - [{spec: {tolerations: [{operator: Exists}, {key: a}]}}, {tolerations: [{key: a}]}]
";

#[test]
fn each_shape_places_pods_as_the_guide_says() {
    let namespace =
        yaml("{apiVersion: v1, kind: Namespace, metadata: {name: apps, labels: {team: blue}}}");
    for (heading, cases) in yaml(CASES).as_object().unwrap() {
        let tests = cases.as_array().unwrap().iter().enumerate().map(|(number, case)| {
            json!({"name": format!("{heading} {number}"), "workload": pod("apps", "web").with(case[0].clone()), "expect": case[1]})
        });
        let suite = json!({"version": 1, "policy": "policy.yaml", "manifests": [namespace], "tests": tests.collect::<Value>()});
        let policy = code_block_under("docs/migrating.md", heading, "yaml");
        let files = [("policy.yaml", policy), ("policy.test.yaml", suite.to_string())];
        Ran::with_files("check --strict policy.yaml", &files).exits(0);
        Ran::with_files("test policy.test.yaml", &files).exits(0);
    }
}
