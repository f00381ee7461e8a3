//! With no cluster, `explain` and `test` read runtime classes from the manifests given.

use serde_json::{Value, json};

use super::{explain, report, stream};
use crate::support::{Object, Ran, pod, policy, runtime_class, yaml};

fn class(name: &str) -> Value {
    runtime_class(name, "scheduling: {nodeSelector: {pool: sandbox}}")
}

fn rule(on_conflict: &str) -> String {
    format!("- {{name: sandbox, runtimeClassName: gvisor, onConflict: {on_conflict}}}")
}

fn on_web() -> Value {
    pod("apps", "web").with_pod_spec(yaml("nodeSelector: {pool: web}"))
}

#[test]
fn a_class_is_taken_on_trust_only_where_none_is_given() {
    let trusted = report(&rule("keep"), &[on_web()]);
    assert_eq!((trusted.text("/outcome"), trusted.items("/warnings").len()), ("patched", 0));

    for (given, cause) in [
        ("gvisor", "the workload has nodeSelector pool=web"),
        ("kata", "RuntimeClass gvisor does not exist"),
    ] {
        let kept = report(&rule("keep"), &[class(given), on_web()]);
        assert_eq!(kept["outcome"], "unchanged");
        let warning = format!("rule sandbox does not set runtimeClassName gvisor, because {cause}");
        assert_eq!(kept["warnings"], json!([warning]));
    }
}

#[test]
fn a_rule_that_insists_takes_out_what_its_class_contradicts_or_denies() {
    let placed = explain(&rule("override"), stream(&[on_web(), class("gvisor")]), &["-o", "yaml"]);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&placed.exits(0).stdout).unwrap();
    assert_eq!(objects[0].text("/spec/runtimeClassName"), "gvisor");
    assert_eq!(objects[0].node_selector(), &Value::Null);

    assert_eq!(report(&rule("override"), &[on_web(), class("kata")])["outcome"], "denied");
    assert_eq!(report(&rule("deny"), &[on_web(), class("gvisor")])["outcome"], "denied");
}

#[test]
fn a_test_file_knows_the_classes_among_its_manifests() {
    let test = |manifests: &[Value], outcome: &str| {
        let test = json!({"name": "it", "workload": on_web(), "expect": {"outcome": outcome}});
        let file =
            json!({"version": 1, "policy": "policy.yaml", "manifests": manifests, "tests": [test]});
        let files = [("policy.yaml", policy(&rule("deny"))), ("it.yaml", file.to_string())];
        Ran::with_files("test it.yaml", &files)
    };
    test(&[], "patched").exits(0);
    test(&[class("gvisor")], "patched").exits(1);
    test(&[class("gvisor")], "denied").exits(0);
    test(&[class("kata")], "denied").exits(0);
}
