//! This build starts in a cluster that holds what a release stored.

use serde_json::{Value, json};

use super::{HOME, Released, SECRET, cluster, install, secret};
use crate::support::{
    Api, Cluster, Object, Ran, Release, binary, deployment, eventually, pod, policy, scenarios,
    stdout_of, wait_until,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn what_a_release_stored_is_still_read() {
    for released in Released::all() {
        let cluster = cluster();
        cluster.add_namespace(HOME, "");
        let secret = put_back(&cluster, &secret::fill_in(&released.stored("secret")));
        put_back_an_invalid_edit(&cluster, &released);
        let job = put_back(&cluster, &without_generated_selector(released.stored("job")));
        wait_until("the Job has a Pod", || !cluster.pods_of(&job).is_empty());
        put_back(&cluster, &released.stored("bare-pod"));

        let podplacer = install(&cluster);
        scenarios![
            the_last_good_copy_is_in_force(&podplacer, &released),
            nothing_has_drifted(&cluster, &released),
            the_manifests_apply_again(&cluster, &released, "same-policy"),
            podplacer.apply_policy("pools", &policy("[{name: new, nodeSelector: {new: policy}}]")),
            the_manifests_apply_again(&cluster, &released, "new-policy"),
            records_are_undone(&cluster, &released, &job),
            the_secret_is_used_and_not_replaced(&podplacer, &secret),
        ];
    }
}

/// An agent that the stored reservations refuse must not make the upgrade lift them, and a
/// ConfigMap that was never valid must not keep them from being taken over.
#[test]
#[ignore = "needs a control plane: make test"]
fn the_reservations_that_a_release_generated_stay_in_force() {
    let mut with_reservations = Released::all();
    with_reservations.retain(|released| released.path("stored/reservations.yaml").exists());
    assert!(!with_reservations.is_empty());
    for released in with_reservations {
        let cluster = cluster();
        cluster.add_namespace(HOME, "");
        let generated = released.path("stored/reservations.yaml");
        stdout_of(cluster.kubectl(&["apply", "--filename"]).arg(generated));
        let policy = put_back(&cluster, &released.stored("policy"));
        put_back(
            &cluster,
            &policy.named("typo").with(json!({"data": {"policy.yaml": "rulez: []"}})),
        );
        let everywhere = json!({"tolerations": [{"operator": "Exists"}]});
        cluster.api.create(&deployment("default", "agent").with_pod_spec(everywhere.clone()));
        let is_refused = || {
            !cluster
                .api
                .dry_run(&pod("default", "p").with_pod_spec(everywhere.clone()))
                .is_success()
        };
        wait_until("they are in force", is_refused);

        let podplacer = install(&cluster);
        let replica = podplacer.replica();
        assert_eq!(replica.metrics().get("policy_valid", "policy=pools"), Some(1));
        wait_until("they are taken over", || {
            assert!(is_refused());
            replica.metrics().get("generated_policy_current", "feature=reservations") == Some(1)
        });
    }
}

/// Without what the API server assigns.
fn as_new(stored: &Value) -> Value {
    let assigned = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null});
    stored.clone().with(json!({"metadata": assigned}))
}

fn put_back(cluster: &Cluster, stored: &Value) -> Value {
    cluster.api.create(&as_new(stored))
}

/// The API server makes a Job's selector from its UID, which is new.
fn without_generated_selector(job: Value) -> Value {
    let labels = json!({"controller-uid": null, "batch.kubernetes.io/controller-uid": null});
    let metadata = json!({"labels": labels});
    job.with(json!({"metadata": metadata, "spec": {"selector": null, "template": {"metadata": metadata}}}))
}

/// The policy and its last good copy, and then an edit that no replica has seen.
fn put_back_an_invalid_edit(cluster: &Cluster, released: &Released) {
    let then = released.stored("policy");
    let now = put_back(cluster, &then);
    // The copy refers to its original by these two, wherever the release chose to put them.
    let version = |original: &Value| original["metadata"]["resourceVersion"].to_string();
    let copy = (released.stored("last-good").to_string())
        .replace(then.text("/metadata/uid"), now.text("/metadata/uid"))
        .replace(&version(&then), &version(&now));
    put_back(cluster, &serde_json::from_str(&copy).expect("it is still JSON"));
    cluster.api.patch(&now.path(), &json!({"data": {"policy.yaml": "rules: ["}}));
}

fn the_last_good_copy_is_in_force(podplacer: &Release, released: &Released) {
    assert_eq!(podplacer.replica().metrics().get("policy_valid", "policy=pools"), Some(0));
    let [_, bare] = released.manifests();
    let (now, then) = (podplacer.cluster.admits(&bare.named("twin")), released.stored("bare-pod"));
    assert_eq!(now["spec"], then["spec"]);
    assert_eq!(now.applied_rules(), then.applied_rules());
}

fn nothing_has_drifted(cluster: &Cluster, released: &Released) {
    let mut drift = binary();
    drift.args(["drift", "-o", "json", "--policy"]).arg(released.path("written/policy.yaml"));
    let report = Ran::from(drift.env("KUBECONFIG", &cluster.kubeconfig)).exits(0).json();
    assert_eq!((&report["podsChecked"], &report["podsDrifted"]), (&json!(2), &json!(0)));
}

/// Each would undo immutable fields, and be refused, if the record were not read.
fn the_manifests_apply_again(cluster: &Cluster, released: &Released, round: &str) {
    let workloads = released.path("written/workloads.yaml");
    for (manifest, name) in released.manifests().into_iter().zip(["job", "bare-pod"]) {
        stdout_of(cluster.kubectl(&["apply", "--filename"]).arg(&workloads));
        let now = cluster.api.apply(&manifest.labelled(&format!("round={round}")));
        let then = released.stored(name);
        assert_eq!(now.template()["spec"], then.template()["spec"]);
        assert_eq!(record_of(&now), record_of(&then));
    }
}

fn record_of(workload: &Value) -> Value {
    let record = workload.template().text("/metadata/annotations/podplacer.io~1applied");
    serde_json::from_str(record).expect("it has a record")
}

/// A Pod that arrives with the release's placement ends up like one that never had it.
fn records_are_undone(cluster: &Cluster, released: &Released, job: &Value) {
    let [manifest, _] = released.manifests();
    let fresh = cluster.admits(&pod("ci", "fresh").with(manifest.template().clone()));
    assert_eq!(fresh.node_selector()["new"], "policy");

    cluster.api.patch(&job.path(), &json!({"spec": {"parallelism": 2}}));
    let next = eventually("the Job has a Pod under the new policy", || {
        cluster.pods_of(job).into_iter().find(|pod| pod.applied_rules() == fresh.applied_rules())
    });
    let copy_of = |name| cluster.admits(&as_new(&released.stored(name)).named("copy"));
    for undone in [next, copy_of("job-pod"), copy_of("bare-pod")] {
        assert_eq!(undone["spec"], fresh["spec"], "{}", undone.name());
        assert_eq!(record_of(&undone), record_of(&fresh));
    }
}

fn the_secret_is_used_and_not_replaced(podplacer: &Release, before: &Value) {
    // Any write would change its resourceVersion.
    assert_eq!(podplacer.cluster.api.get(SECRET)["metadata"], before["metadata"]);
    let (address, ca) = (podplacer.replica().webhook, secret::entry(before, "ca.crt"));
    let client = Api::new(address, "podplacer.podplacer-system.svc", &ca, None);
    client.try_send("GET", "/", "text/plain", Vec::new()).expect("the stored CA vouches for it");
}
