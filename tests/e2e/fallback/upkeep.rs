//! podplacer keeps the fallback as its ConfigMaps and Deployments say, and removes it.

use std::time::Instant;

use serde_json::{Value, json};

use super::{assert_unanswered, claiming_to_be_settled, enabled, pool, wait_until_current};
use crate::support::{
    Cluster, ENABLED, FALLBACK, Object, Ran, Release, code_block_under, deployment, job, pod,
    policy, stdout_of, wait_until, yaml,
};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-fallback";

/// The policy is in force only while both it and its binding exist.
fn is_in_force(cluster: &Cluster) -> bool {
    generated(cluster).len() == 2
}

fn generated(cluster: &Cluster) -> Vec<Value> {
    let kinds = ["mutatingadmissionpolicies", "mutatingadmissionpolicybindings"];
    let list =
        |kind| cluster.api.list(&format!("/apis/admissionregistration.k8s.io/v1beta1/{kind}"));
    kinds.into_iter().flat_map(list).collect()
}

pub fn what_is_exported_places_pods_by_itself(cluster: &Cluster) {
    let rules = "
- {name: exported, nodeSelector: {pool: exported}}
- {name: urgent, match: {priorityClassName: '*'}, nodeSelector: {pool: urgent}}";
    let files = [("policy.yaml", policy(rules))];
    let exported = Ran::with_files("export --api-version v1beta1 policy.yaml", &files).exits(0);
    Ran::with_input(&mut cluster.kubectl(&["apply", "-f", "-"]), exported.stdout).exits(0);
    cluster.wait_until_placed_by(&pod("shop", "p"), "exported");
    assert_eq!(cluster.admits(&job("shop", "j")).node_selector(), &yaml("pool: exported"));
    assert_eq!(cluster.admits(&pod("default", "p")).applied_rules(), "");

    // It cannot know the cluster's default class, so it goes by who wrote the name.
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1});
    cluster.api.create(&class.clone().named("high"));
    let usual = cluster.api.create(&class.named("usual").with(json!({"globalDefault": true})));
    cluster.wait_until_placed_by(&pod("shop", "p"), "");
    let urgent = pod("shop", "p").with_pod_spec(yaml("priorityClassName: high"));
    cluster.wait_until_placed_by(&urgent, "exported,urgent");
    cluster.api.delete(&usual.path());
}

pub fn an_installation_takes_that_over(cluster: &Cluster) -> Release<'_> {
    // With no fallback of its own, it leaves them, and its rules have the last word.
    let release = Release::running(cluster, &json!({"policy": pool("installed")}));
    let placed = cluster.admits(&pod("shop", "p"));
    assert_eq!(
        (placed.applied_rules(), placed.node_selector()),
        ("installed", &yaml("pool: installed"))
    );

    release.upgrade(&enabled().with(json!({"policy": pool("installed")})));
    release.go_down();
    release.start_replica();
    cluster.wait_for_fallback_with("rule:installed");
    wait_until_current(&release, 1);
    let objects = generated(cluster);
    let owners: Vec<_> =
        objects.iter().map(|object| object.text("/metadata/ownerReferences/0/name")).collect();
    assert_eq!(owners, ["podplacer-fallback", "podplacer"]);

    // Argo CD prunes nothing that has an owner, as the role of 0.2.0 has.
    let owned = json!({}).owned_by(&release.object("MutatingWebhookConfiguration"));
    cluster.api.patch(ROLE, &owned);
    wait_until("the role has no owner", || {
        cluster.api.get(ROLE)["metadata"]["ownerReferences"].is_null()
    });
    // This deletes the chart's ConfigMap, whose rule must not go in the middle of a later scenario.
    release.change_policy(|| release.upgrade(&enabled()));
    release
}

