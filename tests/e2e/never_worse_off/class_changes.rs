//! What podplacer knows of classes: as they come and go, and where it cannot read them.

use serde_json::json;

use super::classes::{assert_has_no_class, assert_runs_in, sandbox};
use super::{Rig, exported, pod_with, unwarned, warned};
use crate::support::{Object, Webhook, labels, policy, scenarios, wait_until};

const MISSPELT: &str = "[{name: it, runtimeClassName: gvsior}]";

pub fn run(rig: &Rig) {
    scenarios![
        a_class_is_followed_as_it_is_created_edited_and_deleted(rig),
        a_policy_file_is_served_with_the_classes_of_the_cluster_if_there_is_one(rig),
        without_the_right_to_read_classes_they_are_taken_on_trust(rig),
    ];
}

fn a_class_is_followed_as_it_is_created_edited_and_deleted(rig: &Rig) {
    let (bare, on_web) = (pod_with("{}"), pod_with("nodeSelector: {pool: web}"));
    rig.load_rule("keep", "runtimeClassName: late, nodeSelector: {disk: ssd}");
    assert_has_no_class(&warned(rig.api.dry_run(&bare), "does not exist"), "disk=ssd");

    let class = rig.api.create(&sandbox("late", "10m"));
    let placed = unwarned(rig.api.dry_run(&bare));
    assert_eq!(placed.node_selector(), &labels("disk=ssd,pool=late"));
    assert_has_no_class(&rig.cluster.admits(&on_web), "disk=ssd,pool=web");

    // The API server and podplacer each learn of a change a moment after it is stored.
    let class_given_to = |pod| {
        let reply = rig.api.dry_run(pod);
        reply.is_success().then(|| reply.body.text("/spec/runtimeClassName").to_owned())
    };
    rig.api.patch(&class.path(), &json!({"scheduling": {"nodeSelector": {"pool": "web"}}}));
    wait_until("the edit is known", || class_given_to(&on_web).as_deref() == Some("late"));

    rig.api.delete(&class.path());
    wait_until("the deletion is known", || class_given_to(&bare).as_deref() == Some(""));

    // A copy does not get back a class of its own that has gone since.
    let class = rig.api.create(&sandbox("brief", "10m"));
    rig.load_rule("override", "runtimeClassName: kata");
    let copy = exported(&rig.cluster.admits(&pod_with("runtimeClassName: brief")));
    rig.api.delete(&class.path());
    rig.load_rule("keep", "schedulerName: batch");
    wait_until("the copy keeps its class", || class_given_to(&copy).as_deref() == Some("kata"));
}

fn a_policy_file_is_served_with_the_classes_of_the_cluster_if_there_is_one(rig: &Rig) {
    let class_given =
        |webhook: Webhook| webhook.admit(&pod_with("{}"))["spec"]["runtimeClassName"].take();
    let serving_with = |kubeconfig: &std::path::Path| {
        Webhook::serving_with(policy(MISSPELT), |command| _ = command.env("KUBECONFIG", kubeconfig))
    };
    assert_eq!(class_given(serving_with(&rig.cluster.kubeconfig)), json!(null));
    assert_eq!(class_given(serving_with("".as_ref())), "gvsior");
}

fn without_the_right_to_read_classes_they_are_taken_on_trust(rig: &Rig) {
    let role = rig.podplacer.object("ClusterRole");
    let mut rules = role.items("/rules").to_vec();
    rules.retain(|rule| rule["apiGroups"][0] != "node.k8s.io");
    rig.api.patch(&role.path(), &json!({"rules": rules}));

    // A watch that is open outlives the right to it.
    let watching = rig.podplacer.replica();
    let replica = rig.podplacer.start_replica();
    watching.kill();
    rig.load_rule("deny", "runtimeClassName: gvisor");
    wait_until("only the new replica is called", || {
        (0..4).all(|_| rig.api.dry_run(&pod_with("{}")).is_success())
    });
    replica.wait_for_log(|line| line["message"] == "class taken on trust");
    assert_runs_in(&unwarned(rig.api.dry_run(&pod_with("{}"))), "gvisor", "100m");
}
