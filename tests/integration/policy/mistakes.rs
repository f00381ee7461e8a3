//! Nothing is accepted and then ignored, and each refusal says where, what and how to mend it.

use std::fmt::Write;

use crate::support::{Scratch, binary, policy};

/// The exit status of `check`, and its diagnostics.
fn check(policy: &str) -> (i32, String) {
    let files = Scratch::new();
    files.write("policy.yaml", policy);
    let output = binary().args(["check", "policy.yaml"]).current_dir(files.path()).output();
    let output = output.expect("it runs");
    (output.status.code().expect("it exits"), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[track_caller]
fn refuses(policy: &str, expected: &[&str]) {
    let (status, said) = check(policy);
    assert!(
        status == 1 && expected.iter().all(|text| said.contains(text)),
        "{policy:.400}\nexit {status}: {said}"
    );
}

#[test]
fn an_error_shows_the_file_the_line_the_text_and_a_fix() {
    let (_, said) =
        check("version: 1\nrules:\n- name: a\n  tolerations:\n  - {key: é, efect: NoSchedule}\n");
    let expected = "\
error: unknown field `efect`
 --> policy.yaml:5:14
  |
5 |   - {key: é, efect: NoSchedule}
  |              ^^^^^
  |
  = help: did you mean `effect`?
";
    assert_eq!(said, expected);
}

#[test]
fn each_mistake_in_a_rule_is_named() {
    for case in include_str!("../../fixtures/mistakes.txt").split("\n\n").skip(1) {
        let (text, expected) = case.split_once("\n=> ").unwrap();
        let mut expected: Vec<_> = expected.trim().split(" … ").collect();
        expected.push("policy.yaml:");
        match text.strip_prefix("controller: ") {
            Some(controller) => {
                refuses(&format!("version: 1\ncontrollers: [{controller}]"), &expected)
            }
            None if expected[0].starts_with("warning: ") => {
                let (status, said) = check(&policy(text));
                assert!(
                    status == 0 && expected.iter().all(|text| said.contains(text)),
                    "{text}\n{said}"
                );
            }
            None => refuses(&policy(text), &expected),
        }
    }
}

#[test]
fn all_mistakes_are_reported_at_once() {
    let rules = "- {name: A, nodeSelector: {a: b}}\n- {name: b, mode: dry, nodeSelector: {a: b}}";
    refuses(&policy(rules), &["policy.yaml:3:", "policy.yaml:4:"]);
}

#[test]
fn a_mistake_inside_a_config_map_has_the_line_of_the_file() {
    let wrapped = |policy| format!("kind: ConfigMap\ndata:\n  policy.yaml: {policy}\n");
    for (start, line) in [("|\n", 5), ("|\n\n\n", 7), ("|- # note\n    # note\n", 6)] {
        let policy = format!("{start}    version: 1\n    rulez: []");
        refuses(&wrapped(policy), &[&format!("policy.yaml:{line}:5"), "did you mean `rules`"]);
    }
    refuses(&wrapped(r#""version: 1\nrulez: []""#.into()), &["policy.yaml (policy.yaml):2:1"]);
    refuses(
        "kind: ConfigMap\ndata: {policy.yml: x}",
        &["no ConfigMap here has a `policy.yaml` key"],
    );
    refuses(
        "kind: ConfigMap\ndata:\n  policy.yaml:\n    version: 1\n",
        &["policy.yaml:4", "expected a single value"],
    );
}

#[test]
fn a_valid_config_map_does_not_hide_a_mistake_beside_it() {
    let valid = "---\nkind: ConfigMap\ndata: {policy.yaml: 'version: 1'}";
    refuses(&format!("version: 1\nrulez: []\n{valid}"), &["unknown field `rulez`"]);
    let misnamed =
        "kind: ConfigMap\nmetadata: {labels: {podplacer.io/policy: 'true'}}\ndata: {policy.yml: x}";
    refuses(&format!("{misnamed}\n{valid}"), &["policy.yaml:2", "has no `policy.yaml` key"]);
}

#[test]
fn a_file_that_is_no_policy_says_why() {
    refuses("", &["the policy is empty", "`version: 1`"]);
    refuses("rules: []", &["`version` is missing", "add `version: 1`"]);
    refuses("version: 2", &["unknown version `2`"]);
    refuses("version: 1\nrules:\n\t- name: a\n", &["policy.yaml:3", "tab"]);
    refuses(
        "version: 1\nrules:\n- name: a\n  nodeSelector: {{ .Values.pool }}\n",
        &["Helm template"],
    );
    refuses(
        "version: 1\nrules:\n- name: a\n  nodeSelector:\u{a0}{a: b}\n",
        &["non-breaking space"],
    );
}

#[test]
fn limits_are_named() {
    let rules = |count| {
        let first = "version: 1\nrules:\n- {name: r, nodeSelector: &shared {a: b}}\n".to_owned();
        (1..count).fold(first, |mut text, n| {
            writeln!(text, "- {{name: r{n}, match: {{namespace: n{n}}}, nodeSelector: *shared}}")
                .unwrap();
            text
        })
    };
    assert_eq!(check(&rules(20_000)).0, 0);
    refuses(&rules(20_001), &["limit of 20000 rules"]);
    refuses(&format!("version: 1\n#{}", "x".repeat(4 << 20)), &["limit of 4 MiB"]);
    refuses(
        &format!("kind: ConfigMap\nx: {}{}", "[".repeat(99), "]".repeat(99)),
        &["limit of 64 levels"],
    );

    let mut bomb = "kind: ConfigMap\na0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for n in 1..12 {
        writeln!(bomb, "a{n}: &a{n} [{}]", format!("*a{}, ", n - 1).repeat(8)).unwrap();
    }
    refuses(&bomb, &["aliases expand past the limit"]);
}

#[test]
fn a_field_that_cannot_take_effect_is_warned_of() {
    for (rule, warning) in [
        ("{name: a, skip: true, match: {os: windwos}}", "did you mean `windows`"),
        ("{name: a, nodeSelector: {kubernetes.io/os: Linux}}", "no node has the OS `Linux`"),
        ("{name: a, patchJobs: false, onConflict: deny}", "`onConflict` has no effect"),
        (
            "{name: a, patchJobs: false, strictTolerations: true}",
            "`strictTolerations` has no effect",
        ),
        (
            "{name: a, skip: true, match: {controller: shipwright, shard: a}}",
            "the controller has no shard",
        ),
    ] {
        let (status, said) = check(&policy(&format!("- {rule}")));
        assert!(status == 0 && said.contains(warning), "{rule}: {said}");
    }
}

#[test]
fn a_variable_in_a_reservations_namespace_is_warned_of() {
    let reservation = "{name: a, taint: k, allow: [{value: v, namespace: $(namespace)}]}";
    let (status, said) = check(&format!("version: 1\nreservations: [{reservation}]"));
    assert!(status == 0 && said.contains("`$(namespace)` can match no name"), "{said}");
}

#[test]
fn only_naming_a_strict_controller_makes_a_rule_strict() {
    let loose = "tolerations: [{operator: Exists}]";
    for scope in
        ["match: {controller: '*'}", "match: {controller: shipwright}, strictTolerations: false"]
    {
        assert_eq!(check(&policy(&format!("- {{name: a, {scope}, {loose}}}"))).0, 0, "{scope}");
    }
    for scope in ["match: {controller: [tekton, ship*]}", "strictTolerations: true"] {
        refuses(
            &policy(&format!("- {{name: a, {scope}, {loose}}}")),
            &["TolerationNotValid", "needs a key"],
        );
    }
}
