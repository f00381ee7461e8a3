//! The Pods that `--evict` must not touch. No controller works out disruption budgets here.

use serde_json::{Value, json};

use super::evict::budget;
use super::rig::{Rig, times};
use super::{drift, on};
use crate::support::{
    Cluster, ENABLED, Object, deployment, job, pod, policy, scenarios, stateful_set, wait_until,
    yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn pods_that_would_be_worse_off_are_left() {
    let cluster = Cluster::start();
    let statefulsets = cluster.also_run("statefulset");
    let rig = Rig::new(&cluster).allowing_downtime();

    rig.misplace(&[pod("bare", "solo"), job("bare", "once")]);
    rig.assert_leaves("bare", "no Deployment, ReplicaSet or StatefulSet would make it again");
    scenarios![
        nowhere_to_go(&rig),
        owners_that_are_busy(&rig),
        new_pods_that_would_not_move(&rig),
        budgets_that_cannot_answer(&rig),
        other_rules_than_the_pools(&rig),
    ];

    rig.misplace(&[times(2, stateful_set("sets", "db"))]);
    sets_that_would_not_make_the_same_pod(&rig);
    drop(statefulsets);
    sets_that_are_on_their_way_down(&rig);
}

fn nowhere_to_go(rig: &Rig) {
    rig.misplace(&[deployment("nowhere", "web")]);
    rig.kubectl("nowhere", "cordon new-a");
    rig.assert_leaves("nowhere", "no node fits a new Pod");
    rig.kubectl("nowhere", "uncordon new-a");

    let quota = yaml("{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: '0'}}}");
    let quota = rig.cluster.api.create(&quota.named("none").within("nowhere"));
    let status = yaml("status: {hard: {pods: '0'}, used: {pods: '1'}}");
    rig.cluster.api.patch(&format!("{}/status", quota.path()), &status);
    wait_until("it is in force", || !rig.cluster.api.dry_run(&pod("nowhere", "a")).is_success());
    rig.assert_leaves("nowhere", "exceeded quota");
}

fn wait_until_seen(rig: &Rig, owner: &Value) {
    wait_until("its controller has seen the edit", || {
        let owner = rig.cluster.api.get(&owner.path());
        owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
    });
}

fn owners_that_are_busy(rig: &Rig) {
    let web = deployment("busy", "web");
    rig.misplace(std::slice::from_ref(&web));
    rig.kubectl("busy", "rollout pause deployment/web");
    wait_until_seen(rig, &web);
    rig.assert_leaves("busy", "its Deployment is paused");

    rig.kubectl("busy", "rollout resume deployment/web");
    rig.kubectl("busy", "rollout restart deployment/web");
    wait_until("the rollout has begun", || {
        rig.cluster.api.get(&web.path())["status"]["replicas"] == 2
    });
    rig.assert_leaves("busy", "its owner has not finished a rollout");
}

fn new_pods_that_would_not_move(rig: &Rig) {
    rig.misplace(&[on("old-a", deployment("pinned", "web"))]);
    // podplacer never places a Pod whose template has a nodeName, so that Pod cannot drift.
    let report = drift(rig.cluster, "-n pinned -o json", "").exits(0).json();
    assert_eq!((&report["podsChecked"], &report["podsDrifted"]), (&json!(1), &json!(0)));
    let reserving =
        "{version: 1, reservations: [{name: pools, taint: dedicated, allow: [{value: a}]}]}";
    let report =
        drift(rig.cluster, "-n pinned -o json --policy new.yaml", reserving).exits(1).json();
    assert!(
        report.text("/reservations/groups/0/refusal").contains("may not set nodeName"),
        "{report}"
    );

    rig.assign("gated", "old");
    let gates = yaml("schedulingGates: [{name: example.com/queue}]");
    rig.cluster.api.create(&deployment("gated", "web").with_pod_spec(gates));
    wait_until("there is a Pod", || rig.uids("gated").len() == 1);
    rig.assign("gated", "new");
    rig.assert_leaves("gated", "it waits at a scheduling gate");
}

fn budgets_that_cannot_answer(rig: &Rig) {
    rig.misplace(&[deployment("budgets", "web")]);
    // Until a budget is worked out, the answer is 429 with a Retry-After.
    rig.cluster.api.create(&budget("budgets", "web", 0));
    rig.assert_leaves("budgets", "its eviction is blocked");
    rig.cluster.api.create(&budget("budgets", "web", 0).named("second"));
    rig.assert_leaves("budgets", "more than one PodDisruptionBudget");
}

fn other_rules_than_the_pools(rig: &Rig) {
    let cluster = rig.cluster;
    cluster.add_namespace("plain", ENABLED);
    let in_zone_b = yaml("nodeSelector: {zone: b}");
    let web = cluster.schedule(&deployment("plain", "web").with_pod_spec(in_zone_b));
    let apply = |fields: &str| {
        let rule = format!("- {{name: more, match: {{namespace: plain}}, {fields}}}");
        rig.podplacer.apply_policy("more", &policy(&rule));
    };
    apply("nodeSelector: {pool: new}, mode: audit");
    assert!(drift(cluster, "-n plain --evict", "").exits(0).stdout.starts_with("No drift"));
    apply("tolerations: [{key: spot}]");
    rig.assert_leaves("plain", "its node still fits");

    let rule = "- {name: more, match: {podSelector: role=leader}, nodeSelector: {pool: new}}";
    rig.podplacer.apply_policy("more", &policy(rule));
    cluster.api.patch(&pod("plain", web.name()).path(), &json!({}).labelled("role=leader"));
    rig.assert_leaves("plain", "could come back to its node");
    rig.podplacer.delete_policy("more");
}

fn sets_that_would_not_make_the_same_pod(rig: &Rig) {
    let (api, set) = (&rig.cluster.api, stateful_set("sets", "db"));
    let edit = |spec: &str| {
        api.patch(&set.path(), &json!({"spec": yaml(spec)}));
        wait_until_seen(rig, &set);
    };
    edit(
        "{updateStrategy: {type: OnDelete, rollingUpdate: null}, template: {spec: {hostname: two}}}",
    );
    rig.assert_leaves("sets", "its owner has not finished a rollout");
    edit("template: {spec: {hostname: null}}");

    // The first Pod is on its way out, and the second would not be made before it is back.
    rig.kubectl("sets", "delete pod db-0 --wait=false");
    rig.assert_leaves("sets", "would not make it again until db-0 is ready");
    wait_until("both run", || {
        rig.cluster.play_kubelets("sets");
        rig.uids("sets").len() == 2
    });
}

/// With their controller stopped, so that each state lasts.
fn sets_that_are_on_their_way_down(rig: &Rig) {
    let (api, path) = (&rig.cluster.api, stateful_set("sets", "db").path());
    let scaled = api.patch(&path, &json!({"spec": {"replicas": 1}}));
    rig.assert_leaves("sets", "its owner has only just been edited");
    let seen = json!({"status": {"observedGeneration": scaled["metadata"]["generation"]}});
    api.patch(&format!("{path}/status"), &seen);
    rig.assert_leaves("sets", "its owner is being scaled down");

    api.patch(&path, &json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    api.delete(&path);
    rig.assert_leaves("sets", "no Deployment, ReplicaSet or StatefulSet would make it again");
}
