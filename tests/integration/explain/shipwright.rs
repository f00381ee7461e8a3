//! Builds and BuildRuns, as Shipwright would merge and validate them.

use serde_json::{Value, json};

use super::{explain, report, stream};
use crate::support::{Object, yaml};

fn object(kind: &str, name: &str, spec: &str) -> Value {
    json!({"apiVersion": "shipwright.io/v1beta1", "kind": kind, "spec": yaml(spec)}).named(name)
}

fn run_of_web(fields: &str) -> Value {
    object("BuildRun", "web-1", &format!("{{build: {{name: web}}, {fields}}}"))
}

#[test]
fn a_run_s_fields_lie_over_its_build_s() {
    let build = "
nodeSelector: {pool: build, disk: ssd}
tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
schedulerName: build
runtimeClassName: kata";
    let run = "nodeSelector: {pool: run}, schedulerName: run, \
               tolerations: [{key: b, operator: Equal, value: run}]";
    let objects = [object("Build", "web", build), run_of_web(run)];
    let all = explain("[]", stream(&objects), &["-ojson"]).json();
    let [only] = all.items("/workloads") else { panic!("{all}") };
    let expected = "
nodeSelector: {pool: run, disk: ssd}
tolerations:
  - {key: b, operator: Equal, value: run, effect: NoSchedule}
  - {key: a, operator: Exists, effect: NoSchedule}
schedulerName: run
runtimeClassName: kata";
    assert_eq!(only["placement"], yaml(expected));
    assert_eq!(only["identities"][0]["build"], json!(["web"]));
    assert_eq!(only["identities"][0]["run"], json!(["web-1"]));
}

#[test]
fn an_inline_spec_has_no_build_and_a_missing_build_is_reported() {
    let inline = object("BuildRun", "once", "build: {spec: {nodeSelector: {pool: a}}}");
    let inline = report("[]", &[inline]);
    assert_eq!(inline["identities"][0]["build"], json!([]));
    assert_eq!(inline["placement"], yaml("nodeSelector: {pool: a}"));

    let alone = report("[]", &[run_of_web("")]);
    assert!(alone.text("/warnings/0").starts_with("Build default/web is not among the manifests"));
}

#[test]
fn rules_see_the_strategy_s_steps_and_the_run_s_service_account() {
    let rules = "
- name: gpu
  match: {container: step-train, resource: nvidia.com/gpu, serviceAccount: ci}
  nodeSelector: {pool: gpu}";
    let steps = "steps: [{name: train, image: x, resources: {limits: {nvidia.com/gpu: 1}}}]";
    let objects = [
        run_of_web("serviceAccount: ci"),
        object("Build", "web", "strategy: {kind: ClusterBuildStrategy, name: train}"),
        object("ClusterBuildStrategy", "train", steps),
    ];
    let alpha = |object: Value| object.with(json!({"apiVersion": "shipwright.io/v1alpha1"}));
    let older = [
        object("BuildRun", "web-1", "{buildRef: {name: web}, serviceAccount: {name: ci}}"),
        objects[1].clone(),
        object("ClusterBuildStrategy", "train", &steps.replace("steps", "buildSteps")),
    ];
    for objects in [&objects, &older.map(alpha)] {
        let report = report(rules, objects);
        assert_eq!(report["placement"], yaml("nodeSelector: {pool: gpu}"));
        assert_eq!(report["warnings"], json!([]));
    }

    let missing = "ClusterBuildStrategy train is not among the manifests, \
                   so `container`, `image` and `resource` match nothing";
    assert_eq!(report(rules, &objects[..2])["warnings"], json!([missing]));
    assert_eq!(report("[]", &objects[..2])["warnings"], json!([]), "no rule looks at the steps");
}

#[track_caller]
fn assert_invalid(objects: &[Value], code: &str) {
    let ran = explain("[]", stream(objects), &["-ojson"]);
    let report = &ran.json()["workloads"][0];
    assert_eq!((ran.status, report.text("/outcome")), (1, "invalid"), "{report}");
    assert!(report.text("/reason").starts_with(&format!("{code}: ")), "{report}");
}

#[test]
fn a_bad_field_gets_shipwright_s_reason_in_a_run_and_in_its_build() {
    for (field, code) in [
        ("nodeSelector: {'a b': c}", "NodeSelectorNotValid"),
        ("nodeSelector: {a: b/c}", "NodeSelectorNotValid"),
        ("tolerations: [{operator: Exists}]", "TolerationNotValid"),
        ("tolerations: [{key: a, value: b}]", "TolerationNotValid"),
        ("tolerations: [{key: a, operator: Equal, value: b c}]", "TolerationNotValid"),
        ("tolerations: [{key: a, operator: Exists, effect: NoExecute}]", "TolerationNotValid"),
        ("tolerations: [{key: a, operator: Exists, tolerationSeconds: 5}]", "TolerationNotValid"),
        ("schedulerName: a b", "SchedulerNameNotValid"),
        ("runtimeClassName: Kata", "RuntimeClassNameNotValid"),
    ] {
        assert_invalid(&[run_of_web(field)], code);
        assert_invalid(&[run_of_web(""), object("Build", "web", field)], code);
    }
}