pub fn it_follows_edits_and_inherited_deployments(release: &Release) {
    let cluster = release.cluster;
    // Calls for `enabled` namespaces go astray, so that only the fallback places anything there.
    cluster.add_namespace("lenient", ENABLED);
    let registration = release.object("MutatingWebhookConfiguration").path();
    let astray = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/service/path", "value": "/none"}]);
    cluster.api.send("PATCH", &registration, "application/json-patch+json", &astray).accepted();

    let selects = |pairs: &str| {
        let start = Instant::now();
        wait_until(&format!("the fallback selects {pairs}"), || {
            cluster.admits(&pod("lenient", "p")).node_selector() == &yaml(pairs)
        });
        println!("{pairs} was in force after {:?}", start.elapsed());
    };
    let leader = |zone| {
        let leader = deployment("default", "leader").with(yaml("spec: {replicas: 0}"));
        cluster.api.apply(&leader.with_pod_spec(json!({"nodeSelector": {"zone": zone}})))
    };
    leader("a");
    for pool in ["one", "two"] {
        let others = (1..100).map(|n| {
            format!("- {{name: r{n}, match: {{name: 'n{n}-*'}}, nodeSelector: {{pool: p{n}}}}}\n")
        });
        let rule = format!(
            "- {{name: last, inheritFrom: {{deployment: default/leader}}, nodeSelector: {{pool: {pool}}}}}"
        );
        cluster.api.apply(
            &release.policy_config_map("rules", &policy(&(others.collect::<String>() + &rule))),
        );
        selects(&format!("{{pool: {pool}, zone: a}}"));
    }
    let stored = leader("b");
    selects("{pool: two, zone: b}");
    cluster.api.delete(&stored.path());
    selects("{pool: two}");

    let spec = cluster.api.get(FALLBACK)["spec"].take();
    let is_back = || cluster.api.find(FALLBACK).is_some_and(|stored| stored["spec"] == spec);
    cluster.api.patch(FALLBACK, &yaml("spec: {failurePolicy: Fail}"));
    wait_until("an edit is undone", is_back);
    cluster.api.delete(FALLBACK);
    wait_until("it is made again", is_back);

    cluster.api.delete(&registration);
    wait_until("the off switch ends it", || !is_in_force(cluster));
    wait_until_current(release, 0);
    release.upgrade(&enabled());
    wait_until_current(release, 1);
}

pub fn nothing_outlives_its_reason(release: &Release) {
    let cluster = release.cluster;
    release.apply_policy("rules", &pool("last"));
    let come_and_go_down = || {
        release.start_replica();
        cluster.wait_for_fallback_with("rule:last");
        wait_until_current(release, 1);
        release.go_down();
        cluster.wait_until_placed_by(&pod("shop", "p"), "last");
    };
    let is_gone = |how: &str| wait_until(how, || !is_in_force(cluster));

    release.go_down();
    come_and_go_down();
    // As Argo CD would prune it.
    assert!(cluster.api.get(ROLE)["metadata"]["ownerReferences"].is_null());
    release.upgrade(&json!({}));
    is_gone("turning it off removes it");
    wait_until("the label decides", || !cluster.api.dry_run(&pod("shop", "p")).is_success());
    assert_unanswered(cluster, &claiming_to_be_settled(pod("shop", "p")));

    release.upgrade(&enabled());
    come_and_go_down();
    let switch = code_block_under("docs/operations.md", "Turn it off", "sh");
    stdout_of(&mut cluster.kubectl(&switch.split_whitespace().skip(1).collect::<Vec<_>>()));
    is_gone("the off switch removes it");
    cluster.wait_until_placed_by(&pod("shop", "p"), "");

    release.upgrade(&enabled());
    come_and_go_down();
    release.upgrade(&enabled().with(json!({"registrationName": "aa-podplacer"})));
    is_gone("it goes with the registration of the old name");
    come_and_go_down();
    release.uninstall();
    wait_until("uninstalling removes it", || generated(cluster).is_empty());
    cluster.wait_until_placed_by(&pod("shop", "p"), "");
}
