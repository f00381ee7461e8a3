//! What someone who only deploys workloads is told: warnings when they apply one, and `explain`.

mod explain;
mod previews;
mod reservations;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Release, code_blocks, cron_job, deployment, eventually, scenarios,
    stateful_set, yaml,
};

const PAGE: &str = "docs/developers.md";

/// The rules that follow those on [`PAGE`].
const MORE_RULES: &str = "
  - {name: disks, match: {podSelector: fast}, nodeSelector: {disk: ssd}}
  - {name: nightly, match: {owner: {kind: CronJob}}, nodeSelector: {time: night}}
  - {name: first, match: {name: db-0}, nodeSelector: {role: primary}}
  - {name: served, match: {owner: {kind: Deployment, name: served}}, nodeSelector: {tier: front}}
  - {name: tidy, match: {podSelector: tidy}, remove: {tolerations: [legacy]}}
";
/// The reservations of a second ConfigMap.
const MORE_RESERVATIONS: &str = "
version: 1
reservations:
  - {name: legacy, taint: legacy, allow: [{value: '*', group: 'system:masters'}]}
  - {name: trial, taint: trial, mode: audit}
";

#[test]
#[ignore = "needs a control plane: make test"]
fn developers_are_told_what_their_pods_will_get() {
    let cluster = Cluster::start();
    let _roles = cluster.also_run("clusterrole-aggregation");
    cluster.add_namespace("shop", &format!("team=shop,region=east,{REQUIRED}"));
    cluster.add_namespace("plain", "region=east");
    cluster.add_namespace("west", &format!("region=west,{REQUIRED}"));
    let share = yaml("matchExpressions: [{key: region, operator: NotIn, values: [west]}]");
    let policy = code_blocks(PAGE, "yaml").pop().expect("the page ends with its policy");
    let values = json!({
        "reservations": {"enabled": true},
        "namespaceSelector": share,
        "policy": policy + MORE_RULES.trim_start_matches('\n'),
    });
    let release = Release::running(&cluster, &values);
    release.apply_policy("more", MORE_RESERVATIONS);
    wait_for_warning(&cluster, &tolerating(deployment("plain", "web"), "trial"), "trial");

    scenarios![
        previews::each_kind_is_warned_and_left_as_it_is(&release),
        previews::kubectl_and_helm_print_the_warnings(&cluster),
        previews::only_a_new_template_in_an_opted_in_namespace_is_sent(&release),
        previews::only_real_pods_are_counted(&release),
        reservations::every_namespace_is_warned_once(&cluster),
        reservations::a_toleration_that_a_rule_removes_gives_no_warning(&cluster),
        reservations::a_runtime_classs_toleration_is_warned_of(&cluster),
        explain::the_edit_role_is_enough(&cluster),
        reservations::a_rollout_needs_no_warnings_and_they_catch_up(&release),
        previews::an_outage_blocks_nothing(&release),
        reservations::the_off_switch_ends_the_warnings_and_an_export_has_them(&cluster),
    ];
}

/// A workload of each kind that is warned of, named `web`.
fn each_kind(namespace: &str) -> [Value; 4] {
    [
        deployment(namespace, "web"),
        stateful_set(namespace, "web"),
        cron_job(namespace, "web"),
        deployment(namespace, "web").with(json!({"kind": "DaemonSet"})),
    ]
}

fn tolerating(workload: Value, key: &str) -> Value {
    workload.with_pod_spec(json!({"tolerations": [{"key": key, "value": "gpu"}]}))
}

/// A workload whose Pods have the label `key`.
fn marked(workload: Value, key: &str) -> Value {
    workload.with(json!({"spec": {"template": {"metadata": {"labels": {key: "yes"}}}}}))
}

/// The warnings for a workload, which must be admitted.
#[track_caller]
fn warnings(cluster: &Cluster, workload: &Value) -> Vec<String> {
    let reply = cluster.api.dry_run(workload);
    assert!(reply.is_success(), "{reply:?}");
    reply.warnings
}

#[track_caller]
fn assert_one_warning(cluster: &Cluster, workload: &Value, words: &str) {
    let all = warnings(cluster, workload);
    assert!(all.len() == 1 && all[0].contains(words), "no lone {words:?} in {all:?}");
}

#[track_caller]
fn assert_no_warning(cluster: &Cluster, workload: &Value) {
    assert_eq!(warnings(cluster, workload), [""; 0], "{}", workload.path());
}

#[track_caller]
fn wait_for_warning(cluster: &Cluster, workload: &Value, words: &str) {
    eventually(&format!("a workload is warned of {words:?}"), || {
        warnings(cluster, workload).into_iter().find(|warning| warning.contains(words))
    });
}
