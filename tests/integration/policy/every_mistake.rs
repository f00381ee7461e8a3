//! One run reports every mistake, and none that is only the echo of another.

use serde_json::Value;

use crate::support::{Object, Ran, policy};

/// The line and the message of each error.
fn mistakes(text: &str) -> Vec<(u64, String)> {
    let report = Ran::with_files("check -o json -", &[("-", text)]).exits(1).json();
    let shown =
        |error: &Value| (error["line"].as_u64().unwrap_or(0), error.text("/message").to_owned());
    report.items("/files/0/diagnostics").iter().map(shown).collect()
}

#[track_caller]
fn assert_finds(text: &str, expected: &[(u64, &str)]) {
    let found = mistakes(text);
    let agrees = |(found, expected): (&(u64, String), &(u64, &str))| {
        found.0 == expected.0 && found.1.contains(expected.1)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(agrees),
        "{text}\n{found:#?}"
    );
}

#[test]
fn mistakes_of_every_kind_stand_side_by_side() {
    let text = "\
verison: 1
colour: blue
rules:
  - {name: Bad_Name, mode: dry, nodeSelector: {zone: not valid}}
  - {name: a, colour: red}
  - {name: b, skip: maybe}
  - tolerations: [{key: a}]
    mode: audit
  - {name: e, tolerations: [{key: a, efect: NoSchedule}]}
  - just a name
  - {name: f, nodeSelector: {pool: a, pool: b}}
  - {name: c, match: {podSelector: !canary x}, schedulerName: s}
  - {name: d}
reservations: {name: r}
---
version: 2
controllers: [{name: a}, {name: b, components: []}]
reservations: [{name: a, taints: [k]}, {name: B, taint: k}]
";
    assert_finds(
        text,
        &[
            (1, "unknown field `verison`"),
            (2, "unknown field `colour`"),
            (4, "`Bad_Name` is not a valid name"),
            (4, "unknown value `dry`"),
            (4, "`not valid` is not a valid label value"),
            (5, "unknown field `colour`"),
            (6, "expected a boolean"),
            (7, "`name` is missing"),
            (9, "unknown field `efect`"),
            (10, "expected a map"),
            (11, "duplicate key `pool`"),
            (12, "unknown tag"),
            (13, "rule `d` does nothing"),
            (14, "expected a list"),
            (16, "unknown version"),
            (17, "`components` is missing"),
            (17, "`b` has no components"),
            (18, "unknown field `taints`"),
            (18, "`B` is not a valid name"),
        ],
    );
}

#[test]
fn a_rule_that_cannot_be_read_still_lends_its_anchors_to_the_others() {
    let rules = "\
- {name: a, nodeSelector: &pool {pool: a}, colour: red}
- {name: b, nodeSelector: {<<: *pool}, mode: dry}
- {name: c, nodeSelector: *pool, skip: maybe}
- {name: d, nodeSelector: *pool}";
    assert_finds(&policy(rules), &[(3, "`colour`"), (4, "`dry`"), (5, "expected a boolean")]);
}

#[test]
fn what_is_missing_only_because_it_was_written_wrongly_is_no_second_mistake() {
    let terms = |term| {
        format!(
            "name: a, affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
        )
    };
    for (rule, only) in [
        ("name: a, nodes: {pool: a}", "unknown field `nodes`"),
        ("name: a, nodeSelector: pool=a", "expected a map"),
        ("name: [a], skip: true", "expected a single value"),
        ("nmae: a, skip: true", "unknown field `nmae`"),
        ("name: a, skip: true, except: {colour: red}", "unknown field `colour`"),
        ("name: a, skip: true, match: {matchLabels: {app: a}}", "unknown field `matchLabels`"),
        ("name: a, tolerations: [{taint: k, value: v}]", "unknown field `taint`"),
        (&terms("zone"), "expected a map"),
        (&terms("{matchExpressions: [{key: k, operator: In, values: a}]}"), "expected a list"),
        (&terms("{matchExpressions: [{key: k, values: [a]}]}"), "`operator` is missing"),
    ] {
        assert_finds(&policy(&format!("- {{{rule}}}")), &[(3, only)]);
    }
}

#[test]
fn each_known_mistake_is_found_among_all_the_others() {
    let cases = include_str!("../../fixtures/mistakes.txt").split("\n\n").skip(1);
    let cases = cases.filter_map(|case| case.split_once("\n=> "));
    // After a mistake in the YAML itself, nothing can be read.
    let cases = cases.filter(|(text, said)| {
        text.starts_with('-')
            && !said.starts_with("warning")
            && !text.contains(": *")
            && !text.contains("[*")
    });
    let documents: Vec<_> = cases.map(|(text, _)| format!("{}\n---\n", policy(text))).collect();
    let messages =
        |text: &str| mistakes(text).into_iter().map(|(_, message)| message).collect::<Vec<_>>();
    let apart: Vec<_> = documents.iter().flat_map(|document| messages(document)).collect();
    assert!(documents.len() > 50);
    assert_eq!(messages(&documents.concat()), apart);
}

