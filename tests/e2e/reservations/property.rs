//! The generated policy and the engine give the same verdict, in the same words, over random
//! reservations, namespaces and tolerations. No podplacer runs: the policy is exported.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{export_and_apply, tolerating};
use crate::support::{Cluster, Object, Ran, Seeded, job, pod, wait_until};

const CASES: u32 = 12;
const WORKLOADS_IN_A_CASE: usize = 40;
const TAINTS: &[&str] = &["dedicated", "example.com/pool"];
const VALUES: &[&str] = &["a", "b", "a.b", "axb", "a-a", "a-1", "a.b-1", "n1", ""];
/// What would change an expression, or a regular one, if it did not stay text.
const ODD: &[&str] =
    &["*", "?", ".*", "a|b", "[a]", "a'", "\"a\\", "'] + ['*", "\\d", "a\n", "é", "(", "$"];

fn words(usual: &'static [&'static str]) -> impl Strategy<Value = &'static str> {
    prop_oneof![3 => select(usual), 1 => select(ODD)]
}

fn reservation() -> impl Strategy<Value = Value> {
    let value = words(&[
        "a",
        "a.b",
        "a?b",
        "a*",
        "*-1",
        "*",
        "$(namespace)",
        "$(namespace.labels.team)",
        "$(namespace.annotations.pool)",
        "$(namespace.annotations.pool)-*",
        "$(namespace.labels.team)-$(namespace.annotations.pool)",
    ]);
    let namespace =
        select(&["n1", "n?", "n1*", "*2", "n.", "n.*", "(n1)*", "n1+*", "n\\d*", "n'\"*"][..]);
    let selector = select(
        &["team", "!team", "team=a", "team!=a", "team in (a.b,b)", "tier>1", "tier<2,team"][..],
    );
    let entry = (
        vec(value, 1..3),
        option::weighted(0.4, vec(namespace, 1..3)),
        option::weighted(0.4, selector),
        option::weighted(0.1, select(&["others", "o'ps\\"][..])),
    );
    let entry = entry.prop_map(|(value, namespace, selector, group)| {
        let conditions =
            json!({"namespace": namespace, "namespaceSelector": selector, "group": group});
        json!({"value": value}).with(conditions)
    });
    let taint = prop_oneof![3 => select(TAINTS), 1 => select(&["dedicated=a", "dedicated=a-1", "dedicated="][..])];
    (taint, vec(entry, 0..5), select(&["enforce", "enforce", "audit"][..]))
        .prop_map(|(taint, allow, mode)| json!({"taint": taint, "allow": allow, "mode": mode}))
}

fn namespace_metadata() -> impl Strategy<Value = Value> {
    let (team, tier) =
        (option::weighted(0.8, select(VALUES)), option::of(select(&["1", "2", "x"][..])));
    let pool = option::weighted(0.9, prop_oneof![select(VALUES), select(ODD)]);
    (team, tier, pool).prop_map(|(team, tier, pool)| {
        json!({"labels": {"team": team, "tier": tier}, "annotations": {"pool": pool}})
    })
}

fn pod_spec() -> impl Strategy<Value = Value> {
    let key = prop_oneof![8 => select(TAINTS), 1 => Just("other")];
    let claim = prop_oneof![
        12 => (key.clone(), select(VALUES)).prop_map(|(key, value)| json!({"key": key, "value": value})),
        3 => key.prop_map(|key| json!({"key": key, "operator": "Exists"})),
        1 => Just(json!({"operator": "Exists"})),
    ];
    let rest = select(vec![
        json!({}),
        json!({"effect": "NoSchedule"}),
        json!({"effect": "PreferNoSchedule"}),
        json!({"effect": "NoExecute", "tolerationSeconds": 5}),
    ]);
    let tolerations = vec((claim, rest).prop_map(|(claim, rest)| claim.with(rest)), 1..3);
    (option::weighted(0.9, tolerations), option::weighted(0.1, Just("node")))
        .prop_map(|(tolerations, node)| json!({"tolerations": tolerations, "nodeName": node}))
}

