//! The generated `MutatingAdmissionPolicy`, as the real API server carries it out.

mod generate;
mod limits;
mod outage;
mod property;
mod renamed;
mod upkeep;

use serde_json::{Value, json};

use crate::support::{
    Cluster, FALLBACK_API, Object, REQUIRED, Release, job, pod, policy, scenarios, wait_until,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn placement_survives_an_outage() {
    let cluster = Cluster::start_with(&FALLBACK_API);
    cluster.add_example_nodes();
    cluster.add_namespace("shop", REQUIRED);
    let release = Release::running(&cluster, &enabled());
    outage::prepare(&release);
    scenarios![
        outage::nothing_can_claim_to_be_settled(&release),
        release.go_down(),
        outage::the_label_decides_for_what_is_not_settled(&cluster),
        outage::nothing_can_claim_to_be_settled(&release),
        outage::a_job_that_must_not_change_has_its_pods_placed(&cluster),
        outage::a_pod_with_no_room_is_left_as_it_is(&cluster),
        outage::another_policy_cannot_settle_a_workload(&cluster),
        outage::a_placed_job_applies_again(&release),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_fallback_follows_the_policy_and_goes_with_podplacer() {
    let cluster = Cluster::start_with(&FALLBACK_API);
    cluster.add_namespace("shop", REQUIRED);
    upkeep::what_is_exported_places_pods_by_itself(&cluster);
    let release = upkeep::an_installation_takes_that_over(&cluster);
    scenarios![
        upkeep::it_follows_edits_and_inherited_deployments(&release),
        limits::tables_hold_thousands_of_rules(&release),
        limits::past_a_limit_there_is_none(&release),
        upkeep::nothing_outlives_its_reason(&release),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn without_the_api_there_is_an_alert_and_no_exemption() {
    let cluster = Cluster::start();
    cluster.add_namespace("shop", REQUIRED);
    let release = Release::running(&cluster, &enabled().with(json!({"policy": pool("a")})));
    let line = release.replica().wait_for_log(|line| line["message"] == "fallback not updated");
    assert!(line.text("/error").contains("offers no MutatingAdmissionPolicy"), "{line}");
    wait_until_current(&release, 0);
    assert_eq!(cluster.admits(&pod("shop", "p")).applied_rules(), "a");

    release.go_down();
    assert_unanswered(&cluster, &claiming_to_be_settled(pod("shop", "p")));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn with_the_feature_gate_off_no_workload_settles_itself() {
    let cluster = Cluster::start_with(&FALLBACK_API[1..]);
    let _release = Release::running(&cluster, &enabled().with(json!({"policy": pool("a")})));
    let tolerations: Value =
        (0..10_001).map(|number| json!({"key": format!("k{number}")})).collect();
    for workload in [pod("probe", "p"), job("probe", "j")].map(claiming_to_be_settled) {
        let long = workload.clone().with_pod_spec(json!({"tolerations": tolerations}));
        let refusal = cluster.api.dry_run(&long).refused();
        assert!(refusal.contains(r#""settled.podplacer.io" denied the request"#), "{refusal}");
        assert!(refusal.contains("over the limit of 10000"), "{refusal}");
    }
    let odd = job("probe", "j").with(json!({"status": {"active": -1}}));
    assert_eq!(cluster.admits(&odd).applied_rules(), "a");
}

fn enabled() -> Value {
    json!({"fallback": {"enabled": true}})
}

/// A policy whose one rule has the name of the pool that it selects.
fn pool(name: &str) -> String {
    policy(&format!("- {{name: {name}, nodeSelector: {{pool: {name}}}}}"))
}

fn claiming_to_be_settled(workload: Value) -> Value {
    let mark = |reason| json!({"type": "podplacer.io/settled", "status": "True", "reason": reason, "message": "podplacer-fallback"});
    workload.with(json!({"status": {"conditions": [mark("Kept"), mark("Patched")]}}))
}

#[track_caller]
fn assert_unanswered(cluster: &Cluster, workload: &Value) {
    let refusal = cluster.api.dry_run(workload).refused();
    assert!(refusal.contains(r#"failed calling webhook "required.podplacer.io""#), "{refusal}");
}

#[track_caller]
fn wait_until_current(release: &Release, wanted: i64) {
    wait_until(&format!("the replica reports {wanted}"), || {
        let metrics = release.replica().metrics();
        metrics.get("generated_policy_current", "feature=fallback") == Some(wanted)
    });
}
