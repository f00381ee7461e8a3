//! What the explanation says of rules, values and nodes.

use serde_json::{Value, json};

use super::{assert_shows, explain, report, stream, text};
use crate::support::{Object, fixture, pod, read, required_affinity, yaml};

const TO_POOL_A: &str = "[{name: a, nodeSelector: {pool: a}}]";

fn web() -> Value {
    pod("apps", "web")
}

fn node(name: &str, labels: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node"}).named(name).labelled(labels)
}

#[test]
fn each_rule_gives_its_reason() {
    let rules = "
- {name: all, nodeSelector: {a: b}}
- {name: other, match: {namespace: apps, podSelector: tier=db}, nodeSelector: {a: c}}
- {name: sharded, match: {shard: '*'}, nodeSelector: {a: c}}
- {name: but, except: {container: main}, nodeSelector: {a: c}}
- {name: windows, nodeSelector: {kubernetes.io/os: windows}}
- {name: trial, mode: audit, nodeSelector: {a: d}}
- {name: far-trial, mode: audit, match: {namespace: ci}, nodeSelector: {a: e}}";
    let pod = web().labelled("tier=web").with_pod_spec(json!({"os": {"name": "linux"}}));
    let text = text(rules, &[pod]);
    let expected = [
        "✓ all every workload",
        "✗ other wants podSelector tier=db, found tier=web",
        "✗ sharded wants shard *, found none",
        "✗ but excepts container main",
        "✗ windows selects windows nodes, and this workload is for linux",
        "✗ trial would apply, but has mode audit",
        "✗ far-trial wants namespace ci, found apps",
    ];
    assert_shows(&text, &expected);
    let audit = "warning: audit: rule trial would set nodeSelector a=d and drop nodeSelector a=b";
    assert_shows(&text, &[audit]);
}

#[test]
fn a_large_policy_shows_the_closest_rules_and_counts_the_rest() {
    let rule = |name: &str, matcher| json!({"name": name, "match": matcher, "schedulerName": "s"});
    let mut rules: Vec<_> = (0..500)
        .map(|n| rule(&format!("b{n}"), json!({"controller": "shipwright", "build": n})))
        .collect();
    rules.push(rule("fleet", json!({"controller": "fleet", "shard": "a"})));
    rules.push(rule("typo", json!({"controller": "shipwright", "build": "model-rankr"})));
    let (rules, pod) = (json!(rules).to_string(), [fixture("shipwright-model-build")]);

    let expected = [
        "✗ typo wants build model-rankr, found model-ranker",
        "… 497 more do not apply: 496 by build, 1 by controller. `-o json` lists them all",
    ];
    assert_shows(&text(&rules, &pod), &expected);
    assert_eq!(report(&rules, &pod).items("/rules").len(), 502);
}

#[test]
fn a_conflict_shows_both_values() {
    let pod = [web().with_pod_spec(json!({"nodeSelector": {"pool": "own"}}))];
    let rules = |how| format!("[{{name: a, nodeSelector: {{pool: a}}, onConflict: {how}}}]");
    let kept = [
        "nodeSelector pool=own the workload",
        "✗ nodeSelector pool=a rule a, conflicts with the workload",
    ];
    assert_shows(&text(&rules("keep"), &pod), &kept);
    let overridden = ["+ nodeSelector pool=a rule a", "- nodeSelector pool=own the workload"];
    assert_shows(&text(&rules("override"), &pod), &overridden);

    let denial = "denied (rule a insists on nodeSelector pool=a, but the workload has nodeSelector";
    let denied = explain(&rules("deny"), stream(&pod), &[]);
    assert!(denied.status == 1 && denied.stdout.contains(denial), "{denied:?}");
    let as_yaml = explain(&rules("deny"), stream(&pod), &["-o", "yaml"]);
    assert!(as_yaml.status == 1 && as_yaml.stderr.contains(denial), "{as_yaml:?}");
    assert_eq!(yaml(&as_yaml.stdout), pod[0]);
}

#[test]
fn a_combined_affinity_names_all_its_sources() {
    let requiring = |key| required_affinity(&[&format!("{{key: {key}, operator: Exists}}")]);
    let rules = json!([
        {"name": "a", "affinity": requiring("a")},
        {"name": "b", "affinity": requiring("b"), "tolerations": [{"key": "k"}]},
    ]);
    let own = json!({"affinity": requiring("own"), "tolerations": [{"operator": "Exists"}]});
    let expected = [
        "toleration * the workload",
        "✗ toleration k= rule b, not needed",
        "+ required affinity own and a and b the workload and rule a and rule b",
    ];
    assert_shows(&text(&rules.to_string(), &[web().with_pod_spec(own)]), &expected);
}

