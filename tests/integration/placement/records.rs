//! `podplacer.io/applied`: podplacer never takes its own output for the workload's.

use serde_json::{Value, json};

use super::{job_with, pod_of, pod_with, under};
use crate::support::{Object, Webhook, patched, review, yaml};

const OLD: &str = "- {name: old, onConflict: override, nodeSelector: {pool: old}, tolerations: [{key: a}, {key: b}]}";

fn annotated(object: Value, key: &str, value: &str) -> Value {
    object.with(json!({"metadata": {"annotations": {key: value}}}))
}

pub fn updated(webhook: &Webhook, old: &Value, new: &Value) -> Value {
    let mut update = review(new);
    update["request"]["operation"] = "UPDATE".into();
    update["request"]["oldObject"] = old.clone();
    patched(new, &webhook.ask("/mutate", &update))
}

#[test]
fn a_queued_jobs_pod_follows_the_new_policy_and_what_stays_keeps_its_place() {
    let job = under(OLD).admit(&job_with("nodeSelector: {pool: own}"));
    let pod = pod_of(&job).with_pod_spec(yaml("tolerations: [{key: a}, {key: b}, {key: later}]"));
    under(OLD).given(pod.clone()).is_left_alone();
    under("- {name: new, tolerations: [{key: c}, {key: b}]}")
        .given(pod)
        .gets("{nodeSelector: {pool: own}, tolerations: [{key: b}, {key: later}, {key: c}]}");
}

#[test]
fn a_pod_that_is_now_skipped_loses_what_its_job_was_given() {
    let job = job_with("{}");
    let pod = pod_of(&under(OLD).admit(&job));
    assert_eq!(under("- {name: s, skip: true}").admit(&pod), pod_of(&job));
}

#[test]
fn a_recorded_value_that_someone_has_changed_is_the_workloads() {
    let pod = under(OLD).admit(&pod_with("{}")).with_pod_spec(yaml("nodeSelector: {pool: theirs}"));
    under("[]").given(pod).gets("tolerations: null");
}

#[test]
fn an_unreadable_record_counts_as_none() {
    let later_version = r#"{"version":2,"nodeSelector":{"own":{"set":"x"}}}"#;
    for record in ["", "{", "[]", r#"{"nodeSelector":{"own":{"set":"x"}}}"#, later_version] {
        let pod = annotated(pod_with("nodeSelector: {own: x}"), "podplacer.io/applied", record);
        under("[]").given(pod.clone()).is_left_alone();
        under("- {name: r, nodeSelector: {a: b}}").given(pod).gets("nodeSelector: {own: x, a: b}");
    }
}

#[test]
fn a_record_with_parts_from_a_later_release_keeps_the_parts_that_are_known() {
    let known = json!({
        "version": 1,
        "nodeSelector": {"pool": {"set": "old", "novel": 1}},
        "scalars": {"schedulerName": {"set": "volcano"}},
    });
    for unknown in [
        json!({"novel": {"set": 1}}),
        json!({"scalars": {"novelName": {"set": "x"}}}),
        json!({"scalars": {"runtimeClassName": ["another", "shape"]}}),
        json!({"tolerations": {"another": "shape"}}),
    ] {
        let record = known.clone().with(unknown).to_string();
        let placed = pod_with("{nodeSelector: {pool: old}, schedulerName: volcano}");
        let placed = annotated(placed, "podplacer.io/applied", &record);
        assert_eq!(under("[]").admit(&placed), pod_with("{}"), "{record}");
    }
}

/// Clusters hold these for as long as their Jobs live. Never edit the fixture: add another.
#[test]
fn a_version_1_record_is_written_and_read_as_it_always_was() {
    let fixture = yaml(include_str!("../../fixtures/record-v1.yaml"));
    let own = pod_with("{}").with_pod_spec(fixture["own"].clone());
    let placed = Webhook::serving(fixture["policy"].to_string()).admit(&own);
    let record = placed.text("/metadata/annotations/podplacer.io~1applied");
    assert_eq!(yaml(record), fixture["record"]);
    assert_eq!(under("[]").admit(&placed), own);
}