#[test]
fn a_run_needs_one_build_and_may_not_override_an_inline_one() {
    let run = |spec: &str| [object("BuildRun", "once", spec)];
    assert_invalid(&run("{}"), "BuildRunNoRefOrSpec");
    assert_invalid(&run("build: {name: web, spec: {}}"), "BuildRunAmbiguousBuild");
    for field in [
        "nodeSelector: {a: b}",
        "tolerations: [{key: a, operator: Exists}]",
        "schedulerName: s",
        "runtimeClassName: kata",
    ] {
        let spec = format!("{{build: {{spec: {{}}}}, {field}}}");
        assert_invalid(&run(&spec), "BuildRunBuildFieldOverrideForbidden");
    }
    assert_eq!(report("[]", &run("{build: {spec: {}}, nodeSelector: {}}"))["outcome"], "unchanged");
}

#[test]
fn step_resources_take_the_place_of_a_steps_own() {
    let rules = "[{name: gpu, match: {resource: nvidia.com/gpu}, nodeSelector: {pool: gpu}}]";
    let [gpu, cpu] = ["nvidia.com/gpu", "cpu"]
        .map(|resource| format!("[{{name: fit, resources: {{limits: {{{resource}: 1}}}}}}]"));
    let objects = |of_strategy: &str, of_build: &str, of_run: &str| {
        [
            run_of_web(&format!("stepResources: {of_run}")),
            object("Build", "web", &format!("strategy: {{name: s, stepResources: {of_build}}}")),
            object("BuildStrategy", "s", &format!("steps: {of_strategy}")),
        ]
    };
    for (objects, applies) in [
        (objects(&cpu, &gpu, "[]"), true),
        (objects(&cpu, &cpu, &gpu), true),
        (objects(&cpu, &gpu, &cpu), false),
        (objects(&gpu, &cpu, "[]"), false),
    ] {
        assert_eq!(report(rules, &objects)["rules"][0]["applies"], applies, "{objects:?}");
    }
    let without_strategy = report(rules, &objects(&cpu, &gpu, "[]")[..2]);
    assert_eq!(without_strategy["outcome"], "patched");
    assert!(without_strategy.text("/warnings/0").ends_with("match only `stepResources`"));

    let inline = format!("build: {{spec: {{strategy: {{name: s, stepResources: {gpu}}}}}}}");
    assert_eq!(report(rules, &[object("BuildRun", "once", &inline)])["outcome"], "patched");
    let beside = format!("{{build: {{spec: {{}}}}, stepResources: {gpu}}}");
    assert_invalid(&[object("BuildRun", "once", &beside)], "BuildRunBuildFieldOverrideForbidden");
    assert_invalid(&objects(&cpu, "[{name: absent}]", "[]"), "UndefinedStepResource");
    assert_invalid(&objects(&cpu, "[]", "[{name: absent}]"), "UndefinedStepResource");
}

#[test]
fn a_run_that_names_no_service_account_gets_pipeline_or_else_default() {
    let account = |name| json!({"apiVersion": "v1", "kind": "ServiceAccount"}).named(name);
    for (fields, beside, expected, warnings) in [
        ("", account("pipeline"), "pipeline", 0),
        ("", account("default"), "default", 0),
        ("", account("pipeline").within("elsewhere"), "default", 1),
        ("serviceAccount: own", account("pipeline"), "own", 0),
        ("serviceAccount: .generate", account("pipeline"), "web-1", 0),
    ] {
        let rules =
            format!("[{{name: a, match: {{serviceAccount: {expected}}}, schedulerName: s}}]");
        let report = report(&rules, &[run_of_web(fields), object("Build", "web", "{}"), beside]);
        assert_eq!(
            (report.text("/outcome"), report.items("/warnings").len()),
            ("patched", warnings)
        );
    }
}

#[test]
fn an_inline_spec_is_checked_but_for_its_runtime_class() {
    let inline = |field| [object("BuildRun", "once", &format!("build: {{spec: {{{field}}}}}"))];
    assert_eq!(report("[]", &inline("runtimeClassName: Kata"))["outcome"], "unchanged");
    assert_invalid(&inline("schedulerName: a b"), "SchedulerNameNotValid");
}
