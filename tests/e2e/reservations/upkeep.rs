//! podplacer keeps the generated policies as its ConfigMaps say, and removes them.

use std::time::Instant;

use serde_json::{Value, json};

use super::{POOLS, claiming, enabled, export_and_apply, wait_for_admission, wait_for_refusal};
use crate::support::{
    Cluster, Object, Release, code_block_under, eventually, stdout_of, wait_until, yaml,
};

const GROUP: &str = "/apis/admissionregistration.k8s.io/v1";
const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-reservations";
const KINDS: [&str; 2] = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];

fn path_of(kind: &str) -> String {
    format!("{GROUP}/{kind}/podplacer-reservations")
}

pub fn generated(cluster: &Cluster) -> Vec<Value> {
    KINDS.iter().flat_map(|kind| cluster.api.list(&format!("{GROUP}/{kind}"))).collect()
}

fn wait_until_current(release: &Release, wanted: i64) {
    wait_until(&format!("every replica reports {wanted}"), || {
        let mut replicas = release.replicas().into_iter();
        replicas.all(|it| {
            it.metrics().get("generated_policy_current", "feature=reservations") == Some(wanted)
        })
    });
}

fn allowing(value: &str) -> String {
    POOLS.replace("spot", value)
}

pub fn they_need_the_chart_value(release: &Release) {
    let cluster = release.cluster;
    let refusal = cluster.api.try_apply(&release.policy_config_map("pools", POOLS)).refused();
    assert!(refusal.contains("reservations.enabled=true"), "{refusal}");

    // What was exported holds by itself, and an installation takes it over.
    export_and_apply(cluster, &allowing("exported"));
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, exported]");
    release.upgrade(&enabled().with(json!({"policy": POOLS})));
    let old = release.replica();
    release.start_replica();
    release.start_replica();
    old.kill();
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, spot]");
    assert!(generated(cluster).iter().all(|it| it.items("/metadata/ownerReferences").len() == 1));

    release.upgrade(&enabled());
    wait_until("the last reservation takes the objects with it", || generated(cluster).is_empty());
    // Kubernetes 1.30 gives a list of none without `items`.
    assert!(!release.replica().output().contains("missing field"));
}

pub fn they_follow_edits_but_not_invalid_ones(release: &Release) {
    let cluster = release.cluster;
    for value in ["a", "b", "c", "spot"] {
        let start = Instant::now();
        cluster.api.apply(&release.policy_config_map("pools", &allowing(value)));
        wait_for_refusal(cluster, &claiming("shop", "bank"), &format!("[shop, {value}]"));
        println!("an edit was in force after {:?}", start.elapsed());
    }

    // While podplacer is down, an invalid edit can be stored.
    let before = generated(cluster);
    let copies = || {
        let mut all = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
        all.retain(|it| it.name().starts_with("podplacer-last-good-"));
        all
    };
    wait_until("the last good version is kept", || {
        copies().iter().any(|it| it.to_string().contains("spot"))
    });
    release.go_down();
    cluster.api.apply(&release.policy_config_map("pools", &POOLS.replace("taint", "tiant")));
    let new = release.start_replica();
    assert_eq!(new.metrics().get("policy_valid", "policy=pools"), Some(0));
    wait_until_current(release, 1);
    assert_eq!(generated(cluster), before);

    // Nor does a replica lift them that has no good version at all.
    release.go_down();
    for copy in copies() {
        cluster.api.delete(&release.policy_config_map(copy.name(), "").path());
    }
    release.start_replica().wait_for_log(|line| line["message"] == "reservations not updated");
    assert_eq!(generated(cluster), before);
    release.start_replica();
    release.apply_policy("pools", POOLS);
    wait_until_current(release, 1);
}

pub fn what_is_deleted_or_edited_is_put_back(release: &Release) {
    let api = &release.cluster.api;
    let edits =
        ["matchConditions: [{name: never, expression: 'false'}]", "validationActions: [Warn]"];
    for (path, edit) in KINDS.map(path_of).iter().zip(edits) {
        let spec = api.get(path)["spec"].take();
        let is_back = || api.find(path).is_some_and(|stored| stored["spec"] == spec);
        assert_ne!(api.patch(path, &json!({"spec": yaml(edit)}))["spec"], spec);
        wait_until("the edit is undone", is_back);
        api.delete(path);
        wait_until("it is made again", is_back);
    }
}

/// As in a rolling upgrade that changes what is generated.
pub fn replicas_that_disagree_do_not_fight(release: &Release) {
    let cluster = release.cluster;
    let other = release.policy_config_map("other", &allowing("other"));
    cluster
        .api
        .create(&other.with(yaml("metadata: {labels: {podplacer.io/policy: null, next: a}}")));
    let generation = || cluster.api.get(&path_of(KINDS[0]))["metadata"]["generation"].as_i64();
    let before = generation();
    let newer = release.spawn_replica(|arguments| {
        arguments.retain(|it| !it.starts_with("--watch-label-selector"));
        arguments.push("--watch-label-selector=next=a".into());
    });
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, other]");
    // Each of these makes every replica look again.
    for round in 0..20 {
        cluster.api.patch(ROLE, &json!({"metadata": {"labels": {"round": round.to_string()}}}));
        assert!(cluster.api.dry_run(&claiming("shop", "other")).is_success());
    }
    assert_eq!(generation(), before.map(|it| it + 1));
    newer.kill();
    release.apply_policy("pools", &allowing("settled"));
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, settled]");
}

pub fn a_failure_to_write_is_reported(release: &Release) {
    let cluster = release.cluster;
    let rules = cluster.api.get(ROLE)["rules"].take();
    let mut read_only = rules.clone();
    read_only[0]["verbs"] = json!(["get", "list", "watch"]);
    cluster.api.patch(ROLE, &json!({"rules": read_only}));
    release.apply_policy("pools", POOLS);
    wait_until_current(release, 0);
    let line = release.replica().wait_for_log(|line| line.text("/error").contains("forbidden"));
    assert!(line.text("/error").contains("podplacer-reservations"), "{line}");
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, settled]");

    cluster.api.patch(ROLE, &json!({"rules": rules}));
    wait_until_current(release, 1);
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, spot]");
}

pub fn nothing_outlives_its_reason(release: &Release) {
    let cluster = release.cluster;
    let claim = claiming("shop", "bank");
    release.apply_policy("pools", &format!("{POOLS}    mode: audit"));
    let warning = eventually("an audited reservation only warns", || {
        let reply = cluster.api.dry_run(&claim);
        reply.is_success().then_some(reply.warnings)?.pop()
    });
    assert!(warning.contains("may not have the toleration dedicated=bank"), "{warning}");
    assert!(generated(cluster).iter().all(|it| it.name() == "podplacer-reservations-audit"));

    release.apply_policy("pools", POOLS);
    wait_for_refusal(cluster, &claim, "reservation pools");
    let lift = code_block_under("docs/operations.md", "Lift the reservations", "sh");
    stdout_of(&mut cluster.kubectl(&lift.split_whitespace().skip(1).collect::<Vec<_>>()));
    wait_for_admission(cluster, &claim);
    wait_until_current(release, 0);

    release.upgrade(&enabled());
    wait_for_refusal(cluster, &claim, "reservation pools");
    release.go_down();
    release.uninstall();
    wait_until("uninstalling removes them", || generated(cluster).is_empty());
}
