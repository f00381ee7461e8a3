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
/// What the rules' variables can read from the namespace.
pub const NAMESPACE_LABELS: &str = "team=a,shouted=LOUD";

/// Each case has classes of its own, so that no cache can still hold an earlier case's.
#[derive(Clone, Copy)]
pub struct Case(pub u32);

impl Case {
    fn runtime_classes(self) -> [String; 2] {
        ["gvisor", "kata"].map(|name| format!("{name}-{}", self.0))
    }

    fn priority_classes(self) -> [String; 2] {
        ["low", "high"].map(|name| format!("{name}-{}", self.0))
    }
}

/// Now and then it is none of those that exist.
fn class_name(existing: [String; 2]) -> Json {
    let existing = select(Vec::from(existing)).prop_map(Value::from);
    prop_oneof![11 => existing, 1 => Just(json!("missing"))].boxed()
}

pub fn priority_class(name: &str) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}).named(name)
}

/// A cluster can have only one, so the cases share it.
pub fn global_default() -> Value {
    priority_class("usual").with(json!({"value": 5, "globalDefault": true}))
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
    let priority = |name: String| {
        one_of("[{value: 0}, {value: 10}, {value: 1000, preemptionPolicy: Never}]")
            .prop_map(move |fields| priority_class(&name).with(fields))
    };
    (case.runtime_classes().map(class), case.priority_classes().map(priority))
        .prop_map(|(runtime, priority)| [runtime, priority].concat())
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
    let replaced = "[[nodeSelector], [tolerations], [affinity], [podAntiAffinity, remove],
                     [topologySpreadConstraints, priorityClassName, annotations]]";
    let own = object([
        ("match", 0.25, condition()),
        ("except", 0.1, prop_oneof![condition(), list(condition())].boxed()),
        ("runtimeClassName", 0.55, class_name(case.runtime_classes())),
        ("annotations", 0.25, one_of("[{note: a}, {note: b, other: ''}]")),
        ("remove", 0.2, removal()),
        ("onConflict", 0.6, one_of("[keep, override, override, override, deny]")),
        ("replace", 0.1, one_of(replaced)),
        ("patchJobs", 0.1, one_of("[true, false]")),
    ]);
    let variables = prop_oneof![3 => Just(json!({})), 1 => placement_with_a_variable()];
    (placement(case, 0.4), variables, own)
        .prop_map(|(placement, variables, own)| placement.with(variables).with(own))
}

fn condition() -> Json {
    one_of(
        "[{podSelector: app=a}, {owner: {kind: Job}}, {name: '*-1*'}, {annotations: {note: a}},
          {nodeSelector: pool}, {nodeSelector: '!zone'}, {selectsNodes: true}, {selectsNodes: false},
          {priorityClassName: '*'}, {hostNetwork: false}, {image: 'docker.io/*'}]",
    )
}

fn removal() -> Json {
    object([
        ("nodeSelector", 0.7, one_of("[pool, [pool, zone], '*']")),
        ("tolerations", 0.7, one_of("[dedicated, 'node.kubernetes.io/*', '*']")),
    ])
}

/// Between the namespace and the workloads, each place gets values that are good, missing and bad.
fn placement_with_a_variable() -> Json {
    let names = select(&[
        "namespace.labels.team",
        "namespace.labels.shouted",
        "namespace.labels.absent",
        "labels.app",
        "labels.job-name",
        "annotations.note",
        "annotations.note",
    ]);
    let places = one_of(
        "[{nodeSelector: {pool: VARIABLE}}, {tolerations: [{key: dedicated, value: VARIABLE}]},
          {schedulerName: VARIABLE}, {runtimeClassName: VARIABLE}, {priorityClassName: VARIABLE},
          {annotations: {note: VARIABLE-too}},
          {annotations: {controller.kubernetes.io/pod-deletion-cost: VARIABLE}},
          {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms:
            [{matchExpressions: [{key: zone, operator: In, values: [VARIABLE]}]}]}}}},
          {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
            [{topologyKey: zone, namespaces: [VARIABLE]}]}}},
          {topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule,
            labelSelector: {matchLabels: {app: VARIABLE}}}]}]",
    );
    (places, names)
        .prop_map(|(place, name)| {
            yaml(&place.to_string().replace("VARIABLE", &format!("$({name})")))
        })
        .boxed()
}

