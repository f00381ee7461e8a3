//! podplacer keeps the generated policies as its ConfigMaps say, and removes them.

use std::time::Instant;

use serde_json::{Value, json};

use super::{POOLS, claiming, enabled, export_and_apply, wait_for_admission, wait_for_refusal};
use crate::support::{
    Cluster, Object, Release, Signal, code_block_under, eventually, stdout_of, wait_until, yaml,
};

const GROUP: &str = "/apis/admissionregistration.k8s.io/v1";
const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-reservations";
const KINDS: [&str; 2] = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];

fn path_of(kind: &str) -> String {
    format!("{GROUP}/{kind}/podplacer-reservations")
}

/// The objects that enforce or audit. Those that only warn follow a moment after a rollout ends.
pub fn generated(cluster: &Cluster) -> Vec<Value> {
    let list =
        |kind| format!("{GROUP}/{kind}?labelSelector=app.kubernetes.io/managed-by=podplacer");
    let all = KINDS.iter().flat_map(|kind| cluster.api.list(&list(kind)));
    all.filter(|object| !object.name().ends_with("-warn")).collect()
}

/// Gives or takes the right to write the generated policies.
pub fn let_podplacer_write(cluster: &Cluster, may_write: bool) {
    let verbs = if may_write { vec!["create", "patch", "update", "delete"] } else { vec!["get"] };
    let edit = json!([{"op": "replace", "path": "/rules/0/verbs", "value": verbs}]);
    cluster.api.send("PATCH", ROLE, "application/json-patch+json", &edit).accepted();
}

pub fn wait_until_current(release: &Release, wanted: i64) {
    wait_until(&format!("every replica reports {wanted}"), || {
        let mut replicas = release.replicas().into_iter();
        replicas.all(|replica| {
            replica.metrics().get("generated_policy_current", "feature=reservations")
                == Some(wanted)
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
    old.signal(Signal::INT);
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, spot]");
    assert!(
        generated(cluster)
            .iter()
            .all(|object| object.items("/metadata/ownerReferences").len() == 1)
    );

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
    wait_until_current(release, 1);
    let before = generated(cluster);
    let copies = || {
        let mut all = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
        all.retain(|config_map| config_map.name().starts_with("podplacer-last-good-"));
        all
    };
    wait_until("the last good version is kept", || {
        copies().iter().any(|copy| copy.to_string().contains("spot"))
    });
    release.stop();
    cluster.api.apply(&release.policy_config_map("pools", &POOLS.replace("taint", "tiant")));
    let new = release.start_replica();
    assert_eq!(new.metrics().get("policy_valid", "policy=pools"), Some(0));
    wait_until_current(release, 1);
    assert_eq!(generated(cluster), before);

    // Nor does a replica lift them that has no good version at all.
    release.stop();
    for copy in copies() {
        cluster.api.delete(&release.policy_config_map(copy.name(), "").path());
    }
    let unready = release.spawn_replica(|_| {});
    unready.wait_for_log(|line| line["message"] == "invalid policy");
    assert!(!unready.is_ready());
    assert_eq!(generated(cluster), before);
    release.spawn_replica(|_| {});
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

    // An old export also says that it was made from other reservations.
    let (path, cluster) = (path_of(KINDS[0]), release.cluster);
    let spec = api.get(&path)["spec"].take();
    export_and_apply(cluster, &allowing("exported"));
    wait_until("the export is undone", || api.get(&path)["spec"] == spec);
}

/// As in a rolling upgrade that changes what is generated.
pub fn replicas_that_disagree_do_not_fight(release: &Release) {
    let cluster = release.cluster;
    let other = release.policy_config_map("other", &allowing("other"));
    cluster
        .api
        .create(&other.with(yaml("metadata: {labels: {podplacer.io/policy: null, next: a}}")));
    let generation = || cluster.api.get(&path_of(KINDS[0]))["metadata"]["generation"].as_i64();
    let newer = release.spawn_replica(|arguments| {
        arguments.retain(|argument| !argument.starts_with("--watch-label-selector"));
        arguments.push("--watch-label-selector=next=a".into());
    });
    // For its first seconds, the new replica also holds on to the reservations that it finds.
    wait_for_admission(cluster, &claiming("shop", "other"));
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, other]");
    let widened = generation();
    // Each of these makes every replica look again.
    for round in 0..20 {
        cluster.api.patch(ROLE, &json!({"metadata": {"labels": {"round": round.to_string()}}}));
        cluster.admits(&claiming("shop", "other"));
        cluster.admits(&claiming("shop", "spot"));
    }
    assert_eq!(generation(), widened);
    newer.signal(Signal::INT);
    newer.wait_for_exit();
    release.apply_policy("pools", &allowing("settled"));
    wait_for_refusal(cluster, &claiming("shop", "bank"), "[shop, settled]");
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
    assert!(
        generated(cluster).iter().all(|object| object.name() == "podplacer-reservations-audit")
    );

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
