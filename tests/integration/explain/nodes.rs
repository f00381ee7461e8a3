//! Whether any node fits, and `--fail-on unschedulable`.

use serde_json::{Value, json};

use super::{explain, report, stream};
use crate::support::{Object, deployment, pod, yaml};

const RULES: &str = "[{name: a, match: {podSelector: gpu}, nodeSelector: {pool: gpu}}]";
const FLAG: &str = "--fail-on=unschedulable";

fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node"}).named(name)
}

#[test]
fn lt_and_gt_compare_the_taints_value_with_the_tolerations() {
    let nodes = ["899", "900", "901", "1000", "0901", "high", ""].map(|value| {
        let taints = json!([{"key": "sla", "value": value, "effect": "NoSchedule"}]);
        node(&format!("sla-{value}")).with(json!({"spec": {"taints": taints}}))
    });
    for (toleration, fit) in [
        ("{key: sla, operator: Gt, value: '900'}", &["sla-1000", "sla-901"][..]),
        ("{key: sla, operator: Lt, value: '900', effect: NoSchedule}", &["sla-899"]),
        ("{key: sla, operator: Gt, value: '-1'}", &["sla-1000", "sla-899", "sla-900", "sla-901"]),
        ("{key: sla, operator: Gt, value: '+900'}", &[]),
        ("{key: sla, operator: Lt, value: '9223372036854775808'}", &[]),
        ("{key: sla, operator: Gt, value: '900', effect: NoExecute}", &[]),
        ("{key: other, operator: Gt, value: '900'}", &[]),
    ] {
        let pod = pod("apps", "web").with_pod_spec(json!({"tolerations": [yaml(toleration)]}));
        let report = report("[]", &[&[pod], &nodes[..]].concat());
        assert_eq!(report["nodes"]["fit"], json!(fit), "{toleration}");
    }
}

#[test]
fn a_workload_that_no_node_fits_is_a_finding_only_on_request() {
    let objects = [pod("apps", "web"), pod("apps", "train").labelled("gpu=yes"), node("plain")];
    let all = explain(RULES, stream(&objects), &["-ojson"]).exits(0).json();
    assert_eq!(
        [0, 1].map(|index| all["workloads"][index]["schedulable"].as_bool()),
        [Some(true), Some(false)]
    );
    for format in ["-otext", "-ojson", "-oyaml"] {
        let said = explain(RULES, stream(&objects), &[FLAG, format]).exits(1).stderr;
        let cause = "no node fits: the closest, plain, is ruled out by nodeSelector pool=gpu";
        assert_eq!(said, format!("error: Pod apps/train: {cause}\n"));
    }
    let enough = [&objects[..], &[node("gpu").labelled("pool=gpu")]].concat();
    explain(RULES, stream(&enough), &[FLAG]).exits(0);
}

#[test]
fn a_pod_that_never_waits_for_a_node_is_not_unschedulable() {
    let nowhere = json!({"nodeSelector": {"pool": "absent"}});
    let daemon_set = deployment("apps", "agent").with(json!({"kind": "DaemonSet"}));
    let bound = pod("apps", "bound").with_pod_spec(json!({"nodeName": "plain"}));
    for workload in [daemon_set, bound] {
        explain(RULES, stream(&[workload.with_pod_spec(nowhere.clone()), node("plain")]), &[FLAG])
            .exits(0);
    }
}

#[test]
fn without_nodes_the_flag_cannot_pass() {
    let objects = [pod("apps", "web")];
    explain(RULES, stream(&objects), &[FLAG]).fails_with(&["needs Nodes", "--cluster"]);
    assert_eq!(report(RULES, &objects)["schedulable"], Value::Null);
}

#[test]
fn where_nothing_is_placed_a_workload_is_judged_as_it_came() {
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace"}).named(name);
    let namespaces = [namespace("out"), namespace("in").labelled("podplacer.io/placement=enabled")];
    let tainted = node("tainted").with(yaml("spec: {taints: [{key: d, effect: NoSchedule}]}"));
    let tolerant = "[{name: a, tolerations: [{key: d, operator: Exists}]}]";
    for (name, is_placed) in
        [("in", true), ("unknown", true), ("out", false), ("kube-system", false)]
    {
        for (rules, node, fits) in
            [(tolerant, &tainted, is_placed), (RULES, &node("plain"), !is_placed)]
        {
            let objects =
                [&[pod(name, "web").labelled("gpu=yes"), node.clone()], &namespaces[..]].concat();
            let ran = explain(rules, stream(&objects), &[FLAG, "-ojson"]).exits((!fits).into());
            assert_eq!(ran.json()["workloads"][0]["schedulable"], fits, "{name} {rules}");
            let says_why =
                ran.stderr.contains("it is left alone, and no node fits: the closest, tainted");
            assert_eq!(says_why, !fits && !is_placed, "{ran:?}");
        }
    }
}

#[test]
fn of_two_nodes_with_one_name_the_later_counts() {
    let (train, gpu) = (pod("apps", "train").labelled("gpu=yes"), node("a").labelled("pool=gpu"));
    let nodes = |objects: [Value; 3]| report(RULES, &objects)["nodes"].take();
    assert_eq!(nodes([train.clone(), node("a"), gpu.clone()]), yaml("{fit: [a], ruledOut: []}"));
    assert_eq!(nodes([train, gpu, node("a")])["fit"], json!([]));
}
