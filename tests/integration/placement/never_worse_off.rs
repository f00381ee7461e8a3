//! Reasonable policies and legal Pods that placement must not hurt, or at least not in silence.

use serde_json::{Value, json};

use super::affinity::requiring;
use super::{job_with, pod_of, pod_with, under};
use crate::support::{Object, Webhook, yaml};

const GENERAL: &str = "{key: dedicated, value: general, effect: NoSchedule}";
const SPOT: &str = "{key: dedicated, value: spot, effect: NoSchedule}";

fn rule(on_conflict: &str, fields: &str) -> Webhook {
    under(&format!("- {{name: r, onConflict: {on_conflict}, {fields}}}"))
}

fn annotated(object: Value, key: &str) -> Value {
    object.with(json!({"metadata": {"annotations": {key: "x"}}}))
}

#[test]
fn a_rule_that_selects_no_nodes_adds_to_the_tolerations_of_one_that_does() {
    let ends_with = |first: &str, second: &str, tolerations: &str| {
        under(&format!(
            "- {{name: a, tolerations: [{GENERAL}], {first}}}\n- {{name: b, {second}}}"
        ))
        .given(pod_with("nodeSelector: {pool: a}"))
        .gets(&format!("tolerations: [{tolerations}]"));
    };
    let (pool, spot) = ("nodeSelector: {pool: a}", format!("tolerations: [{SPOT}]"));
    ends_with(pool, &spot, &format!("{GENERAL}, {SPOT}"));
    ends_with(pool, &format!("{spot}, {pool}"), SPOT);
    ends_with(pool, &format!("{spot}, replace: [tolerations]"), SPOT);
    ends_with("patchJobs: true", &spot, SPOT);

    let evict = |seconds| {
        format!("tolerations: [{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}]")
    };
    under(&format!("- {{name: a, {pool}, {}}}\n- {{name: b, {}}}", evict(60), evict(5)))
        .given(pod_with(pool))
        .gets(&evict(5));
}

#[test]
fn a_pinned_pod_gets_all_but_the_choice_of_nodes_unless_a_rule_insists() {
    let fields = format!("nodeSelector: {{pool: a}}, tolerations: [{GENERAL}]");
    let by_name =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]});
    let by_name =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [by_name]}});
    for pinned in [
        "nodeSelector: {kubernetes.io/hostname: n1}".to_owned(),
        requiring("[[kubernetes.io/hostname In n1, a Exists], [kubernetes.io/hostname In n1]]"),
        format!("affinity: {{nodeAffinity: {by_name}}}"),
    ] {
        rule("keep", &fields).given(pod_with(&pinned)).gets(&format!("tolerations: [{GENERAL}]")).with_warning(
            "rule r does not set nodeSelector pool=a, because the workload is pinned to node n1",
        );
        rule("keep", &requiring("[[b Exists]]")).given(pod_with(&pinned)).is_left_alone();
        for insists in ["override", "deny"] {
            let case = rule(insists, &fields).given(pod_with(&pinned));
            assert_eq!(case.after().node_selector()["pool"], "a");
            case.with_warning("the Pod is pinned to node n1, and stays Pending unless that suits rule r, which sets nodeSelector pool=a");
        }
    }
    for free in
        ["[[kubernetes.io/hostname In n1 n2]]", "[[kubernetes.io/hostname In n1], [a Exists]]"]
    {
        rule("keep", &fields).given(pod_with(&requiring(free))).gets(&format!("{{{fields}}}"));
    }
}

#[test]
fn a_host_process_or_a_windows_build_declares_windows() {
    let host_process = "securityContext: {windowsOptions: {hostProcess: true}}";
    let webhook = under(
        "- {name: linux, nodeSelector: {kubernetes.io/os: linux}}\n- {name: w, match: {os: windows}, schedulerName: w}",
    );
    for declared in [
        host_process,
        &format!("containers: [{{name: c, {host_process}}}]"),
        &format!("initContainers: [{{name: c, {host_process}}}]"),
        "nodeSelector: {node.kubernetes.io/windows-build: '10.0.20348'}",
        &requiring("[[node.kubernetes.io/windows-build In a b]]"),
    ] {
        webhook.given(pod_with(declared)).gets("schedulerName: w").without_warning();
    }
    webhook
        .given(pod_with(&host_process.replace("true", "false")))
        .gets("nodeSelector: {kubernetes.io/os: linux}");
}

