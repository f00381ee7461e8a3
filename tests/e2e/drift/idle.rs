//! Workloads that have no Pod now.

use serde_json::{Value, json};

use super::rig::{Rig, times};
use super::{PAGE, drift, example, kubeconfig};
use crate::support::{
    Cluster, Object, cron_job, deployment, policy, run_console_example, scenarios, stateful_set,
    wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn a_workload_without_a_pod_is_judged_by_its_template() {
    let cluster = Cluster::start();
    let rig = Rig::new(&cluster);

    scenarios![
        one_that_would_fit_no_node_is_listed(&rig),
        a_rule_sees_the_pod_that_would_be_made(&rig),
        a_reservation_is_tried_on_every_kind(&rig),
    ];
}

fn between_runs(namespace: &str, name: &str) -> Value {
    cron_job(namespace, name).with(yaml("spec: {suspend: true}"))
}

fn owners(groups: &[Value]) -> Vec<String> {
    groups
        .iter()
        .map(|group| format!("{}/{}", group.text("/owner/kind"), group.text("/owner/name")))
        .collect()
}

fn one_that_would_fit_no_node_is_listed(rig: &Rig) {
    rig.assign("idle", "new");
    rig.cluster.api.create(&times(0, deployment("idle", "asleep")));
    let hopeless = deployment("idle", "hopeless").with_pod_spec(yaml("nodeSelector: {disk: tape}"));
    rig.cluster.api.create(&times(0, hopeless));
    assert_eq!(drift(rig.cluster, "-n idle -o json", "").exits(0).json()["idle"], Value::Null);

    rig.assign("idle", "typo");
    run_console_example(PAGE, example("-n idle"), &[("kubeconfig", kubeconfig(rig.cluster))])
        .exits(0);
    assert_eq!(
        drift(rig.cluster, "-n idle -o json", "").json()["idle"],
        yaml(
            "[{namespace: idle, owner: {kind: Deployment, name: asleep}, rules: [pools], denial: null, \
             nearestNode: new-a, misfits: [nodeSelector pool=typo]}]"
        )
    );
}

fn a_rule_sees_the_pod_that_would_be_made(rig: &Rig) {
    rig.assign("rules", "old");
    let own = || yaml("nodeSelector: {zone: b}");
    let labelled =
        json!({"spec": {"jobTemplate": {"metadata": {"labels": {"schedule": "nightly"}}}}});
    for workload in [
        between_runs("rules", "nightly").with(labelled),
        between_runs("rules", "weekly"),
        times(0, stateful_set("rules", "db")),
        deployment("rules", "busy"),
    ] {
        rig.cluster.api.create(&workload.with_pod_spec(own()));
    }
    rig.wait_until_running("rules", 1);
    let strict = policy(
        "
- {name: a, match: {owner: {kind: Job, selector: schedule=nightly}}, nodeSelector: {zone: a}, onConflict: deny}
- {name: b, match: {name: [db-0, busy-*]}, nodeSelector: {zone: a}, onConflict: deny}",
    );
    let report = drift(rig.cluster, "-n rules --policy new.yaml -o json", &strict).json();
    assert_eq!(owners(report.items("/idle")), ["StatefulSet/db", "CronJob/nightly"]);
    assert_eq!(owners(report.items("/groups")), ["Deployment/busy"]);

    rig.kubectl("rules", "delete deployment busy --cascade=foreground --wait=false");
    wait_until("its Pod is on its way out", || rig.uids("rules").is_empty());
    let text = drift(rig.cluster, "-n rules --policy new.yaml", &strict).exits(1).stdout;
    assert!(text.ends_with("2 workloads would be refused, and 0 would fit no node.\n"), "{text}");
}

fn a_reservation_is_tried_on_every_kind(rig: &Rig) {
    rig.cluster.add_namespace("platform", "");
    let claiming =
        || yaml("{nodeSelector: {pool: empty}, tolerations: [{key: dedicated, value: gpu}]}");
    let agent = deployment("platform", "agent").with(json!({"kind": "DaemonSet"}));
    for workload in [agent, between_runs("platform", "nightly")] {
        rig.cluster.api.create(&workload.with_pod_spec(claiming()));
    }
    rig.cluster.api.create(&between_runs("platform", "innocent"));
    let reserving =
        "version: 1\nreservations: [{name: gpus, taint: dedicated, allow: [{value: spot}]}]";
    let run = |flags: &str| {
        drift(rig.cluster, &format!("-n platform --policy new.yaml {flags}"), reserving).exits(1)
    };
    let report = run("-o json").json();
    assert_eq!(
        owners(report.items("/reservations/groups")),
        ["CronJob/nightly", "DaemonSet/agent"]
    );
    let text = run("").stdout;
    assert!(
        text.contains("of 0 Pods and 2 workloads with no Pod now, 2 would be refused"),
        "{text}"
    );
}