#[test]
fn every_config_map_is_looked_over_and_an_anchor_only_once() {
    let text = "\
kind: ConfigMap
metadata: {name: b}
data:
  policy.yaml: |
    version: 1
    rules:
      - {name: a, tolerations: &shared [{kye: k}]}
      - {name: b, tolerations: *shared}
      - {name: c, skip: true, mode: dry}
---
kind: ConfigMap
metadata: {name: a}
data:
  policy.yaml: |
    version: 1
    rules: [
---
kind: ConfigMap
data: {policy.yaml: ''}
---
kind: ConfigMap
metadata: {labels: {podplacer.io/policy: 'true'}}
";
    assert_finds(
        text,
        &[
            (7, "`kye`"),
            (9, "`dry`"),
            (16, "unclosed"),
            (19, "the policy is empty"),
            (22, "has no `policy.yaml` key"),
        ],
    );
}

#[test]
fn a_mistake_in_every_rule_is_shown_up_to_the_limit() {
    let rules = |count| {
        let rules = (0..count).map(|n| format!("- {{name: r{n}, nodeSelecter: {{pool: a}}}}"));
        policy(&rules.collect::<Vec<_>>().join("\n"))
    };
    let said = Ran::with_files("check -", &[("-", rules(300))]).exits(1).stderr;
    assert_eq!(said.matches("error: unknown field").count(), 300);
    assert!(!said.contains("there may be more"));
    assert_eq!(
        mistakes(&rules(1500))[1000..],
        [(0, "there may be more mistakes than these".into())]
    );
}

#[test]
fn leaving_out_what_cannot_be_read_invents_no_mistake() {
    let of_mine = "rules: [{name: a, match: {controller: mine, component: c}, skip: true}]";
    let long_key = format!("nodeSelector: {{? {} : a}}", "k".repeat(1100));
    for (text, expected) in [
        (format!("controllers: [{{name: mine, components: 3}}]\n{of_mine}"), &["expected a list"][..]),
        (format!("controllers: mine\n{of_mine}"), &["expected a list"]),
        (format!("controllers: [{{name: mine, components: [c]}}]\n{of_mine}"), &["expected a map"]),
        (format!("controllers: [{{components: [{{name: c, match: {{name: c}}}}]}}]\n{of_mine}"), &["`name` is missing"]),
        ("rules: [{name: a, match: {controller: mine}, skip: true}, {name: b, skip: maybe}]".into(), &["unknown controller", "a boolean"]),
        ("rules: [{skip: true}, {skip: true}, {name: '1', skip: true}]".into(), &["`name` is missing"; 2]),
        (r#"rules: [{name: a, nodeSelector: {a: "b\x7f"}}]"#.into(), &["not a valid label value"]),
        (r#"rules: [{name: A, annotations: {a: "\x7f\N\L\uffff\"\\\n"}}]"#.into(), &["not a valid name"]),
        (format!("rules: [{{name: a, {long_key}}}]"), &["not a valid label key"]),
        (
            "rules: [{name: a, match: {controller: shipwright}, strictTolerations: nope, tolerations: [{operator: Exists, effect: NoExecute}]}]".into(),
            &["a boolean"],
        ),
    ] {
        let expected: Vec<_> = expected.iter().map(|message| (2, *message)).collect();
        assert_finds(&format!("version: 1\n{text}"), &expected);
    }
}

#[test]
fn each_mistake_of_a_toleration_is_reported() {
    for (more, toleration, expected) in [
        ("", "key: a b, value: c d, effect: Bar", &["label key", "label value", "effect"][..]),
        ("", "operator: Exist, effect: NoExecut, tolerationSeconds: 1", &["operator", "effect"]),
        ("", "key: k, operator: Exists, value: v, tolerationSeconds: 1", &["no value", "needs"]),
        ("strictTolerations: true,", "key: a b, effect: NoExecute", &["label key", "must be"]),
    ] {
        let expected: Vec<_> = expected.iter().map(|message| (3, *message)).collect();
        assert_finds(
            &policy(&format!("- {{name: a, {more} tolerations: [{{{toleration}}}]}}")),
            &expected,
        );
    }
}

#[test]
fn a_stray_kind_does_not_make_a_policy_a_manifest() {
    let text = "version: 1\nkind: Policy\nrules: [{name: A, skip: true}]";
    assert_finds(text, &[(2, "unknown field `kind`"), (3, "not a valid name")]);
}