#[test]
fn selector_values_must_fit_one_term_together() {
    let own = requiring("[[zone In a, pool In gpu], [zone In b, pool In cpu]]");
    let fields = "nodeSelector: {zone: a, pool: cpu, disk: ssd}";
    let kept = rule("keep", fields).given(pod_with(&own));
    assert_eq!(kept.gets("nodeSelector: {disk: ssd}").response.items("/warnings").len(), 2);
    assert!(
        rule("override", fields)
            .given(pod_with(&own))
            .gets(fields)
            .response
            .text("/warnings/0")
            .contains("cannot be scheduled")
    );
    assert_eq!(rule("deny", fields).given(pod_with(&own)).response["allowed"], false);

    let half_own = pod_with(&format!("{{nodeSelector: {{zone: a}}, {own}}}"));
    rule("keep", "nodeSelector: {pool: cpu}").given(half_own).is_left_alone();
    under("- {name: d, onConflict: deny, nodeSelector: {zone: a}}\n- {name: k, nodeSelector: {pool: cpu}}")
        .given(pod_with(&own))
        .gets("nodeSelector: {zone: a}");
}

#[test]
fn a_pod_that_is_left_with_no_node_is_told_even_without_a_conflict() {
    let warning = "the Pod cannot be scheduled: no node can satisfy both it and rule r";
    for (own, fields) in [
        (requiring("[[cores Gt 8]]"), "nodeSelector: {cores: '2'}".to_owned()),
        (requiring("[[cores Gt 8]]"), requiring("[[cores Lt 9]]")),
        (requiring("[[cores Gt 8]]"), requiring("[[cores DoesNotExist]]")),
        ("os: {name: linux}".to_owned(), requiring("[[kubernetes.io/os NotIn linux]]")),
    ] {
        rule("keep", &fields).given(pod_with(&own)).with_warning(warning);
    }
    rule("keep", &requiring("[[cores Lt 10]]"))
        .given(pod_with(&requiring("[[cores Gt 8]]")))
        .without_warning();
}

#[test]
fn a_toleration_behind_one_that_decides_eviction_is_a_conflict() {
    let wanted = "{key: k, value: v, effect: NoExecute, tolerationSeconds: 3600}";
    let fields = format!("tolerations: [{wanted}]");
    for own in [
        "{key: k, operator: Exists, effect: NoExecute, tolerationSeconds: 10}",
        "{operator: Exists}",
        "{key: k, value: v}",
    ] {
        let pod = || pod_with(&format!("tolerations: [{own}]"));
        assert!(
            rule("keep", &fields)
                .given(pod())
                .is_left_alone()
                .response
                .text("/warnings/0")
                .contains("does not set")
        );
        rule("override", &fields).given(pod()).gets(&format!("tolerations: [{wanted}, {own}]"));
        assert_eq!(rule("deny", &fields).given(pod()).response["allowed"], false);
    }
    let harmless = "{key: k, value: other, effect: NoExecute, tolerationSeconds: 10}";
    rule("deny", &fields)
        .given(pod_with(&format!("tolerations: [{harmless}]")))
        .gets(&format!("tolerations: [{harmless}, {wanted}]"));
}

#[test]
fn among_many_tolerations_that_differ_in_seconds_the_first_still_decides() {
    let lasting = |seconds| format!("{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}");
    let many: Vec<_> = (1..=50).map(lasting).collect();
    let pod = pod_with(&format!("tolerations: [{}]", many.join(", ")));
    let wanting = |seconds| rule("override", &format!("tolerations: [{}]", lasting(seconds)));
    wanting(1).given(pod.clone()).is_left_alone().without_warning();
    let replaced = format!("tolerations: [{}, {}]", lasting(99), many[1..].join(", "));
    wanting(99).given(pod).gets(&replaced);
}

