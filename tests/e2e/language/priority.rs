//! Priority classes, beside the cluster's global default.

use serde_json::{Value, json};

use super::{add_priority_class, set_up};
use crate::support::{Object, Release, job, pod, runtime_class};

fn priority_of(pod: &Value) -> Value {
    ["priorityClassName", "priority", "preemptionPolicy"]
        .map(|field| pod["spec"][field].clone())
        .into()
}

fn of_class(class: &str) -> Value {
    pod("ranks", "own").with_pod_spec(json!({"priorityClassName": class}))
}

pub fn a_class_replaces_the_global_default(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let default = json!({"value": 10, "globalDefault": true, "preemptionPolicy": "Never"});
    add_priority_class(cluster, "ordinary", default);
    add_priority_class(cluster, "low", json!({"value": 1}));
    add_priority_class(cluster, "high", json!({"value": 1000}));
    let unplaced = cluster.admits(&pod("default", "web"));
    assert_eq!(priority_of(&unplaced), json!(["ordinary", 10, "Never"]));

    set_up(podplacer, "ranks", "- {name: rank, priorityClassName: high}");
    let high = json!(["high", 1000, "PreemptLowerPriority"]);
    for workload in [pod("ranks", "web"), job("ranks", "report")] {
        let reply = cluster.api.try_create(&workload);
        assert_eq!(reply.warnings, [""; 0]);
        assert_eq!(priority_of(&cluster.scheduled_pod_of(&reply.accepted())), high);
    }
    assert_eq!(cluster.admits(&of_class("low"))["spec"]["priority"], 1);

    set_up(podplacer, "ranks", "- {name: rank, priorityClassName: high, onConflict: override}");
    assert_eq!(priority_of(&cluster.admits(&of_class("low"))), high);
}

pub fn a_missing_class_is_left_out_or_refused(podplacer: &Release) {
    let rule = |on_conflict| {
        format!(
            "- {{name: rank, priorityClassName: absent, nodeSelector: {{zone: b}}, onConflict: {on_conflict}}}"
        )
    };
    let cluster = set_up(podplacer, "ranks", &rule("keep"));
    let reply = cluster.api.dry_run(&pod("ranks", "probe"));
    assert!(reply.warnings.concat().contains("absent"), "{reply:?}");
    let placed = reply.accepted();
    assert_eq!(priority_of(&placed), json!(["ordinary", 10, "Never"]));
    assert_eq!(placed.node_selector()["zone"], "b");

    for on_conflict in ["override", "deny"] {
        set_up(podplacer, "ranks", &rule(on_conflict));
        let refusal = cluster.api.dry_run(&pod("ranks", "probe")).refused();
        assert!(refusal.contains("rule rank") && refusal.contains("absent"), "{refusal}");
    }
}

pub fn the_global_default_is_not_a_pod_s_own(podplacer: &Release) {
    let rule = "- {name: ranked, match: {priorityClassName: '*'}, nodeSelector: {zone: b}}";
    let cluster = set_up(podplacer, "ranks", rule);
    assert_eq!(cluster.admits(&pod("ranks", "probe")).applied_rules(), "");
    assert_eq!(cluster.admits(&of_class("low")).applied_rules(), "ranked");
}

/// What Kubernetes adds for a class is not the Pod's own either.
pub fn no_pod_is_skipped_for_what_a_class_gave_it(podplacer: &Release) {
    let rules = "
- {name: ranked, match: {priorityClassName: '*'}, skip: true}
- {name: choosy, match: {selectsNodes: true}, skip: true}
- {name: rest, nodeSelector: {zone: b}}";
    let cluster = set_up(podplacer, "ranks", rules);
    cluster.api.create(&runtime_class("selecting", "scheduling: {nodeSelector: {pool: a}}"));
    let sandboxed = pod("ranks", "probe").with_pod_spec(json!({"runtimeClassName": "selecting"}));
    for workload in [pod("ranks", "probe"), sandboxed] {
        cluster.wait_until_placed_by(&workload, "rest");
    }
    assert_eq!(cluster.admits(&of_class("low")).applied_rules(), "");
}
