//! Generates random policies and workloads. They use so few names that their values collide all the
//! time.

use proptest::collection::{btree_map, vec};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Map, Value, json};

pub const KEYS: [&str; 3] = ["zone", "example.com/pool", "kubernetes.io/os"];
pub const VALUES: [&str; 3] = ["1", "2", "3"];

/// A JSON object that has each of `fields` with the given probability.
fn some_of(fields: Vec<(&'static str, f64, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let fields = fields.into_iter().map(|(name, odds, value)| {
        weighted(odds, value.prop_map(move |value| (name.to_owned(), value)))
    });
    let fields = fields.collect::<Vec<_>>();
    fields.prop_map(|chosen| chosen.into_iter().flatten().collect::<Map<_, _>>().into()).boxed()
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    select(serde_json::from_value::<Vec<Value>>(values).expect("a list")).boxed()
}

fn list_of(entry: impl Strategy<Value = Value> + 'static, most: usize) -> BoxedStrategy<Value> {
    vec(entry, 1..=most).prop_map(Value::from).boxed()
}

fn labels(keys: &'static [&'static str]) -> BoxedStrategy<Value> {
    btree_map(select(keys), select(&VALUES[..]), 1..=2).prop_map(|labels| json!(labels)).boxed()
}

fn toleration() -> BoxedStrategy<Value> {
    let what = one_of(json!([
        {"operator": "Exists"},
        {"key": "a", "operator": "Exists"},
        {"key": "a", "value": "1"},
        {"key": "a", "operator": "Equal", "value": "2"},
        {"key": "b"},
        {"key": "node.kubernetes.io/not-ready", "operator": "Exists"},
    ]));
    let how = one_of(json!([
        {},
        {"effect": "NoSchedule"},
        {"effect": "NoExecute"},
        {"effect": "NoExecute", "tolerationSeconds": 60},
        {"effect": "NoExecute", "tolerationSeconds": 300},
    ]));
    (what, how).prop_map(|(what, how)| merged(what, &how)).boxed()
}

fn term(keys: &'static [&'static str]) -> BoxedStrategy<Value> {
    let operator = select(&["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"][..]);
    let requirement = (select(keys), operator, subsequence(&VALUES[..], 1..=2));
    let requirement = requirement.prop_map(|(key, operator, values)| match operator {
        "In" | "NotIn" => json!({"key": key, "operator": operator, "values": values}),
        "Gt" | "Lt" => json!({"key": key, "operator": operator, "values": values[..1]}),
        _ => json!({"key": key, "operator": operator}),
    });
    let by_name =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]});
    let by_labels = list_of(requirement, 2).prop_map(|all| json!({"matchExpressions": all}));
    prop_oneof![9 => by_labels, 1 => Just(by_name)].boxed()
}

/// The fields that a rule and a Pod have in common.
pub fn placement(keys: &'static [&'static str]) -> BoxedStrategy<Value> {
    let required = list_of(term(keys), 3).prop_map(|terms| json!({"nodeSelectorTerms": terms}));
    let preference = term(&KEYS[..1]).prop_map(|term| json!({"weight": 1, "preference": term}));
    let node_affinity = some_of(vec![
        ("requiredDuringSchedulingIgnoredDuringExecution", 0.7, required.boxed()),
        ("preferredDuringSchedulingIgnoredDuringExecution", 0.4, list_of(preference, 2)),
    ]);
    let node_affinity = node_affinity.prop_filter("not empty", |affinity| *affinity != json!({}));
    some_of(vec![
        ("nodeSelector", 0.5, labels(keys)),
        ("tolerations", 0.6, list_of(toleration(), 3)),
        (
            "affinity",
            0.5,
            node_affinity.prop_map(|affinity| json!({"nodeAffinity": affinity})).boxed(),
        ),
        ("schedulerName", 0.2, one_of(json!(["default-scheduler", "volcano", "yunikorn"]))),
        ("runtimeClassName", 0.2, one_of(json!(["kata", "gvisor"]))),
    ])
}

/// The part of a term that selects other Pods. A term without a selector means the Pod's siblings.
fn peers() -> BoxedStrategy<Value> {
    let which = one_of(json!([
        {},
        {"labelSelector": {}},
        {"labelSelector": {"matchLabels": {"tier": "1"}}, "matchLabelKeys": ["zone"]},
    ]));
    (select(&KEYS[..2]), which)
        .prop_map(|(key, which)| merged(json!({"topologyKey": key}), &which))
        .boxed()
}

