//! Kubernetes adds a runtime class's selector, tolerations and overhead before the webhook and
//! again after it, and refuses a Pod that contradicts them.

use serde_json::{Value, json};

use super::{NAMESPACE, Rig, assert_denied, exported, pod_of, pod_with, unwarned, warned};
use crate::support::{Object, job, labels, runtime_class, scenarios};

/// A class that has a pool of its own name, as gVisor and Kata have.
pub fn sandbox(name: &str, cpu: &str) -> Value {
    let toleration = format!("{{key: sandbox, value: {name}, effect: NoSchedule}}");
    let scheduling = format!("{{nodeSelector: {{pool: {name}}}, tolerations: [{toleration}]}}");
    runtime_class(
        name,
        &format!("{{scheduling: {scheduling}, overhead: {{podFixed: {{cpu: {cpu}}}}}}}"),
    )
}

/// The Pod has all that this class adds, and nothing of any other.
#[track_caller]
pub fn assert_runs_in(pod: &Value, class: &str, cpu: &str) {
    assert_eq!(pod.text("/spec/runtimeClassName"), class, "{pod}");
    assert_eq!(pod.node_selector(), &labels(&format!("pool={class}")));
    assert_eq!(pod.added_tolerations(), [format!("sandbox={class}:NoSchedule")]);
    assert_eq!(pod["spec"]["overhead"], json!({"cpu": cpu}));
}

#[track_caller]
pub fn assert_has_no_class(pod: &Value, selector: &str) {
    assert_eq!([&pod["spec"]["runtimeClassName"], &pod["spec"]["overhead"]], [&Value::Null; 2]);
    assert_eq!(pod.node_selector(), &labels(selector));
    assert_eq!(pod.added_tolerations(), [""; 0]);
}

pub fn run(rig: &Rig) {
    rig.api.create(&sandbox("gvisor", "100m"));
    rig.api.create(&sandbox("kata", "250m"));
    scenarios![
        a_rules_class_against_the_pods_selector(rig),
        a_rules_selector_against_the_pods_class(rig),
        a_replaced_class_takes_its_additions_with_it(rig),
        between_rules_the_later_wins(rig),
        a_misspelt_class_is_left_out_unless_the_rule_insists(rig),
        a_copy_loses_the_class_that_it_was_placed_under(rig),
        a_record_of_the_first_release_is_undone_with_its_class(rig),
        a_queued_job_shows_its_class_to_the_queue(rig),
        placed_pods_have_not_drifted(rig),
    ];
}

fn a_rules_class_against_the_pods_selector(rig: &Rig) {
    let pod = pod_with("nodeSelector: {pool: web}");
    rig.load_rule("keep", "runtimeClassName: gvisor");
    assert_runs_in(&unwarned(rig.api.dry_run(&pod_with("{}"))), "gvisor", "100m");
    let kept = warned(rig.api.dry_run(&pod), "rule it does not set runtimeClassName gvisor");
    assert_has_no_class(&kept, "pool=web");

    rig.load_rule("override", "runtimeClassName: gvisor");
    assert_runs_in(&warned(rig.api.dry_run(&pod), "nodeSelector pool=web"), "gvisor", "100m");

    rig.load_rule("deny", "runtimeClassName: gvisor");
    assert_denied(rig.api.dry_run(&pod), "rule it insists on runtimeClassName gvisor");
}

fn a_rules_selector_against_the_pods_class(rig: &Rig) {
    let pod = pod_with("runtimeClassName: gvisor");
    for on_conflict in ["keep", "override"] {
        rig.load_rule(on_conflict, "nodeSelector: {pool: web}");
        let placed =
            warned(rig.api.dry_run(&pod), "the selector of RuntimeClass gvisor rules it out");
        assert_runs_in(&placed, "gvisor", "100m");
    }
    rig.load_rule("deny", "nodeSelector: {pool: web}");
    assert_denied(rig.api.dry_run(&pod), "rule it insists on nodeSelector pool=web");
}

fn a_replaced_class_takes_its_additions_with_it(rig: &Rig) {
    rig.load_rule("override", "runtimeClassName: kata");
    let placed = warned(rig.api.dry_run(&pod_with("runtimeClassName: gvisor")), "in place of");
    assert_runs_in(&placed, "kata", "250m");

    rig.load_rule("keep", "match: {namespace: other}, runtimeClassName: kata");
    assert_runs_in(&rig.cluster.admits(&exported(&placed)), "gvisor", "100m");
}

fn between_rules_the_later_wins(rig: &Rig) {
    let class = "{name: class, runtimeClassName: gvisor}";
    let pool = "{name: pool, nodeSelector: {pool: web}}";
    rig.load(&format!("[{pool}, {class}]"));
    assert_runs_in(&rig.cluster.admits(&pod_with("{}")), "gvisor", "100m");
    rig.load(&format!("[{class}, {pool}]"));
    assert_has_no_class(&rig.cluster.admits(&pod_with("{}")), "pool=web");
}

