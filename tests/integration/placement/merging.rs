//! Rules against each other, and against the workload.

use serde_json::json;

use super::{job_with, pod_of, pod_with, under};
use crate::support::{Object, yaml};

const INFRA: &str = "- {name: infra, nodeSelector: {pool: infra}}";
const NOT_READY: &str = "key: node.kubernetes.io/not-ready, operator: Exists";

fn on_conflict(mode: &str, fields: &str) -> crate::support::Webhook {
    under(&format!("- {{name: r, onConflict: {mode}, {fields}}}"))
}

#[test]
fn the_later_rule_wins_per_key_per_field_and_per_taint() {
    let webhook = under(
        "
- name: first
  nodeSelector: {pool: a, disk: ssd}
  schedulerName: volcano
  tolerations: [{key: k, value: a, effect: NoSchedule}, {key: k, value: a, effect: NoExecute}]
- name: second
  nodeSelector: {pool: b}
  schedulerName: yunikorn
  tolerations: [{key: k, value: b, effect: NoSchedule}, {key: k, value: c, effect: NoSchedule}]",
    );
    let case = webhook.given(pod_with("{}"));
    case.gets(
        "
nodeSelector: {pool: b, disk: ssd}
schedulerName: yunikorn
tolerations:
  - {key: k, value: a, effect: NoExecute}
  - {key: k, value: b, effect: NoSchedule}
  - {key: k, value: c, effect: NoSchedule}",
    )
    .without_warning();
    assert_eq!(case.after().applied_rules(), "first,second");
}

#[test]
fn replace_discards_only_the_named_fields_of_earlier_rules() {
    let first = "- {name: a, nodeSelector: {pool: a}, tolerations: [{key: k}]}";
    under(&format!("{first}\n- {{name: b, replace: [nodeSelector]}}"))
        .given(pod_with("nodeSelector: {own: kept}"))
        .gets("tolerations: [{key: k}]");
    under(&format!("{first}\n- {{name: b, replace: [tolerations], tolerations: [{{key: j}}]}}"))
        .given(pod_with("{}"))
        .gets("{nodeSelector: {pool: a}, tolerations: [{key: j}]}");
}

#[test]
fn a_selector_conflict_is_settled_by_the_rule_that_supplied_the_value() {
    let (rule, pod) = ("nodeSelector: {pool: a}", || pod_with("nodeSelector: {pool: b}"));
    on_conflict("keep", rule).given(pod()).is_left_alone().with_warning(
        "rule r does not set nodeSelector pool=a, because the workload has nodeSelector pool=b",
    );
    on_conflict("override", rule).given(pod()).gets(rule).with_warning(
        "rule r sets nodeSelector pool=a in place of the workload's nodeSelector pool=b",
    );
    on_conflict("deny", rule).given(pod()).is_denied(
        "rule r insists on nodeSelector pool=a, but the workload has nodeSelector pool=b",
    );
    under(&format!(
        "- {{name: r, onConflict: deny, {rule}}}\n- {{name: s, nodeSelector: {{pool: b}}}}"
    ))
    .given(pod())
    .is_left_alone();
}

#[test]
fn the_default_scheduler_is_no_conflict_and_another_is() {
    let webhook = on_conflict("deny", "schedulerName: volcano");
    webhook.given(pod_with("schedulerName: default-scheduler")).gets("schedulerName: volcano");
    webhook.given(pod_with("schedulerName: mine")).is_denied(
        "rule r insists on schedulerName volcano, but the workload has schedulerName mine",
    );
}

#[test]
fn a_new_runtime_class_clears_the_overhead_of_the_old_one_only() {
    let webhook = on_conflict("override", "runtimeClassName: gvisor");
    let case = webhook.given(pod_with("{runtimeClassName: kata, overhead: {cpu: 250m}}"));
    case.gets("{runtimeClassName: gvisor, overhead: null}");
    webhook.given(case.after().with_pod_spec(yaml("overhead: {cpu: 100m}"))).is_left_alone();
}

#[test]
fn another_eviction_time_is_a_conflict_and_is_replaced_in_place() {
    let evict = |seconds| format!("{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}");
    let rule = format!("tolerations: [{}]", evict(10));
    let pod = || pod_with(&format!("tolerations: [{}, {{key: z}}]", evict(60)));
    on_conflict("keep", &rule).given(pod()).is_left_alone().with_warning(
        "rule r does not set toleration k=:NoExecute for 10s, because the workload has toleration k=:NoExecute for 60s",
    );
    on_conflict("override", &rule)
        .given(pod())
        .gets(&format!("tolerations: [{}, {{key: z}}]", evict(10)));
}

