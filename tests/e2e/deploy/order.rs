//! `registrationName`: it decides the order among webhooks, and can change while Pods are created.

use serde_json::{Value, json};

use super::{
    MUTATING, VALIDATING, pool_in, pool_policy, privileges, traffic::no_pod_fails, wait_for_pool,
};
use crate::support::{Cluster, Object, Proxy, Release, scenarios, stdout_of, wait_until};

const FIRST: &str = "aaa-podplacer";

fn named(name: &str) -> Value {
    json!({"policy": pool_policy("a"), "registrationName": name})
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_rename_changes_the_order_and_fails_no_pod() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &named(""));
    let dead_end = Proxy::start(([127, 0, 0, 1], 0).into(), || None);
    register_kueue(&cluster, &dead_end);
    assert!(!is_called_before_kueue(&release));

    // The replica from before still runs, and knows only the old name.
    no_pod_fails(
        &cluster,
        "a rename",
        |selector| selector["pool"] == "a",
        || {
            release.upgrade(&named(FIRST));
            wait_until("podplacer goes first", || is_called_before_kueue(&release));
            release.upgrade(&named(FIRST).with(json!({"replicas": 3})));
        },
    );
    scenarios![
        nothing_keeps_the_old_name(&release),
        privileges::it_can_change_only_the_ca_bundle(&release, FIRST),
        the_bundles_outlast_the_old_replica(&release),
        release.upgrade(&named(FIRST)),
        the_off_switch_in_the_notes_works(&cluster),
    ];
}

fn nothing_keeps_the_old_name(release: &Release) {
    let cluster = release.cluster;
    for collection in [MUTATING, VALIDATING] {
        assert_eq!(cluster.api.find(&format!("{collection}/podplacer")), None);
    }
    let rights = privileges::rights_in(release, "default");
    let on_registrations: Vec<_> =
        rights.iter().filter(|right| right.contains("webhook")).collect();
    assert_eq!(on_registrations.len(), 8, "{rights:?}");
    assert!(on_registrations.iter().all(|right| right.ends_with(FIRST)), "{rights:?}");
}

fn the_bundles_outlast_the_old_replica(release: &Release) {
    let old = release.replica();
    release.start_replica();
    old.kill();
    a_new_replica_keeps_the_bundles(release.cluster);
}

/// A webhook of Kueue's name, for the namespace `queued`. A call to it fails, which ends admission.
fn register_kueue(cluster: &Cluster, dead_end: &Proxy) {
    cluster.add_namespace("queued", "podplacer.io/placement=required");
    cluster.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "kueue-mutating-webhook-configuration"},
        "webhooks": [{
            "name": "pod.kueue.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": format!("https://{}", dead_end.address)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "queued"}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        }],
    }));
    wait_until("the API server calls it", || pool_in(cluster, "queued").is_none());
}

fn is_called_before_kueue(release: &Release) -> bool {
    let replica = release.replica();
    let is_about = |namespace: &str, line: &Value| line["namespace"] == namespace;
    let count = |namespace| replica.log().iter().filter(|line| is_about(namespace, line)).count();
    // The log is in order, so a later review's line shows that an earlier one's is not on its way.
    let settled = || {
        let before = count("probe");
        pool_in(release.cluster, "probe");
        wait_until("the review is logged", || count("probe") > before);
        count("queued")
    };
    let before = settled();
    assert_eq!(pool_in(release.cluster, "queued"), None);
    settled() > before
}

fn a_new_replica_keeps_the_bundles(cluster: &Cluster) {
    let bundle = "/webhooks/0/clientConfig/caBundle";
    for path in [MUTATING, VALIDATING].map(|collection| format!("{collection}/{FIRST}")) {
        let clear = json!([{"op": "remove", "path": bundle}]);
        cluster.api.send("PATCH", &path, "application/json-patch+json", &clear).accepted();
        wait_until("caBundle is back", || !cluster.api.get(&path).text(bundle).is_empty());
    }
    wait_for_pool(cluster, "probe", "a");
}

fn the_off_switch_in_the_notes_works(cluster: &Cluster) {
    let notes = stdout_of(&mut cluster.helm(&["get", "notes", "podplacer", "-n=podplacer-system"]));
    let switch = notes.lines().find(|line| line.contains("kubectl delete")).expect("a command");
    stdout_of(&mut cluster.kubectl(&switch.split_whitespace().skip(1).collect::<Vec<_>>()));
    wait_for_pool(cluster, "probe", "");
}
