//! `$(name)` in a rule's values.

use serde_json::{Value, json};

use super::affinity::requiring;
use super::{job_with, pod_of, pod_with, under};
use crate::support::{Object, Ran, Webhook, policy, yaml};

const SHARDS: &str = "name: r, nodeSelector: {pool: gitops-$(shard)}";

fn flux(selector: &str) -> Value {
    let container =
        json!({"name": "manager", "args": [format!("--watch-label-selector={selector}")]});
    pod_with("serviceAccountName: source-controller")
        .with_pod_spec(json!({"containers": [container]}))
}

fn asking(value: &str) -> Value {
    pod_with("{}").with(json!({"metadata": {"annotations": {"example.com/pool": value}}}))
}

#[test]
fn each_name_reads_its_own_fact() {
    let names = "$(controller) $(component) $(build) $(run) $(namespace) $(labels.a.b/c) $(annotations.example.com/pool)";
    let pod = asking("x").labelled("a.b/c=d,tekton.dev/taskRun=t-1,tekton.dev/task=t");
    let placed = under(&format!("- {{name: r, annotations: {{all: {names}}}}}")).admit(&pod);
    assert_eq!(placed.text("/metadata/annotations/all"), "tekton task t t-1 apps d x");
    under(&format!("- {{{SHARDS}}}"))
        .given(flux("sharding.fluxcd.io/key=s7"))
        .gets("nodeSelector: {pool: gitops-s7}");
}

#[test]
fn they_stand_in_every_kind_of_value() {
    let term = "topologyKey: zone, labelSelector: {matchLabels: {a: VAR}, matchExpressions: [{key: b, operator: In, values: [VAR]}]}";
    for fields in [
        "tolerations: [{key: k, value: VAR}]".to_owned(),
        requiring("[[zone In a VAR, cores Gt VAR]]"),
        "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [VAR]}]}}]}}".to_owned(),
        format!("topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, {term}}}]"),
        format!("affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{namespaces: [VAR], {term}}}]}}}}"),
        "schedulerName: VAR, runtimeClassName: VAR, priorityClassName: VAR".to_owned(),
    ] {
        let with = |value: &str| yaml(&format!("{{{fields}}}")).to_string().replace("VAR", value);
        let rule = yaml(&with("$(annotations.example.com/pool)")).with(json!({"name": "r"}));
        let webhook = under(&format!("- {rule}"));
        webhook.given(asking("7")).gets(&with("7")).without_warning();
        let invalid = webhook.given(asking("two words"));
        assert!(invalid.is_left_alone().response.text("/warnings/0").contains("does not apply"), "{fields}");
    }
}

#[test]
fn without_a_value_the_whole_rule_does_not_apply_strict_or_not() {
    for manner in ["", ", onConflict: deny"] {
        let webhook = under(&format!(
            "- {{name: r, schedulerName: s, nodeSelector: {{pool: $(annotations.example.com/pool)}}{manner}}}"
        ));
        webhook.given(pod_with("{}")).is_left_alone().without_warning();
        webhook.given(asking("")).is_left_alone().without_warning();
    }
}

#[test]
fn a_bad_value_switches_off_an_ordinary_rule_and_is_refused_by_a_strict_one() {
    let several = || flux("sharding.fluxcd.io/key in (a,b)");
    for manner in ["", ", onConflict: override", ", runtimeClassName: kata"] {
        under(&format!("- {{{SHARDS}{manner}}}"))
            .given(several())
            .is_left_alone()
            .with_warning("rule r does not apply: $(shard) has several values");
    }
    for manner in ["onConflict: deny", "onConflict: override, runtimeClassName: kata"] {
        under(&format!("- {{{SHARDS}, {manner}}}"))
            .given(several())
            .is_denied("rule r cannot place this workload: $(shard) has several values");
    }
    let strict =
        "- {name: r, onConflict: deny, nodeSelector: {pool: $(annotations.example.com/pool)}}";
    under(strict).given(asking("a\nb")).is_denied(
        "rule r cannot place this workload: `$(annotations.example.com/pool)` gives `a\\nb`, which is not a valid label value",
    );
    under(&format!("{strict}\n- {{name: s, skip: true}}")).given(asking("a b")).is_left_alone();
    let audited = under(&strict.replace("name: r", "name: r, mode: audit")).given(asking("a b"));
    assert!(audited.is_left_alone().response.text("/warnings/0").contains("would deny"));
}

#[test]
fn what_is_put_in_is_never_read_again() {
    let webhook = under(
        "- {name: r, annotations: {copy: $$(shard) $(annotations.example.com/pool)$, example.com/pool: ours}, onConflict: override}",
    );
    let placed = webhook.given(asking("$(namespace)")).after();
    assert_eq!(placed.text("/metadata/annotations/copy"), "$(shard) $(namespace)$");
}

#[test]
fn a_long_value_is_not_multiplied() {
    let many = "$(annotations.example.com/pool)".repeat(1000);
    let case = under(&format!("- {{name: r, annotations: {{copy: {many}}}}}"))
        .given(asking(&"x".repeat(100_000)));
    assert!(case.is_left_alone().response.text("/warnings/0").contains("gives over 256 KiB"));
}

#[test]
fn a_name_that_kubernetes_is_yet_to_make_up_is_no_bad_value() {
    let webhook = under("- {name: r, onConflict: deny, nodeSelector: {job: $(labels.job-name)}}");
    let job = job_with("{}").with(json!({"metadata": {"name": null, "generateName": "once-"}}));
    webhook.given(job.clone()).is_left_alone();
    webhook.given(pod_of(&job).labelled("job-name=once-x")).gets("nodeSelector: {job: once-x}");
}

#[test]
fn a_value_from_the_environment_stays_out_of_the_log() {
    let own = "controllers: [{name: acme, components: [{name: c, match: {container: main}}], shard: [{env: SHARD}]}]\n";
    let webhook = Webhook::serving(policy(&format!("- {{{SHARDS}}}")) + own);
    let case = webhook
        .given(pod_with("containers: [{name: main, env: [{name: SHARD, value: a secret}]}]"));
    assert!(case.response.text("/warnings/0").contains("a secret"));
    webhook.wait_for_log(|line| line.text("/detail").starts_with("withheld"));
    assert!(!webhook.output().contains("secret"));
}

fn check(fields: &str) -> Ran {
    Ran::with_files("check -", &[("-", policy(&format!("- {{name: r, {fields}}}")))])
}

#[test]
fn a_misspelt_name_gets_the_one_that_was_meant() {
    for (name, help) in [
        ("namespace.label.team", "did you mean `namespace.labels.team`?"),
        ("metadata.labels.team", "did you mean `labels.team`?"),
        ("metadata.annotations['a.b/c']", "did you mean `annotations.a.b/c`?"),
        ("metadata.namespace", "did you mean `namespace`?"),
        ("labels.", "as in `$(labels.team)`"),
    ] {
        let errors = check(&format!("schedulerName: \"$({name})\"")).exits(1).stderr;
        assert!(errors.contains(help), "{errors}");
    }
}

#[test]
fn one_that_the_controller_never_has_gets_a_warning() {
    let of = |controllers| {
        check(&format!("match: {{controller: {controllers}}}, schedulerName: $(shard)"))
    };
    assert_eq!(of("tekton").warnings(), ["rule `r` never applies: its controller has no $(shard)"]);
    assert_eq!(of("[tekton, flux]").exits(0).stderr, "");
}
