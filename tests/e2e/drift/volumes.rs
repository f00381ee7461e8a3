//! Volumes that tie a Pod to a zone, with the real scheduler, binder and StatefulSet controller.

use serde_json::{Value, json};

use super::rig::{Rig, times};
use super::{PAGE, drift, example, kubeconfig};
use crate::support::{
    Cluster, Object, code_block_under, deployment, eventually, pod, policy, run_console_example,
    scenarios, stateful_set, wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn volumes_hold_pods_back() {
    let cluster = Cluster::start();
    let _controllers = cluster.also_run("statefulset,persistentvolume-binder");
    let rig = Rig::new(&cluster).allowing_downtime();

    scenarios![
        a_zonal_volume_gets_no_command_and_no_eviction(&rig),
        a_stranded_pod_is_listed_and_then_rescued(&rig),
        only_podplacers_values_make_a_pod_listed(&rig),
        a_restart_is_withheld_from_all_of_an_owners_groups(&rig),
        unreadable_volumes_are_a_warning_and_keep_their_pods(&rig),
        a_claim_that_could_not_follow_keeps_its_pod(&rig),
        a_missing_volume_keeps_its_pod(&rig),
        a_host_path_behind_a_claim_keeps_its_pod(&rig),
    ];
}

fn claim() -> Value {
    yaml("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
        .named("disk")
}

/// Runs a StatefulSet `db` in the old pool, with one Pod for each of `zones`.
fn misplace_database(rig: &Rig, namespace: &str, zones: &[&str]) {
    for (ordinal, zone) in zones.iter().enumerate() {
        rig.cluster.add_volume(namespace, &format!("disk-db-{ordinal}"), zone);
    }
    rig.misplace(&[times(zones.len(), database(namespace))]);
}

fn database(namespace: &str) -> Value {
    let mount =
        yaml("containers: [{name: db, image: db, volumeMounts: [{name: disk, mountPath: /d}]}]");
    let claims = json!({"spec": {"volumeClaimTemplates": [claim()]}});
    stateful_set(namespace, "db").with(claims).with_pod_spec(mount)
}

fn a_zonal_volume_gets_no_command_and_no_eviction(rig: &Rig) {
    misplace_database(rig, "data", &["a", "b"]);
    let files = [("kubeconfig", kubeconfig(rig.cluster))];
    run_console_example(PAGE, 1, &files).exits(1);
    let group = drift(rig.cluster, "-o json", "").json()["groups"][0].take();
    assert_eq!((&group["command"], &group["anyNodeFits"]), (&Value::Null, &json!(true)));
    assert_eq!(group["pods"][1]["heldBy"], json!(["volume disk-db-1 (zone=b)"]));

    let before = rig.uids("data");
    run_console_example(PAGE, example("--evict --dry-run"), &files).exits(1);
    assert_eq!(rig.uids("data"), before);

    let documented = yaml(&code_block_under(PAGE, "JSON of an eviction", "json"));
    assert_eq!(rig.evict("data", "-o json").exits(1).json()["eviction"], documented["eviction"]);
    assert_eq!(rig.uids("data").intersection(&before).count(), 1);
}

fn a_stranded_pod_is_listed_and_then_rescued(rig: &Rig) {
    let (cluster, path) = (rig.cluster, pod("data", "db-1").path());
    cluster.api.delete(&path);
    let verdict = eventually("the scheduler gives up", || {
        let condition = cluster.api.find(&path)?["status"]["conditions"][0].clone();
        (condition["reason"] == "Unschedulable").then_some(condition)
    });
    assert!(verdict.text("/message").contains("node affinity"), "{verdict}");
    run_console_example(PAGE, 2, &[("kubeconfig", kubeconfig(cluster))]).exits(0);
    let pending = yaml(
        "[{namespace: data, owner: {kind: StatefulSet, name: db}, rules: [pools], pods: [{name: db-1, \
         nearestNode: old-b, misfits: [nodeSelector pool=new], volumes: [volume disk-db-1 (zone=b)]}]}]",
    );
    assert_eq!(drift(cluster, "-o json", "").exits(0).json()["pending"], pending);

    // The Pending Pod must go first, since the ready one is all that the set has.
    rig.assign("data", "old");
    assert_eq!(
        rig.evict("data", "").exits(0).stdout,
        "moved data/db-1 from Pending to old-b, as db-1\nmoved data/db-0 from new-a to old-a, as db-0\n\n\
         Done: moved 2 Pods, and left 0.\n"
    );
}

fn only_podplacers_values_make_a_pod_listed(rig: &Rig) {
    rig.assign("waiting", "none");
    rig.cluster.api.create(&pod("waiting", "ours"));
    rig.cluster
        .api
        .create(&pod("waiting", "own").with_pod_spec(yaml("nodeSelector: {disk: tape}")));
    let report = drift(rig.cluster, "-n waiting -o json", "").exits(0).json();
    let listed: Vec<_> =
        report.items("/pending").iter().map(|group| group.text("/pods/0/name")).collect();
    assert_eq!(listed, ["ours"]);
}

fn a_restart_is_withheld_from_all_of_an_owners_groups(rig: &Rig) {
    let commands = |rules: &str| -> Vec<bool> {
        let report = super::preview(rig.cluster, "data", rules);
        report.items("/groups").iter().map(|group| group["command"].is_string()).collect()
    };
    let first = "- {name: a, match: {name: db-0}, nodeSelector: {pool: new}}";
    assert_eq!(commands(first), [true, true]);
    let both = format!("{first}\n- {{name: b, match: {{name: db-1}}, nodeSelector: {{zone: a}}}}");
    assert_eq!(commands(&both), [false, false]);
    let text = drift(rig.cluster, "-n data --policy new.yaml", &policy(&both)).stdout;
    assert_eq!(text.matches("! a restart would also replace its other Pods").count(), 1, "{text}");
}

fn unreadable_volumes_are_a_warning_and_keep_their_pods(rig: &Rig) {
    misplace_database(rig, "blind", &["b"]);
    let run = |flags| rig.drift_as("blind", flags);
    rig.grant("blind", "Permissions", |rules| {
        rules.retain(|rule| !rule.to_string().contains("volume"))
    });
    wait_until("the role is in force", || run("").status == 1);
    let warned = run("");
    assert!(warned.warnings()[0].starts_with("volumes are not checked"), "{warned:?}");
    assert!(warned.stdout.contains("Drift: 1 of 1 Pod"), "{warned:?}");

    let before = rig.uids("blind");
    rig.grant("blind", "Permissions to evict", |rules| {
        rules[1]["resources"] = json!(["namespaces", "pods"])
    });
    wait_until("the role is in force", || run("--evict").status == 1);
    assert!(run("--evict").stdout.contains("left blind/db-0: its volumes are not known"));

    // It can now read one volume, though not list them.
    rig.grant("blind", "Permissions to evict", |_| {});
    wait_until("the role is in force", || run("--evict").stdout.contains("no node fits both"));
    rig.grant("blind", "Permissions", |_| {});
    wait_until("the role is in force", || run("").stderr.is_empty());
    assert_eq!(rig.uids("blind"), before);
}

fn a_claim_that_could_not_follow_keeps_its_pod(rig: &Rig) {
    rig.assign("shared", "old");
    rig.cluster.add_volume("shared", "disk", "a");
    let kind = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"});
    rig.cluster.api.create(&claim().with(kind).within("shared"));
    let volumes = yaml("volumes: [{name: disk, persistentVolumeClaim: {claimName: disk}}]");
    rig.misplace(&[times(2, deployment("shared", "web").with_pod_spec(volumes))]);
    rig.assert_leaves("shared", "its claim disk serves one node at a time");

    rig.kubectl("shared", "delete pvc disk --wait=false");
    rig.assert_leaves("shared", "its claim disk is gone, or goes with it");
}

fn a_missing_volume_keeps_its_pod(rig: &Rig) {
    misplace_database(rig, "lost", &["a"]);
    let (api, path) = (&rig.cluster.api, "/api/v1/persistentvolumes/lost-disk-db-0");
    api.patch(path, &json!({"metadata": {"finalizers": null}}));
    rig.kubectl("lost", "delete pv lost-disk-db-0");
    let group = drift(rig.cluster, "-n lost -o json", "").json()["groups"][0].take();
    assert_eq!(group["command"], Value::Null);
    rig.assert_leaves("lost", "volume disk-db-0 (missing)");

    // Without the right to list volumes, it is the check before the eviction that finds out.
    rig.grant("lost", "Permissions", |rules| {
        rules.retain(|rule| !rule.to_string().contains("volume"))
    });
    rig.grant("lost", "Permissions to evict", |_| {});
    wait_until("the roles are in force", || {
        rig.drift_as("lost", "--evict --dry-run").stdout.contains("volume disk-db-0 (missing)")
    });
}

fn a_host_path_behind_a_claim_keeps_its_pod(rig: &Rig) {
    rig.cluster.api.create(&yaml(
        "
apiVersion: v1
kind: PersistentVolume
metadata: {name: host}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/db}
  claimRef: {namespace: host, name: disk-db-0}",
    ));
    rig.misplace(&[database("host")]);
    rig.assert_leaves("host", "it can write to hostPath /var/db");
    let group = drift(rig.cluster, "-n host -o json", "").json()["groups"][0].take();
    assert_eq!(
        (&group["command"], &group["dataAtRisk"]),
        (&Value::Null, &json!(["hostPath /var/db"]))
    );
}