#[test]
fn a_pod_with_no_room_for_the_record_is_still_placed() {
    let nearly_full = annotated(pod_with("{}"), "notes", &"<".repeat((256 << 10) - 50));
    let case = under("- {name: r, nodeSelector: {a: b}}").given(nearly_full.clone());
    case.gets("nodeSelector: {a: b}")
        .with_warning("the annotations are too large to take podplacer.io/applied as well");
    assert_eq!(case.after()["metadata"], nearly_full["metadata"]);
}

#[test]
fn an_update_gets_back_what_was_done_at_creation_whatever_the_policy_is_now() {
    let now = under("- {name: new, onConflict: deny, nodeSelector: {pool: new}}");
    for manifest in
        [job_with("{nodeSelector: {pool: own}, tolerations: [{key: z}]}"), pod_with("{}")]
    {
        let stored = under(OLD).admit(&manifest);
        assert_eq!(updated(&now, &stored, &manifest), stored);
        let edited = manifest.with_pod_spec(yaml("nodeSelector: {pool: edited}"));
        assert_eq!(updated(&now, &stored, &edited).node_selector()["pool"], "edited");
    }
    assert_eq!(now.metrics().count("decisions_total", "outcome=restored"), 4);
}

#[test]
fn an_owned_pod_and_a_suspended_job_can_be_applied_again_too() {
    let webhook = under(OLD);
    let owner = yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: j, uid: u}}");
    let suspended = job_with("{}").with(json!({"spec": {"suspend": true}}));
    for manifest in [pod_with("{}").owned_by(&owner), suspended.clone()] {
        let stored = webhook.admit(&manifest);
        assert_eq!(updated(&webhook, &stored, &manifest), stored);
    }
    let stored = webhook.admit(&suspended);
    for edit in ["nodeSelector: {pool: null, flavor: spot}", "tolerations: [{key: spot}]"] {
        let edited = stored.clone().with_pod_spec(yaml(edit));
        assert_eq!(updated(&webhook, &stored, &edited), edited);
    }
    let queued = stored.clone().with_pod_spec(yaml(
        "{nodeSelector: {flavor: spot}, tolerations: [{key: a}, {key: b}, {key: spot}]}",
    ));
    assert_eq!(updated(&webhook, &queued, &suspended), stored);
    let paused = suspended.with(json!({"status": {"startTime": "2026-01-01T00:00:00Z"}}));
    assert_eq!(updated(&webhook, &webhook.admit(&paused), &paused), webhook.admit(&paused));
}

#[test]
fn a_bare_pod_may_gain_a_toleration_or_change_the_seconds_of_ours() {
    let evict = |seconds| format!("{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}");
    let tolerating = |list: String| yaml(&format!("tolerations: [{list}]"));
    let webhook = under(&format!("- {{name: r, tolerations: [{}]}}", evict(60)));
    let stored = webhook.admit(&pod_with("{}"));
    let after = |list| updated(&webhook, &stored, &stored.clone().with_pod_spec(tolerating(list)));
    assert_eq!(after(evict(600)).added_tolerations(), ["k:NoExecute for 600s"]);
    assert_eq!(after("{key: new}".into()).added_tolerations(), ["new", "k:NoExecute for 60s"]);
}

#[test]
fn a_manifest_that_carries_an_older_record_can_be_applied_again() {
    let exported =
        under(OLD).admit(&job_with("{nodeSelector: {pool: own}, tolerations: [{key: z}]}"));
    for rules in
        ["- {name: new, nodeSelector: {disk: ssd}, tolerations: [{key: b}, {key: c}]}", "[]"]
    {
        let webhook = under(rules);
        let stored = webhook.admit(&exported);
        assert_ne!(stored, exported);
        assert_eq!(updated(&webhook, &stored, &exported), stored);
    }
}
