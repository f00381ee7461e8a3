//! The Pod, its review and the rules.

use serde_json::{Value, json};

use crate::support::{self, Object, yaml};

/// The one rule that applies to the Pod, under any keying.
pub const RULE: &str = "r42";

#[derive(Clone, Copy, Debug)]
pub enum Keyed {
    Build,
    Namespace,
    Label,
}

/// It does the work of any number of rules that are keyed by build.
pub const WITH_VARIABLE: &str = "
version: 1
rules:
  - name: r42
    match: {controller: shipwright}
    nodeSelector: {pool: $(build)}
    tolerations: [{key: dedicated, value: $(build), effect: NoSchedule}]";

/// The expression reads every container's resources, as the manual's example for large Pods does.
pub const WITH_EXPRESSION: &str = "
version: 1
rules:
  - name: r42
    match:
      expression: >-
        object.spec.containers.all(c, quantity(c.?resources.?requests.?memory.orValue('0')).isGreaterThan(quantity('64Mi')))
    nodeSelector: {pool: b42}
    tolerations: [{key: dedicated, value: b42, effect: NoSchedule}]";

pub fn rules(count: usize, keyed: Keyed) -> String {
    policy_of((0..count).map(|n| rule(n, keyed)))
}

pub const OWN_CONTROLLER: &str =
    "controllers: [{name: ci, components: [{name: job, match: {podSelector: ci.example/run}}]}]";

/// The same rules, each in a ConfigMap of its own that also holds `more`.
pub fn config_maps(count: usize, keyed: Keyed, more: &str) -> String {
    let config_maps = (0..count).map(|n| {
        let data = json!({"policy.yaml": policy_of([rule(n, keyed)]) + more});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        config_map.named(&format!("policy-{n:05}")).to_string()
    });
    config_maps.collect::<Vec<_>>().join("\n---\n")
}

fn policy_of(rules: impl IntoIterator<Item = String>) -> String {
    format!("version: 1\nrules:\n{}", rules.into_iter().collect::<String>())
}

fn rule(n: usize, keyed: Keyed) -> String {
    let scope = match keyed {
        Keyed::Build => format!("controller: shipwright, build: b{n}"),
        Keyed::Namespace => format!("namespace: n{n}"),
        Keyed::Label => format!("podSelector: team=t{n}"),
    };
    let toleration = format!("{{key: dedicated, value: b{n}, effect: NoSchedule}}");
    let placement = format!("nodeSelector: {{pool: b{n}}}, tolerations: [{toleration}]");
    format!("- {{name: r{n}, match: {{{scope}}}, {placement}}}\n")
}

/// A Shipwright Pod with three containers, or with everything `times` over.
pub fn pod(times: usize) -> Value {
    let mut pod = yaml(include_str!("pod.yaml"));
    let original = pod.clone();
    for copy in 1..times {
        for list in ["containers", "volumes"] {
            let copies = original["spec"][list].as_array().expect("a list").iter();
            let copies = copies.map(|original| {
                original.clone().with(json!({"name": format!("{}-{copy}", original.text("/name"))}))
            });
            pod["spec"][list].as_array_mut().expect("a list").extend(copies);
        }
        for map in ["labels", "annotations"] {
            for (key, value) in original["metadata"][map].as_object().expect("a map") {
                pod["metadata"][map][format!("{key}-{copy}")] = value.clone();
            }
        }
    }
    pod
}

pub fn review(pod: &Value) -> Vec<u8> {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    let request = json!({
        "resource": resource, "requestKind": kind, "requestResource": resource, "name": pod.name(),
        "userInfo": {
            "username": "system:serviceaccount:tekton-pipelines:tekton-pipelines-controller",
            "groups": ["system:serviceaccounts", "system:serviceaccounts:tekton-pipelines", "system:authenticated"],
        },
        "dryRun": false,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    });
    support::review(pod).with(json!({"request": request})).to_string().into_bytes()
}

#[track_caller]
pub fn assert_placed(pod: &Value) {
    assert_eq!(pod.node_selector(), &json!({"pool": "b42"}));
    assert_eq!(pod.added_tolerations(), ["dedicated=b42:NoSchedule"]);
    assert_eq!(pod.applied_rules(), RULE);
}
