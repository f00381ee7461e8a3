//! Random classes, policies and workloads, from so few names that they collide.
//!
//! To cover a new field, write a strategy for its value and give it a line in [`placement`], which
//! rules and workloads share, or in [`rule`] or [`workload`] if only one of them has it.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use crate::support::{Object, job, pod, runtime_class, yaml};

type Json = BoxedStrategy<Value>;

const LABEL_KEYS: [&str; 2] = ["pool", "zone"];
const VALUES: [&str; 2] = ["a", "b"];

/// Each case has classes of its own, so that no cache can still hold an earlier case's.
#[derive(Clone, Copy)]
pub struct Case(pub u32);

impl Case {
    fn existing_classes(self) -> [String; 2] {
        ["gvisor", "kata"].map(|name| format!("{name}-{}", self.0))
    }

    fn class_name(self) -> Json {
        let existing = select(self.existing_classes().to_vec()).prop_map(Value::from);
        prop_oneof![7 => existing, 1 => Just(json!("missing"))].boxed()
    }
}

/// The objects that a case's policies and workloads may name. Now and then one is invalid.
pub fn classes(case: Case) -> impl Strategy<Value = Vec<Value>> {
    let class = |name: String| {
        let scheduling =
            object([("nodeSelector", 0.8, selector()), ("tolerations", 0.5, tolerations())]);
        let overhead = one_of("[{podFixed: {cpu: 100m}}, {podFixed: {memory: 64Mi}}]");
        object([("scheduling", 0.9, scheduling), ("overhead", 0.5, overhead)])
            .prop_map(move |fields| runtime_class(&name, "{}").with(fields))
    };
    case.existing_classes().map(class).to_vec()
}

/// Its rules are named `PREFIX-0` and so on. Now and then it is invalid.
pub fn policy(case: Case, prefix: String) -> impl Strategy<Value = Value> {
    vec(rule(case), 1..=3).prop_map(move |mut rules| {
        for (position, rule) in rules.iter_mut().enumerate() {
            rule["name"] = format!("{prefix}-{position}").into();
        }
        json!({"version": 1, "rules": rules})
    })
}

fn rule(case: Case) -> impl Strategy<Value = Value> {
    let own = object([
        ("match", 0.2, one_of("[{podSelector: app=a}, {owner: {kind: Job}}]")),
        ("onConflict", 0.6, one_of("[keep, override, override, override, deny]")),
        ("replace", 0.1, one_of("[[nodeSelector], [tolerations], [affinity]]")),
        ("patchJobs", 0.1, one_of("[true, false]")),
    ]);
    (placement(case, 0.4), own).prop_map(|(placement, own)| placement.with(own))
}

/// A Pod or Job with no name and no namespace.
pub fn workload(case: Case) -> impl Strategy<Value = Value> {
    let owner =
        "[[{apiVersion: example.com/v1, kind: Database, name: db, uid: d-b, controller: true}]]";
    let pods = object([
        ("labels", 0.5, one_of("[{app: a}]")),
        ("annotations", 0.15, one_of("[{kueue.x-k8s.io/workload: w}]")),
        ("ownerReferences", 0.5, one_of(owner)),
    ])
    .prop_map(|metadata| pod("", "").with(json!({"metadata": metadata})));
    let jobs = object([
        ("metadata", 0.5, one_of("[{labels: {kueue.x-k8s.io/queue-name: q}}]")),
        ("spec", 0.4, one_of("[{suspend: true}]")),
    ])
    .prop_map(|fields| job("", "").with(fields));
    let own = object([
        ("os", 0.1, one_of("[{name: linux}, {name: windows}]")),
        // The token's volume would only make a failure harder to read.
        ("automountServiceAccountToken", 1.0, one_of("[false]")),
    ]);
    (prop_oneof![3 => pods, 2 => jobs], placement(case, 0.3), own)
        .prop_map(|(workload, placement, own)| workload.with_pod_spec(placement.with(own)))
}

/// The fields that a rule and a Pod spell alike. Most are there with this `chance`.
fn placement(case: Case, chance: f64) -> Json {
    object([
        ("nodeSelector", 1.5 * chance, selector()),
        ("tolerations", 1.5 * chance, tolerations()),
        ("affinity", chance, object([("nodeAffinity", 1.0, node_affinity())])),
        ("schedulerName", chance / 2.0, one_of("[default-scheduler, volcano, yunikorn]")),
        ("runtimeClassName", chance, case.class_name()),
    ])
}

fn selector() -> Json {
    let rare = [
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/os", "windows"),
        ("kubernetes.io/hostname", "a"),
    ];
    let label =
        prop_oneof![9 => (select(&LABEL_KEYS), select(&VALUES)), 1 => select(rare.to_vec())];
    vec(label, 1..=2).prop_map(Value::from_iter).boxed()
}

fn tolerations() -> Json {
    let taint = one_of(
        "[{key: dedicated, value: a}, {key: dedicated, operator: Equal, value: a}, {key: dedicated, value: b},
          {key: dedicated, operator: Exists}, {key: spot}, {operator: Exists},
          {key: node.kubernetes.io/not-ready, operator: Exists}]",
    );
    let effect = one_of(
        "[{}, {effect: NoSchedule}, {effect: NoSchedule}, {effect: NoExecute},
          {effect: NoExecute, tolerationSeconds: 10}, {effect: NoExecute, tolerationSeconds: 300}]",
    );
    list((taint, effect).prop_map(|(taint, effect)| taint.with(effect)).boxed())
}

fn node_affinity() -> Json {
    let test = one_of(
        "[{operator: In, values: [a]}, {operator: In, values: [b]}, {operator: In, values: [a, b]},
          {operator: NotIn, values: [a]}, {operator: Exists}, {operator: DoesNotExist}, {operator: Gt, values: ['1']}]",
    );
    let requirement =
        (select(&LABEL_KEYS), test).prop_map(|(key, test)| test.with(json!({"key": key})));
    let term = object([
        ("matchExpressions", 1.0, list(requirement.boxed())),
        ("matchFields", 0.1, one_of("[[{key: metadata.name, operator: In, values: [a]}]]")),
    ]);
    let required = object([("nodeSelectorTerms", 1.0, list(term.clone()))]);
    let preferred = object([("weight", 1.0, one_of("[1, 50]")), ("preference", 1.0, term)]);
    object([
        ("requiredDuringSchedulingIgnoredDuringExecution", 0.8, required),
        ("preferredDuringSchedulingIgnoredDuringExecution", 0.4, list(preferred)),
    ])
}

/// `choices` is a YAML list.
fn one_of(choices: &str) -> Json {
    select(yaml(choices).items("").to_vec()).boxed()
}

fn list(item: Json) -> Json {
    vec(item, 1..=2).prop_map(Value::from).boxed()
}

/// Each member has a key, the chance that it is there, and a value.
fn object<const N: usize>(members: [(&'static str, f64, Json); N]) -> Json {
    let members = members.map(|(key, chance, value)| {
        (0.0..1.0, value)
            .prop_map(move |(roll, value)| (roll < chance).then(|| (key.to_owned(), value)))
    });
    members.prop_map(|members| members.into_iter().flatten().collect::<Map<_, _>>().into()).boxed()
}