fn a_misspelt_class_is_left_out_unless_the_rule_insists(rig: &Rig) {
    let (pod, fields) = (pod_with("{}"), "runtimeClassName: gvsior, nodeSelector: {disk: ssd}");
    let missing =
        || rig.podplacer.replica().metrics().get("missing_classes_total", "kind=RuntimeClass");
    assert_eq!(missing(), Some(0));
    rig.load_rule("keep", fields);
    let placed = warned(rig.api.try_create(&pod), "RuntimeClass gvsior does not exist");
    assert_has_no_class(&placed, "disk=ssd");
    assert_eq!(missing(), Some(1));
    rig.api.delete(&placed.path());

    for on_conflict in ["override", "deny"] {
        rig.load_rule(on_conflict, fields);
        assert_denied(rig.api.try_create(&pod), "rule it insists on runtimeClassName gvsior");
    }
    assert_eq!(missing(), Some(3));
}

fn a_copy_loses_the_class_that_it_was_placed_under(rig: &Rig) {
    rig.load_rule("keep", "runtimeClassName: gvisor");
    is_decided_afresh(rig, &exported(&rig.cluster.admits(&pod_with("{}"))));
}

/// It recorded the class's name, and not what Kubernetes added for it.
fn a_record_of_the_first_release_is_undone_with_its_class(rig: &Rig) {
    let record = r#"{"version":1,"scalars":{"runtimeClassName":{"set":"gvisor"}}}"#;
    let annotations = json!({"podplacer.io/rules": "it", "podplacer.io/applied": record});
    let pod = pod_with("runtimeClassName: gvisor")
        .with(json!({"metadata": {"annotations": annotations}}));
    is_decided_afresh(
        rig,
        &exported(&rig.cluster.admits(&pod.within("default"))).within(NAMESPACE),
    );
}

/// `copy` is of a Pod that a rule gave the class `gvisor`.
fn is_decided_afresh(rig: &Rig, copy: &Value) {
    rig.load_rule("keep", "runtimeClassName: gvisor");
    assert_runs_in(&unwarned(rig.api.dry_run(copy)), "gvisor", "100m");
    rig.load_rule("keep", "runtimeClassName: kata");
    assert_runs_in(&unwarned(rig.api.dry_run(copy)), "kata", "250m");
    rig.load_rule("keep", "nodeSelector: {pool: web}");
    assert_has_no_class(&unwarned(rig.api.dry_run(copy)), "pool=web");
}

fn a_queued_job_shows_its_class_to_the_queue(rig: &Rig) {
    rig.load_rule("keep", "runtimeClassName: gvisor, nodeSelector: {disk: ssd}");
    let plain = job(NAMESPACE, "queued").with(json!({"spec": {"suspend": true}}));
    assert_eq!(unwarned(rig.api.dry_run(&plain)).applied_rules(), "");

    let queued = unwarned(rig.api.try_create(&plain.labelled("kueue.x-k8s.io/queue-name=batch")));
    assert_eq!(queued.template().text("/spec/runtimeClassName"), "gvisor");
    assert_eq!(queued.node_selector(), &labels("disk=ssd"));
    let pod = unwarned(rig.api.dry_run(&pod_of(&queued)));
    assert_eq!(pod.node_selector(), &labels("disk=ssd,pool=gvisor"));

    rig.load_rule("keep", "runtimeClassName: kata");
    assert_runs_in(&rig.cluster.admits(&pod_of(&queued)), "kata", "250m");
    let charged = json!({"metadata": {"annotations": {"kueue.x-k8s.io/workload": "job-queued"}}});
    let charged = rig.cluster.admits(&pod_of(&queued).with(charged));
    assert_eq!(charged.node_selector(), pod.node_selector());
}

fn placed_pods_have_not_drifted(rig: &Rig) {
    rig.load_rule("override", "runtimeClassName: kata, tolerations: [{key: spot}]");
    let specs =
        ["{}", "runtimeClassName: gvisor", "runtimeClassName: kata", "nodeSelector: {pool: web}"];
    for (number, spec) in specs.into_iter().enumerate() {
        rig.api.create(&pod_with(spec).named(&format!("placed-{number}")));
    }
    let report = rig.run("drift -o json").exits(0).json();
    assert_eq!([&report["podsChecked"], &report["podsDrifted"]], [4, 0]);

    rig.load_rule("override", "runtimeClassName: gvisor, tolerations: [{key: spot}]");
    assert_eq!(rig.run("drift -o json").exits(1).json()["podsDrifted"], 4);
}
