//! Which of the `HelmRelease`s in the files are imported.

use serde_json::{Value, json};

use super::{each, rules_of, run};
use crate::support::{Object, Ran, yaml};

fn release(spec: &str) -> Value {
    json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": yaml(spec)})
}

fn release_of(chart: &str, values: &str) -> Value {
    release(&format!("{{chart: {{spec: {{chart: {chart}}}}}, values: {values}}}"))
}

#[test]
fn a_helm_release_gives_the_policy_that_its_values_do() {
    let values = "{helmController: {nodeSelector: {pool: a}}}";
    let expected = run("flux", values).exits(0).stdout;
    let ours = release_of("flux2", values);
    let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository"});
    let other = release_of("podinfo", "{nodeSelector: {pool: b}}");
    let patch = release(&format!("values: {values}"));
    for file in [
        ours.to_string(),
        format!("{source}\n---\n{other}\n---\n{ours}"),
        json!({"apiVersion": "v1", "kind": "List", "items": [ours, other]}).to_string(),
        release_of("./charts/flux2/", values).to_string(),
        release(&format!("{{chartRef: {{name: my-source}}, values: {values}}}")).to_string(),
        format!("{}\n---\n{patch}", release_of("flux2", &values.replace(": a", ": old"))),
    ] {
        let run = run("flux", &file);
        assert_eq!((&run.stdout, &*run.stderr), (&expected, ""), "{file}");
    }
    let more = ours.with(yaml("spec: {valuesFrom: [{name: a}], postRenderers: [{kustomize: {}}]}"));
    assert_eq!(
        run("flux", more.to_string()).warnings(),
        ["`valuesFrom` is not read", "`postRenderers` is not read"]
    );
    run("flux", source.to_string()).fails_with(&["hold no HelmRelease"]);
}

#[test]
fn a_release_of_another_chart_is_named_and_gives_no_rule() {
    for (chart, whose) in [("flux", "flux-operator"), ("knative", "podinfo"), ("flux", "fleet")] {
        let run = run(chart, release_of(whose, "{nodeSelector: {pool: a}}").named("r").to_string());
        assert_eq!(rules_of(&run), json!([]), "{whose}");
        let nothing = "these values have nothing to carry over, so the policy has no rules";
        assert_eq!(run.warnings(), ["HelmRelease `r` is not carried over", nothing]);
        assert!(run.stderr.contains(&format!("another chart, `{whose}`")), "{run:?}");
    }
}

#[test]
fn bare_values_are_taken_for_the_chart_that_the_user_names() {
    for (chart, key) in [("flux", "reporting"), ("flux", "shards"), ("fleet", "registry")] {
        let run = run(chart, format!("{{nodeSelector: {{pool: a}}, {key}: x}}"));
        assert_eq!(each(&rules_of(&run), "/nodeSelector"), json!([{"pool": "a"}]), "{key}");
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn a_top_level_placement_is_left_out_of_a_release_of_flux_2() {
    let values = "{nodeSelector: {pool: a}, helmController: {priorityClassName: high}}";
    let flux_2 = run("flux", release_of("flux2", values).to_string());
    assert_eq!(each(&rules_of(&flux_2), "/name"), json!(["flux-helm-controller"]));
    assert_eq!(flux_2.warnings(), ["`nodeSelector` is not carried over"]);
}

#[test]
fn releases_are_told_apart_by_their_names_and_charts() {
    let pool = |name: &str| format!("{{nodeSelector: {{pool: {name}}}}}");
    let fleet = release_of("fleet", &pool("fleet")).named("fleet");
    let patch = |name| release(&format!("values: {}", pool("patch"))).named(name);
    let by_source = |name: &str, values: &str| {
        release(&format!("{{chartRef: {{name: {name}}}, values: {values}}}")).named(name)
    };
    let agent = format!("{{nodeSelector: {{pool: unused}}, fleetAgent: {}}}", pool("agent"));
    let flux_2 = format!("{{sourceController: {}}}", pool("source"));
    let left = "HelmRelease `web` is not carried over";
    for (chart, releases, pools, warnings) in [
        ("fleet", vec![fleet.clone(), patch("fleet")], &["patch"][..], &[][..]),
        ("fleet", vec![fleet.clone(), patch("web")], &["fleet"], &[left]),
        ("fleet", vec![fleet.clone(), patch("fleet").within("a")], &["patch"], &[]),
        ("fleet", vec![fleet.clone().within("a"), patch("fleet")], &["patch"], &[]),
        ("fleet", vec![fleet.clone().within("a"), patch("fleet").within("a")], &["patch"], &[]),
        (
            "fleet",
            vec![fleet.clone().within("a"), patch("fleet").within("b")],
            &["fleet"],
            &["HelmRelease `fleet` is not carried over"],
        ),
        ("fleet", vec![by_source("web", &pool("web")), fleet.clone()], &["fleet"], &[left]),
        (
            "fleet",
            vec![fleet.clone(), release_of("fleet", &pool("web")).named("web")],
            &["fleet"],
            &[left],
        ),
        (
            "fleet",
            vec![fleet.clone(), release_of("fleet-agent", &agent).named("agent")],
            &["fleet", "agent"],
            &["`nodeSelector` is not carried over"],
        ),
        ("fleet", vec![by_source("web", &pool("web"))], &["web"], &[]),
        (
            "fleet",
            vec![by_source("web", &pool("web")), by_source("db", &pool("db"))],
            &[],
            &[
                left,
                "HelmRelease `db` is not carried over",
                "these values have nothing to carry over, so the policy has no rules",
            ],
        ),
        ("flux", vec![by_source("mine", &flux_2), release_of("podinfo", "{}")], &["source"], &[]),
        ("flux", vec![by_source("flux", &flux_2)], &["source"], &[]),
    ] {
        let files: Vec<_> =
            ["a", "b"].into_iter().zip(releases.iter().map(Value::to_string)).collect();
        let (names, texts): (Vec<_>, Vec<_>) = files.iter().cloned().unzip();
        let apart = Ran::with_files(&format!("import {chart} {}", names.join(" ")), &files);
        for run in [apart, run(chart, texts.join("\n---\n"))] {
            assert_eq!(each(&rules_of(&run), "/nodeSelector/pool"), json!(pools), "{texts:?}");
            assert_eq!(run.warnings(), warnings, "{texts:?}");
        }
    }
}

#[test]
fn a_release_without_values_gives_a_policy_without_rules() {
    for printed in ["USER-SUPPLIED VALUES:\nnull\n", "USER-SUPPLIED VALUES:\r\nnull\r\n", "null\n"]
    {
        let expected = "these values have nothing to carry over, so the policy has no rules";
        assert_eq!(run("flux", printed).exits(0).warnings(), [expected]);
    }
}