#[test]
fn whatever_tolerates_an_unready_node_takes_the_place_of_the_300s_default() {
    let default = format!("{{{NOT_READY}, effect: NoExecute, tolerationSeconds: 300}}");
    let shorter = format!("{{{NOT_READY}, effect: NoExecute, tolerationSeconds: 30}}");
    for wanted in [&shorter, &format!("{{{NOT_READY}}}"), "{operator: Exists}"] {
        on_conflict("deny", &format!("tolerations: [{wanted}]"))
            .given(pod_with(&format!("tolerations: [{default}, {{key: z}}]")))
            .gets(&format!("tolerations: [{wanted}, {{key: z}}]"))
            .without_warning();
    }
}

#[test]
fn tolerations_from_the_future_stay_as_they_are() {
    let own = "{key: k, operator: Gt, value: '5', novelty: true}";
    under("- {name: r, tolerations: [{key: k, value: '5'}]}")
        .given(pod_with(&format!("tolerations: [{own}]")))
        .gets(&format!("tolerations: [{own}, {{key: k, value: '5'}}]"));
}

#[test]
fn pods_that_have_their_node_already_are_left_alone() {
    let webhook = under(INFRA);
    let daemon_set = yaml("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni, uid: u}}");
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": ""}}});
    webhook.given(pod_with("{}").owned_by(&daemon_set)).is_left_alone();
    webhook.given(pod_with("{}").with(mirror)).is_left_alone();
    webhook.given(pod_with("nodeName: n1")).is_left_alone();
    webhook.given(job_with("nodeName: n1")).is_left_alone();
    webhook.given(pod_with("nodeName: ''")).gets("nodeSelector: {pool: infra}");
}

#[test]
fn a_rule_for_another_os_does_not_apply_at_all() {
    let webhook = under(
        "
- {name: linux, nodeSelector: {kubernetes.io/os: linux, pool: a}, onConflict: deny}
- {name: iis, match: {image: '*iis*'}, nodeSelector: {kubernetes.io/os: windows}}",
    );
    let affinity = super::affinity::requiring("[[kubernetes.io/os In windows]]");
    for declared in
        ["os: {name: windows}", "nodeSelector: {beta.kubernetes.io/os: windows}", &affinity]
    {
        webhook.given(pod_with(declared)).is_left_alone().without_warning();
    }
    let undeclared = pod_with("containers: [{name: c, image: iis}]");
    webhook.given(undeclared).gets("nodeSelector: {kubernetes.io/os: windows}");
}

#[test]
fn skip_wins_wherever_it_stands() {
    let skip = "- {name: not-web, match: {container: main}, skip: true}";
    under(&format!("{skip}\n{INFRA}")).given(pod_with("{}")).is_left_alone();
    under(&format!("{INFRA}\n{skip}")).given(job_with("{}")).is_left_alone();
}

#[test]
fn an_audit_rule_only_says_what_it_would_change() {
    let audited = |fields| under(&format!("{INFRA}\n- {{name: new, mode: audit, {fields}}}"));
    let webhook = audited("nodeSelector: {pool: next}");
    webhook.given(pod_with("{}")).gets("nodeSelector: {pool: infra}").with_warning(
        "audit: rule new would set nodeSelector pool=next and drop nodeSelector pool=infra",
    );
    assert_eq!(webhook.metrics().count("rule_audit_differences_total", "rule=new"), 2);
    webhook.wait_for_log(|line| line.text("/detail").starts_with("audit: rule new"));

    audited("nodeSelector: {pool: infra}").given(pod_with("{}")).without_warning();
    audited("skip: true")
        .given(pod_with("{}"))
        .with_warning("audit: rule new would drop nodeSelector pool=infra");
    let warned = audited("onConflict: deny, schedulerName: a").given(pod_with("schedulerName: b"));
    assert!(warned.gets("nodeSelector: {pool: infra}").response.to_string().contains("would deny"));
}

#[test]
fn patch_jobs_comes_from_the_last_rule_then_the_controller_then_the_runtime_class() {
    let placed = "nodeSelector: {pool: infra}";
    let unpack = json!({"spec": {"template": {"metadata": {"labels": {"operatorframework.io/bundle-unpack-ref": "x"}}}}});
    let (default, off) =
        (under(INFRA), under(&format!("- {{name: off, patchJobs: false}}\n{INFRA}")));
    let on = under(&format!(
        "- {{name: off, patchJobs: false}}\n- {{name: on, patchJobs: true}}\n{INFRA}"
    ));
    for job in [job_with("{}").with(unpack), job_with("runtimeClassName: kata")] {
        default.given(job.clone()).is_left_alone();
        default.given(pod_of(&job)).gets(placed);
        on.given(job).gets(placed);
    }
    default.given(job_with("{}")).gets(placed);
    under("- {name: r, runtimeClassName: kata}").given(job_with("{}")).is_left_alone();
    off.given(job_with("{}")).is_left_alone();
    off.given(pod_of(&job_with("{}"))).gets(placed);
}
