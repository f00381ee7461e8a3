//! The mutator to migrate from: a MutatingAdmissionPolicy, for the namespaces that are labelled for it.

use serde_json::{Value, json};

use crate::support::{Cluster, Object, pod, wait_until, yaml};

/// The label of the namespaces that the mutator acts in.
pub const MUTATED: &str = "old-mutator";
const API: &str = "admissionregistration.k8s.io/v1beta1";

/// A CEL condition, and the patch operations that follow if it holds.
pub type Mutation = (String, String);

pub fn add(path: &str, value: &str) -> String {
    format!("JSONPatch{{op: 'add', path: '{path}', value: {value}}}")
}

/// Sets the key `pool` of the node selector to `value`, where `condition` holds.
pub fn select_pool(condition: &str, value: &str) -> [Mutation; 2] {
    let is_absent = format!("{condition} && !has(object.spec.nodeSelector)");
    [
        (is_absent, add("/spec/nodeSelector", &format!("{{'pool': {value}}}"))),
        (condition.into(), add("/spec/nodeSelector/pool", value)),
    ]
}

pub fn tolerate(condition: &str, key: &str, value: &str) -> Mutation {
    let toleration =
        format!("{{'key': dyn('{key}'), 'value': dyn({value}), 'effect': dyn('NoSchedule')}}");
    (condition.into(), add("/spec/tolerations/-", &toleration))
}

/// Stores a policy that makes `mutations` in order. It also marks each Pod with the value of its
/// namespace's label [`MUTATED`]. Returns the policy's binding.
pub fn install(cluster: &Cluster, mutations: impl IntoIterator<Item = Mutation>) -> Value {
    let mark = add("/spec/subdomain", &format!("namespaceObject.metadata.labels['{MUTATED}']"));
    let mutations =
        mutations.into_iter().chain([("true".into(), mark)]).map(|(condition, patch)| {
            let expression = format!("({condition}) ? [{patch}] : []");
            json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
        });
    let pods =
        yaml("{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}");
    let labelled = json!({"matchExpressions": [{"key": MUTATED, "operator": "Exists"}]});
    let policy = json!({"apiVersion": API, "kind": "MutatingAdmissionPolicy", "spec": {
        "matchConstraints": {"resourceRules": [pods], "namespaceSelector": labelled},
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
        "mutations": mutations.collect::<Value>(),
    }});
    cluster.api.create(&policy.named("old"));
    let binding = json!({"apiVersion": API, "kind": "MutatingAdmissionPolicyBinding"});
    cluster.api.create(&binding.named("old").with(json!({"spec": {"policyName": "old"}})))
}

/// Waits until a new Pod in `namespace` gets `mark`, which is empty where the mutator does not act.
#[track_caller]
pub fn wait_for_mark(cluster: &Cluster, namespace: &str, mark: &str) {
    wait_until(&format!("Pods in {namespace} get the mark {mark:?}"), || {
        let reply = cluster.api.dry_run(&pod(namespace, "probe"));
        reply.is_success() && reply.body.text("/spec/subdomain") == mark
    });
}