#[test]
fn a_toleration_that_cannot_decide_eviction_still_lets_the_pod_in() {
    let own = "{key: k, value: v, effect: NoExecute, tolerationSeconds: 10}";
    let (fields, pod) =
        ("tolerations: [{key: k, value: v}]", || pod_with(&format!("tolerations: [{own}]")));
    rule("keep", fields).given(pod()).gets(&format!("tolerations: [{own}, {{key: k, value: v}}]")).with_warning(
        "rule r sets toleration k=v behind the workload's toleration k=v:NoExecute for 10s, so the workload's decides eviction",
    );
    rule("override", fields).given(pod()).gets(fields);
}

#[test]
fn the_default_tolerations_are_those_of_the_api_server() {
    let lasting = |key, seconds| {
        format!(
            "tolerations: [{{key: node.kubernetes.io/{key}, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]"
        )
    };
    for (key, other) in [("not-ready", "unreachable"), ("unreachable", "not-ready")] {
        let policy = crate::support::policy(&format!("- {{name: r, {}}}", lasting(key, 10)));
        let told_of = |key| {
            Webhook::serving_with(&policy, |command| {
                _ = command.arg(format!("--default-{key}-toleration-seconds=60"))
            })
        };
        told_of(key).given(pod_with(&lasting(key, 60))).gets(&lasting(key, 10)).without_warning();
        told_of(key).given(pod_with(&lasting(key, 300))).is_left_alone();
        told_of(other).given(pod_with(&lasting(key, 60))).is_left_alone();
    }
}

#[test]
fn operators_and_fields_from_a_later_kubernetes_pass_through() {
    let required = |terms: &Value| {
        let required = json!({"nodeSelectorTerms": terms, "novel": 1});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    };
    let (novel, ours) = (
        yaml("{key: kernel, operator: SemverGt, values: ['6.1'], novel: 2}"),
        yaml("{key: a, operator: Exists}"),
    );
    let own = required(&json!([{"matchExpressions": [novel]}, {"matchCEL": ["x"]}]));
    let both = json!([{"matchExpressions": [novel, ours]}, {"matchExpressions": [ours], "matchCEL": ["x"]}]);
    rule("deny", &requiring("[[a Exists]]"))
        .given(pod_with(&own.to_string()))
        .gets(&required(&both).to_string())
        .without_warning();
    rule("deny", "tolerations: [{key: k}]")
        .given(pod_with("tolerations: [{expression: x}]"))
        .gets("tolerations: [{expression: x}, {key: k}]");
}

#[test]
fn a_pod_stays_where_its_queue_charged_it_unless_a_rule_insists() {
    let job = rule("keep", "nodeSelector: {pool: old}").admit(&job_with("{}"));
    let charged = || annotated(pod_of(&job), "kueue.x-k8s.io/workload");
    rule("keep", "nodeSelector: {pool: new}").given(charged()).is_left_alone();
    under("[]").given(charged()).is_left_alone();
    under(
        "- {name: d, onConflict: deny, nodeSelector: {pool: old}}\n- {name: k, schedulerName: s}",
    )
    .given(charged())
    .is_left_alone();
    for insists in ["override", "deny"] {
        rule(insists, "nodeSelector: {pool: new}")
            .given(charged())
            .gets("nodeSelector: {pool: new}");
    }
    let without_record = annotated(pod_with("{}"), "kueue.x-k8s.io/workload");
    rule("keep", "nodeSelector: {pool: new}")
        .given(without_record)
        .gets("nodeSelector: {pool: new}");
}

#[test]
fn a_queued_job_that_is_not_patched_gets_a_warning() {
    let queued = || job_with("{}").labelled("kueue.x-k8s.io/queue-name=q");
    for fields in ["patchJobs: false, nodeSelector: {pool: a}", "runtimeClassName: taken-on-trust"]
    {
        let case = rule("keep", fields).given(queued());
        assert!(case.is_left_alone().response.text("/warnings/0").contains("its queue cannot see"));
        rule("keep", fields).given(job_with("{}")).is_left_alone().without_warning();
    }
}