/// A Pod or Job with no name and no namespace.
pub fn workload(case: Case) -> impl Strategy<Value = Value> {
    let owner =
        "[[{apiVersion: example.com/v1, kind: Database, name: db, uid: d-b, controller: true}]]";
    let pods = object([
        ("annotations", 0.15, one_of("[{kueue.x-k8s.io/workload: w}]")),
        ("ownerReferences", 0.5, one_of(owner)),
    ]);
    let pods = (pods, pod_metadata())
        .prop_map(|(own, shared)| pod("", "").with(json!({"metadata": own.with(shared)})));
    let jobs = object([
        ("metadata", 0.5, one_of("[{labels: {kueue.x-k8s.io/queue-name: q}}]")),
        ("spec", 0.4, one_of("[{suspend: true}]")),
    ]);
    let jobs = (jobs, pod_metadata()).prop_map(|(fields, metadata)| {
        job("", "").with(fields).with(json!({"spec": {"template": {"metadata": metadata}}}))
    });
    let own = object([
        ("os", 0.1, one_of("[{name: linux}, {name: windows}]")),
        ("runtimeClassName", 0.25, class_name(case.runtime_classes())),
        ("hostNetwork", 0.1, one_of("[true]")),
        // As in a manifest that was exported from a cluster.
        ("priority", 0.1, one_of("[0]")),
        // The token's volume would only make a failure harder to read.
        ("automountServiceAccountToken", 1.0, one_of("[false]")),
    ]);
    (prop_oneof![3 => pods, 2 => jobs], placement(case, 0.3), own)
        .prop_map(|(workload, placement, own)| workload.with_pod_spec(placement.with(own)))
}

fn pod_metadata() -> Json {
    object([
        ("labels", 0.6, one_of("[{app: a}, {app: a, tier: b}, {app: ''}]")),
        ("annotations", 0.5, one_of("[{note: a}, {note: '7'}, {note: not valid}, {note: $(run)}]")),
    ])
}

/// The fields that a rule and a Pod spell alike. Most are there with this `chance`.
fn placement(case: Case, chance: f64) -> Json {
    let affinity = object([
        ("nodeAffinity", 0.75, node_affinity()),
        ("podAffinity", 0.25, pod_affinity()),
        ("podAntiAffinity", 0.35, pod_affinity()),
    ]);
    object([
        ("nodeSelector", 1.5 * chance, selector()),
        ("tolerations", 1.5 * chance, tolerations()),
        ("affinity", 1.3 * chance, affinity),
        ("topologySpreadConstraints", chance, spread()),
        ("schedulerName", chance / 2.0, one_of("[default-scheduler, volcano, yunikorn]")),
        ("priorityClassName", 0.75 * chance, class_name(case.priority_classes())),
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

/// In a rule, one with no `labelSelector` means the Pod's siblings.
fn peers() -> Json {
    let pods = one_of(
        "[{}, {}, {labelSelector: {matchLabels: {app: a}}}, {labelSelector: {}, matchLabelKeys: [app]},
          {labelSelector: {matchExpressions: [{key: app, operator: Exists}]}, matchLabelKeys: [tier]}]",
    );
    (select(&LABEL_KEYS), pods)
        .prop_map(|(key, pods)| pods.with(json!({"topologyKey": key})))
        .boxed()
}

fn spread() -> Json {
    let manner = one_of(
        "[{maxSkew: 1, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 1, whenUnsatisfiable: ScheduleAnyway},
          {maxSkew: 2, whenUnsatisfiable: DoNotSchedule, minDomains: 2, nodeTaintsPolicy: Honor}]",
    );
    list((peers(), manner).prop_map(|(peers, manner)| peers.with(manner)).boxed())
}

fn pod_affinity() -> Json {
    let more = one_of("[{}, {}, {}, {}, {namespaceSelector: {}}, {mismatchLabelKeys: [tier]}]");
    let term = (peers(), more).prop_map(|(peers, more)| peers.with(more)).boxed();
    let preferred =
        object([("weight", 1.0, one_of("[1, 50]")), ("podAffinityTerm", 1.0, term.clone())]);
    object([
        ("requiredDuringSchedulingIgnoredDuringExecution", 0.6, list(term)),
        ("preferredDuringSchedulingIgnoredDuringExecution", 0.6, list(preferred)),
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