#[test]
fn a_pod_from_a_cluster_is_judged_afresh() {
    let placed = yaml(&explain(TO_POOL_A, stream(&[web()]), &["-o", "yaml"]).stdout);
    let bound = placed.with_pod_spec(json!({"nodeName": "a-1"}));
    assert_eq!(report(TO_POOL_A, std::slice::from_ref(&bound))["outcome"], "skipped");

    let stored = [bound.with(json!({"metadata": {"uid": "1"}}))];
    assert_shows(
        &text(TO_POOL_A, &stored),
        &["nodeSelector pool=a rule a", "", "Result: unchanged"],
    );
    let expected = [
        "+ nodeSelector pool=b rule b",
        "- nodeSelector pool=a an earlier policy",
        "",
        "Result: this Pod stays as it is. A new one would be patched (1 to add, 1 to remove)",
    ];
    assert_shows(&text("[{name: b, nodeSelector: {pool: b}}]", &stored), &expected);
}

#[test]
fn when_no_node_fits_the_closest_comes_first() {
    let taint = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    let mut objects = vec![web(), node("tainted", "pool=a").with(taint)];
    objects.extend(["b1", "b2", "b3"].map(|name| node(name, "pool=b")));
    let expected = [
        "Nodes: 0 of 4 fit",
        "✗ tainted ruled out by taint gpu:NoSchedule",
        "✗ b1, b2 and 1 more ruled out by nodeSelector pool=a",
    ];
    assert_shows(&text(TO_POOL_A, &objects), &expected);

    objects.push(node("a1", "pool=a"));
    assert_shows(&text(TO_POOL_A, &objects), &["Nodes: 1 of 5 fit", "✓ a1", ""]);
}

#[test]
fn the_json_has_the_documented_shape() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"}).named("flux-system");
    let objects = [fixture("source-watcher-shard"), namespace, node("n", "pool=a")];
    let report = report(TO_POOL_A, &objects);
    let expected = yaml(
        "
kind: Deployment
namespace: flux-system
name: source-watcher-shard1
template: spec.template
outcome: patched
reason: null
optedIn: false
node: null
owners:
  chain: ['ReplicaSet/source-watcher-shard1-?????', Deployment/source-watcher-shard1]
  guessed: false
identities:
  - controller: flux
    component: source-watcher
    shard: [shard1]
    build: []
    run: []
    evidence:
      component: serviceAccount source-watcher, container manager
      shard: flag --watch-label-selector, key sharding.fluxcd.io/*
rules: [{policy: policy.yaml, name: a, applies: true, reason: every workload, failed: []}]
values:
  - field: nodeSelector
    value: nodeSelector kubernetes.io/os=linux
    status: kept
    rules: []
    reason: the workload
  - {field: nodeSelector, value: nodeSelector pool=a, status: added, rules: [a], reason: rule a}
placement: {nodeSelector: {kubernetes.io/os: linux, pool: a}}
nodes: {fit: [], ruledOut: [{nodes: ['n'], by: [nodeSelector kubernetes.io/os=linux]}]}
schedulable: false
warnings:
  - namespace flux-system has not opted in, so nothing in it is placed until
    `kubectl label namespace flux-system podplacer.io/placement=enabled`",
    );
    assert_eq!(report, expected);
    let manual = read("docs/commands/explain.md");
    for field in report.as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{field}`")), "{field} is not documented");
    }
}

#[test]
fn kube_system_is_never_placed() {
    let text = text(TO_POOL_A, &[web().within("kube-system")]);
    assert_shows(&text, &["warning: nothing in kube-system is ever placed"]);
    let report = report(TO_POOL_A, &[web().within("kube-system")]);
    assert_eq!(report["warnings"], json!(["nothing in kube-system is ever placed"]));
}

#[test]
fn a_pipe_gets_no_escape_codes_not_even_the_user_s() {
    let pod = web().named("a\u{1b}[2J").with_pod_spec(json!({"nodeSelector": {"k": "x\ny"}}));
    let page = explain(TO_POOL_A, stream(&[pod]), &[]).stdout;
    assert!(page.contains(r"a\u{1b}[2J") && page.contains(r"k=x\ny"), "{page}");
    assert!(!page.contains('\u{1b}'));
}