#[test]
fn a_denial_that_a_later_rule_takes_away_is_told() {
    let rules = |later| {
        under(&format!(
            "- {{name: d, onConflict: deny, nodeSelector: {{pool: a}}}}\n- {{name: l, nodeSelector: {{pool: b}}{later}}}"
        ))
    };
    rules("").given(pod_with("nodeSelector: {pool: b}")).is_left_alone().with_warning(
        "rule d would deny this workload, but rule l, which has no onConflict, takes over from its nodeSelector pool=a",
    );
    rules("").given(pod_with("{}")).without_warning();
    rules(", onConflict: keep").given(pod_with("nodeSelector: {pool: b}")).without_warning();
}

#[test]
fn a_tekton_task_that_is_parted_from_its_assistant_is_told() {
    let task = pod_with("containers: [{name: step, resources: {limits: {nvidia.com/gpu: 1}}}]")
        .labelled("tekton.dev/taskRun=t,tekton.dev/pipeline=train,tekton.dev/pipelineTask=fit");
    let assisted = || annotated(task.clone(), "pipeline.tekton.dev/affinity-assistant");
    let by =
        |condition| rule("keep", &format!("match: {{{condition}}}, nodeSelector: {{pool: gpu}}"));
    for condition in
        ["resource: nvidia.com/gpu", "container: step", "podSelector: tekton.dev/pipelineTask=fit"]
    {
        assert!(
            by(condition)
                .given(assisted())
                .response
                .text("/warnings/0")
                .contains("affinity assistant")
        );
        by(condition).given(task.clone()).without_warning();
    }
    for condition in ["build: train", "serviceAccount: default", "controller: tekton"] {
        by(condition).given(assisted()).gets("nodeSelector: {pool: gpu}").without_warning();
    }
}

#[test]
fn a_forged_record_gets_no_queued_pod_past_a_rule_that_insists() {
    let record = r#"{"version":1,"removed":{"nodeSelector":{"kubernetes.io/os":"windows"}}}"#;
    let forged = json!({"metadata": {"annotations": {"podplacer.io/applied": record}}});
    let pod =
        annotated(pod_with("nodeSelector: {pool: gpu}").with(forged), "kueue.x-k8s.io/workload");
    rule("deny", "nodeSelector: {kubernetes.io/os: linux, pool: x}")
        .given(pod)
        .gets("nodeSelector: {kubernetes.io/os: windows, pool: gpu}");
}

#[test]
fn of_two_rules_that_tolerate_one_taint_the_later_decides_eviction() {
    let (wide, narrow) = (
        "{key: k, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}",
        "{key: k, value: v, effect: NoExecute, tolerationSeconds: 10}",
    );
    let ends_with = |first: &str, second: &str, both: &str| {
        under(&format!("- {{name: a, nodeSelector: {{pool: a}}, tolerations: [{first}]}}\n- {{name: b, tolerations: [{second}]}}"))
            .given(pod_with("nodeSelector: {pool: a}"))
            .gets(&format!("tolerations: [{both}]"));
    };
    ends_with(narrow, wide, wide);
    ends_with(wide, narrow, &format!("{narrow}, {wide}"));
}

#[test]
fn an_affinity_too_long_for_the_record_is_still_undone_and_restored() {
    let values: Vec<_> = (0..3000).map(|n| format!("node-{n:05}")).collect();
    let terms: Vec<_> = (0..16).map(|n| format!("[zone In z{n}]")).collect();
    let own = pod_with(&requiring(&format!("[[host In {}]]", values.join(" "))));
    let webhook = rule("keep", &requiring(&format!("[{}]", terms.join(","))));
    let case = webhook.given(own.clone());
    case.without_warning();
    assert!(case.after() != own && under("[]").admit(&case.after()) == own);
    assert!(super::records::updated(&webhook, &case.after(), &own) == case.after());
}

#[test]
fn a_toleration_that_is_offered_twice_goes_in_front_once() {
    let (all, own) = (
        "{operator: Exists, effect: NoExecute}",
        "{key: k, effect: NoExecute, tolerationSeconds: 5}",
    );
    let default = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}";
    rule("override", &format!("tolerations: [{all}, {all}]"))
        .given(pod_with(&format!("tolerations: [{own}, {default}]")))
        .gets(&format!("tolerations: [{all}, {own}, {default}]"));
}