/// The breaches in a text, each from the word that starts it.
fn breaches(text: &str) -> Vec<String> {
    let each = text.split("reservation ").skip(1);
    each.map(|breach| breach.trim_end_matches([';', ' ', '"']).to_owned()).collect()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_generated_policy_agrees_with_the_engine() {
    let mut cluster = Cluster::start();
    cluster.stop_controllers();
    let mut random = Seeded::new(CASES);
    let namespaces: Vec<_> = (1..=24)
        .map(|number| {
            let stored = cluster.add_namespace(&format!("n{number}"), "");
            cluster
                .api
                .patch(&stored.path(), &json!({"metadata": random.draw(&namespace_metadata())}))
        })
        .collect();

    let (mut refused, mut warned, mut allowed) = (0, 0, 0);
    for case in 0..random.cases() {
        let drawn = random.draw(&vec(reservation(), 1..4));
        let policy = put_in_force(&cluster, case, drawn);
        let workloads: Vec<_> = (0..WORKLOADS_IN_A_CASE)
            .map(|number| {
                let kind = if number % 4 == 0 { job } else { pod };
                let namespace = random.draw(&select(namespaces.clone()));
                kind(namespace.name(), &format!("w{number}"))
                    .with_pod_spec(random.draw(&pod_spec()))
            })
            .collect();
        let manifests = json!({"apiVersion": "v1", "kind": "List", "items": ([&namespaces[..], &workloads].concat())});
        let files = [("policy.yaml", policy.clone()), ("all.json", manifests.to_string())];
        let report =
            Ran::with_files("explain --policy policy.yaml -f all.json -o json", &files).json();
        assert_eq!(report.items("/workloads").len(), workloads.len(), "{report}");

        for (workload, explained) in workloads.iter().zip(report.items("/workloads")) {
            let reply = cluster.api.dry_run(workload);
            let context = format!("{policy}\n{workload}\n{reply:?}\n{explained}");
            // The API server stops at the first.
            let denial = breaches(explained.text("/reason")).into_iter().next();
            assert_eq!(breaches(reply.body.text("/message")).pop(), denial, "{context}");
            assert_eq!(reply.is_success(), denial.is_none(), "{context}");
            if denial.is_some() {
                refused += 1;
                continue;
            }
            let warnings: Vec<_> =
                reply.warnings.iter().flat_map(|warning| breaches(warning)).collect();
            let expected =
                explained.items("/warnings").iter().flat_map(|warning| breaches(warning.text("")));
            assert_eq!(warnings, expected.collect::<Vec<_>>(), "{context}");
            let is_reserved =
                |toleration: &Value| policy.contains(&format!(r#""taint":{}"#, toleration["key"]));
            warned += u32::from(!warnings.is_empty());
            allowed +=
                u32::from(warnings.is_empty() && workload.tolerations().iter().any(is_reserved));
        }
    }
    println!("{refused} refused, {warned} warned, {allowed} allowed a reserved toleration");
    assert!([refused, warned, allowed].iter().all(|count| *count >= random.cases()));
}

/// Returns the policy. Two more reservations show when the API server has taken it up.
fn put_in_force(cluster: &Cluster, case: u32, drawn: Vec<Value>) -> String {
    let named = drawn
        .into_iter()
        .enumerate()
        .map(|(n, reservation)| reservation.with(json!({"name": format!("r{n}")})));
    let probes = ["enforce", "audit"].map(|mode| {
        let allow = json!([{"value": "*", "namespace": "n*"}]);
        json!({"name": format!("{mode}-{case}"), "taint": mode, "mode": mode, "allow": allow})
    });
    let policy =
        json!({"version": 1, "reservations": named.chain(probes).collect::<Value>()}).to_string();
    export_and_apply(cluster, &policy);
    for mode in ["enforce", "audit"] {
        wait_until("the reservations are in force", || {
            let reply = cluster.api.dry_run(&tolerating("default", &format!("{{key: {mode}}}")));
            format!("{reply:?}").contains(&format!("reservation {mode}-{case}:"))
        });
    }
    policy
}