/// The fields of both a rule and a Pod that do not select nodes by their labels.
fn more_placement() -> BoxedStrategy<Value> {
    let manner = one_of(json!([
        {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
        {"maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway", "nodeTaintsPolicy": "Honor"},
        {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"},
    ]));
    let spread = (manner, peers()).prop_map(|(manner, peers)| merged(manner, &peers));
    let terms = || {
        let preferred = peers().prop_map(|term| json!({"weight": 1, "podAffinityTerm": term}));
        let lists = some_of(vec![
            ("requiredDuringSchedulingIgnoredDuringExecution", 0.6, list_of(peers(), 2)),
            ("preferredDuringSchedulingIgnoredDuringExecution", 0.6, list_of(preferred, 2)),
        ]);
        lists.prop_filter("not empty", |lists| *lists != json!({}))
    };
    let affinity = prop_oneof![
        terms().prop_map(|lists| json!({"podAffinity": lists})),
        terms().prop_map(|lists| json!({"podAntiAffinity": lists})),
    ];
    some_of(vec![
        ("priorityClassName", 0.2, one_of(json!(["low", "high"]))),
        ("topologySpreadConstraints", 0.3, list_of(spread, 1)),
        ("affinity", 0.3, affinity.boxed()),
    ])
}

fn with_variables() -> BoxedStrategy<Value> {
    one_of(json!([
        {"nodeSelector": {"zone": "$(labels.zone)"}},
        {"nodeSelector": {"example.com/pool": "$(annotations.note)"}},
        {"tolerations": [{"key": "a", "value": "$(namespace)"}]},
        {"runtimeClassName": "class-$(build)"},
        {"annotations": {"note": "$(annotations.note)$$(x)"}},
    ]))
}

fn conditions() -> BoxedStrategy<Value> {
    let pattern = || one_of(json!(["1", "2", "*", ["1", "3"], ["2", "?"]]));
    let selector = one_of(json!(["zone", "!zone", "zone=1", "zone in (1,2),tier=1", "tier!=1"]));
    let conditions = some_of(vec![
        ("controller", 0.2, one_of(json!(["tekton", "flux*", ["tekton", "velero"]]))),
        ("build", 0.2, pattern()),
        ("namespace", 0.3, pattern()),
        ("container", 0.2, pattern()),
        ("os", 0.1, pattern()),
        ("podSelector", 0.3, selector.clone()),
        ("nodeSelector", 0.1, selector),
        ("name", 0.05, pattern()),
        ("image", 0.1, one_of(json!(["docker.io/library/1", "docker.io/*", "2"]))),
        ("annotations", 0.1, one_of(json!([{"note": "1"}, {"note": "*"}]))),
        ("priorityClassName", 0.05, one_of(json!(["low", "*"]))),
        ("selectsNodes", 0.1, one_of(json!([true, false]))),
        (
            "expression",
            0.15,
            one_of(json!([
                "has(object.spec.tolerations)",
                "!has(object.spec.affinity) && !has(object.spec.topologySpreadConstraints)",
                "object.spec.nodeSelector.zone == '1'",
                "size(object.metadata.?annotations.orValue({})) == 1",
            ])),
        ),
        ("hostNetwork", 0.05, one_of(json!([true, false]))),
    ]);
    conditions.prop_filter("not empty", |chosen| *chosen != json!({})).boxed()
}

pub fn policy() -> impl Strategy<Value = Value> {
    let manner = some_of(vec![
        ("match", 0.4, conditions()),
        ("except", 0.1, prop_oneof![conditions(), list_of(conditions(), 2)].boxed()),
        ("annotations", 0.2, one_of(json!([{"note": "1"}, {"note": "2", "other": ""}]))),
        (
            "remove",
            0.15,
            one_of(
                json!([{"nodeSelector": "zone"}, {"tolerations": "*"}, {"tolerations": ""}, {"topologySpreadConstraints": "zone"}, {"tolerations": "a", "nodeSelector": "*"}]),
            ),
        ),
        ("onConflict", 0.6, one_of(json!(["keep", "override", "override", "override", "deny"]))),
        (
            "replace",
            0.1,
            one_of(json!([
                ["nodeSelector"],
                ["tolerations", "affinity"],
                ["remove", "annotations", "podAffinity"]
            ])),
        ),
    ]);
    let parts = (placement(&KEYS), more_placement(), manner, weighted(0.2, with_variables()));
    let placing = parts.prop_map(|(placement, more, manner, variables)| {
        [more, manner].iter().chain(&variables).fold(placement, merged)
    });
    let skipping = conditions().prop_map(|conditions| json!({"match": conditions, "skip": true}));
    vec(prop_oneof![15 => placing, 1 => skipping], 0..5).prop_map(policy_of)
}

/// A policy of `rules`. Each rule gets a name, and something to do so that it is valid.
pub fn policy_of(mut rules: Vec<Value>) -> Value {
    for (position, rule) in rules.iter_mut().enumerate() {
        rule["name"] = format!("r{position}").into();
        if rule.get("skip").is_none() {
            rule["patchJobs"] = true.into();
        }
    }
    json!({"version": 1, "rules": rules})
}

/// A Pod or a Job, with fields that podplacer must carry along unread.
pub fn workload() -> impl Strategy<Value = Value> {
    let metadata = some_of(vec![
        ("labels", 0.8, labels(&["zone", "tier", "tekton.dev/taskRun", "tekton.dev/task"])),
        (
            "annotations",
            0.5,
            one_of(json!([{"a/b~c": "\"\n"}, {"note": "1"}, {"note": "no label"}])),
        ),
    ]);
    let rest = some_of(vec![
        (
            "containers",
            0.9,
            one_of(
                json!([[{"name": "1", "image": "1", "novel": [1]}], [{"name": "2"}, {"name": "3"}]]),
            ),
        ),
        ("affinity", 0.2, one_of(json!([{"podAffinity": {"novel": 1}}]))),
        ("overhead", 0.2, one_of(json!([{"cpu": "1"}]))),
        ("os", 0.1, one_of(json!([{"name": "1"}]))),
        ("hostNetwork", 0.1, one_of(json!([true]))),
    ]);
    let parts =
        (any::<bool>(), select(&VALUES[..]), metadata, placement(&KEYS), more_placement(), rest);
    parts.prop_map(|(is_job, namespace, metadata, placement, more, rest)| {
        let spec = [more, rest].iter().fold(placement, merged);
        let pod = json!({"metadata": metadata, "spec": spec});
        let object = if is_job { json!({"kind": "Job", "spec": {"template": pod}}) } else { pod };
        merged(object, &json!({"metadata": {"namespace": namespace}}))
    })
}

pub fn merged(mut base: Value, over: &Value) -> Value {
    json_patch::merge(&mut base, over);
    base
}
