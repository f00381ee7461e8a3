//! `check` and `test` in CI: directories, `-o json` and `-o github`.

use serde_json::json;

use crate::support::{Object, Ran, Scratch, binary, policy, yaml};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {}}";

fn tests_of(policy: &str, pool: &str) -> String {
    format!(
        "version: 1\npolicy: {policy}\ntests:\n  - name: it lands\n    workload: {POD}\n    \
         expect: {{nodeSelector: {{pool: {pool}}}}}\n"
    )
}

/// Runs `line` in a repository with two policies, their tests, other files and then `more`.
fn run(line: &str, more: &[(&str, &str)]) -> Ran {
    let pool = |name| {
        policy(&format!(
            "- {{name: r, match: {{namespace: '*{name}*'}}, nodeSelector: {{pool: {name}}}}}"
        ))
    };
    let config_map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": pool("u")}});
    let files = [
        ("p/a.yaml", pool("a")),
        ("p/a.test.yaml", tests_of("a.yaml", "a")),
        ("p/team/u.json", config_map.to_string()),
        ("p/team/expected.yml", tests_of("u.json", "u")),
        ("p/kustomization.yaml", "resources: [team/u.json]".into()),
        ("p/pods.yaml", POD.into()),
        ("p/README.md", "version: 2".into()),
        ("p/.hidden/a.yaml", "version: 2".into()),
    ];
    let files = files.iter().map(|(name, text)| (*name, text.as_str()));
    Ran::with_files(line, &files.chain(more.iter().copied()).collect::<Vec<_>>())
}

#[test]
fn a_directory_gives_each_command_its_own_files() {
    let checked = "p/a.yaml: valid, 1 rule\np/team/u.json: valid, 1 rule\n\
                   p/kustomization.yaml: skipped, no policy\np/pods.yaml: skipped, no policy\n";
    assert_eq!(run("check --strict p", &[]).exits(0).stdout, checked);
    let tested =
        "p/a.test.yaml\n  ✓ it lands\np/team/expected.yml\n  ✓ it lands\n\n2 passed, 0 failed\n";
    assert_eq!(run("test p", &[]).exits(0).stdout, tested);
    assert!(run("check .", &[]).exits(0).stdout.starts_with("./p/a.yaml: valid"));
}

#[test]
fn a_damaged_file_in_a_directory_is_never_passed_over() {
    let misnamed = "{kind: ConfigMap, metadata: {labels: {podplacer.io/policy: 'true'}}, data: {}}";
    for text in [
        "version: 1\n\trules: []",
        "version: '1' # note\r\nrules: [\r\n",
        r#"{"version": 1, "rules": [{"name""#,
        "kind: ConfigMap\ndata:\n  policy.yaml: |\n    version: 1\n    rules: []\n\tkey: a",
        misnamed,
        "apiVersion: podplacer.io/v1\nversion: 1\nrules: []",
        "{apiVersion: v1, kind: Policy, version: 1, rules: []}",
        "version: 1\nrules:\n{{ rules }}\n- a",
    ] {
        assert!(
            run("check p", &[("p/b.yaml", text)]).exits(1).stderr.contains("p/b.yaml"),
            "{text}"
        );
    }
    for file in [
        ("p/0.test.yaml", "\tversion"),
        ("p/b.yaml", "version: 1\npolicy: a.yaml\ntests:\n - name: [a"),
        ("p/b.json", r#"{"version": 1, "policy": "a.yaml", "tests": ["#),
        ("p/b.yaml", "kind: Tests\nversion: 1\npolicy: a.yaml\ntests: []"),
    ] {
        let ran = run("test p", &[file]).exits(2);
        assert!(ran.stdout.ends_with("2 passed, 0 failed, 1 file not run\n"), "{file:?} {ran:?}");
    }
}

#[test]
fn other_tools_files_are_skipped_and_counted() {
    let files = [
        ("package.json", r#"{"name": "a", "version": "1.0.0", "files": []}"#),
        ("tsconfig.json", "{\n// Comments: they are no YAML.\n\"strict\": true\n}"),
        ("docker-compose.yml", "version: '3'\nservices: {}"),
        ("logging.yaml", "version: 1\nhandlers: {}"),
        ("amplify.yml", "version: 1\ntest: {phases: {}}"),
        ("role.yaml", "{apiVersion: v1, kind: Role, rules: [{verbs: [get]}]}"),
        ("semgrep.yaml", "rules: [{id: a}]"),
        ("alerts.yaml", "rules: [{name: a, severity: high}]"),
        ("linter.yaml", "version: 2\nrules: []"),
        ("empty.yaml", ""),
        ("broken.yaml", "kind: Pod\n\tspec: {}"),
        ("unused.yaml", "# kind: Pod\n"),
        ("chart/values.yaml", "# nothing\n"),
        ("chart/values-prod.yaml", ""),
        ("chart/templates/a.yaml", "kind: ConfigMap\n{{- if .Values.a }}\ndata: {}\n{{- end }}"),
        ("chart/templates/b.yaml", "kind: ConfigMap\ndata:\n  policy.yaml: |\n    {{ .Values.a }}"),
    ];
    let said = |command| run(&format!("{command} -o github ."), &files).exits(0).stdout;
    assert_eq!(said("check"), "2 of 2 files valid, 18 files skipped\n");
    assert_eq!(said("test"), "2 passed, 0 failed, 18 files skipped\n");
    assert_eq!(run("test -o json .", &files).json().items("/skipped").len(), 18);
}

#[test]
fn a_file_that_is_named_as_a_policy_is_checked_whatever_its_keys() {
    for name in ["p/policy.yaml", "p/team.policy.yml"] {
        for text in
            ["verison: 1\nrules: []", "version: 1\nrule: []", "version: 2", "rules: [{tests: a"]
        {
            run("check p", &[(name, text)]).exits(1);
        }
        run("check p", &[(name, "{apiVersion: kyverno.io/v1, kind: ClusterPolicy}")]).exits(0);
    }
    run("check p", &[("p/b.yaml", "{kind: ConfigMap, data: {policy.yaml: 'rules: []'")]).exits(1);
}

#[test]
fn a_directory_with_nothing_to_do_is_an_error() {
    run("check q", &[("q/pods.yaml", POD)]).fails_with(&["q holds no policy"]);
    run("test p q", &[("q/a.yaml", "version: 1")]).fails_with(&["q holds no test file"]);
}

const INVALID: (&str, &str) =
    ("p/b,c.yaml", "version: 1\nrules:\n- {name: é, nodeSelector: {a: 5%}}\n");
const DOUBTFUL: (&str, &str) =
    ("p/d.yaml", "version: 1\nrules:\n- {name: a, skip: true, match: {os: windwos}}");

#[test]
fn check_reports_as_json() {
    let ran = run("check -o json p", &[INVALID, DOUBTFUL]).exits(1);
    let report = ran.json();
    assert_eq!((&*ran.stderr, report.items("/skipped").len()), ("", 2));
    let first = yaml("{file: p/a.yaml, valid: true, rules: 1, reservations: 0, diagnostics: []}");
    assert_eq!((&report["files"][0], &report["files"][1]["valid"]), (&first, &json!(false)));
    let error = json!({
        "severity": "error",
        "file": "p/b,c.yaml",
        "line": 3,
        "column": 31,
        "code": "NodeSelectorNotValid",
        "message": "`5%` is not a valid label value",
        "help": "use at most 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end",
    });
    assert_eq!(report["files"][1]["diagnostics"][1], error);
    assert_eq!(report["files"][2]["diagnostics"][0]["severity"], "warning");
}

#[test]
fn reservations_that_fit_only_apart_make_the_last_of_their_files_invalid() {
    let [b, c] = ["b", "c"].map(|file| {
        let all = (0..120).map(|n| json!({"name": format!("r{n}"), "taint": format!("{file}{n}")}));
        json!({"version": 1, "reservations": all.collect::<Vec<_>>()}).to_string()
    });
    let report = run("check -o json p", &[("p/b.json", &b), ("p/c.json", &c)]).exits(1).json();
    let valid: Vec<_> = report.items("/files").iter().map(|file| file["valid"] == true).collect();
    assert_eq!(valid, [true, true, false, true]);
    assert!(report.text("/files/2/diagnostics/0/message").contains("200 reservations"));
}

#[test]
fn check_annotates_for_github() {
    let ran = run("check -o github .", &[INVALID, DOUBTFUL]).exits(1);
    let [_, error, warning, summary] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{ran:?}")
    };
    let start = "::error file=p/b%2Cc.yaml,line=3,col=31,title=NodeSelectorNotValid::\
                 `5%25` is not a valid label value%0Ause at most";
    assert!(error.starts_with(start), "{error}");
    assert!(warning.starts_with("::warning file=p/d.yaml,line=3,col=37::"), "{warning}");
    assert_eq!((summary, &*ran.stderr), ("3 of 4 files valid, 2 files skipped", ""));
    run("check -o github p", &[DOUBTFUL]).exits(0);
    run("check -o github --strict p", &[DOUBTFUL]).exits(1);

    let quoted = "kind: ConfigMap\ndata:\n  policy.yaml: \"version: 2\"";
    let said = run("check -o github c.yaml", &[("c.yaml", quoted)]).stdout;
    assert!(said.starts_with("::error file=c.yaml,line=3,col=16::unknown version"), "{said}");
}

#[test]
fn test_reports_as_json_and_annotates_for_github() {
    let (failing, unrun) = (tests_of("a.yaml", "b"), tests_of("../bad.yaml", "b"));
    let files =
        [("p/b.test.yaml", &*failing), ("p/c.test.yaml", &unrun), ("bad.yaml", "version: 2")];
    let ran = run("test -o json p", &files).exits(1);
    let report = ran.json();
    assert_eq!((&report["passed"], &report["failed"], &*ran.stderr), (&json!(2), &json!(1), ""));
    let failed = "{file: p/b.test.yaml, line: 4, passed: false, name: it lands, notes: [], warnings: [], \
                  expected: [nodeSelector pool=b], actual: [nodeSelector pool=a]}";
    assert_eq!(report["tests"][1], yaml(failed));
    assert_eq!(report["diagnostics"][0]["message"], "unknown version `2`");

    let expected = "\
::error file=p/../bad.yaml,line=1,col=10::unknown version `2`%0Athis podplacer reads `version: 1`
::error file=p/b.test.yaml,line=4,col=11::`it lands` failed: - expected, + actual%0A- nodeSelector pool=b%0A+ nodeSelector pool=a
2 passed, 1 failed, 1 file not run, 2 files skipped
";
    assert_eq!(run("test -o github p", &files).exits(1).stdout, expected);
}

#[test]
fn nothing_from_a_test_file_reaches_the_terminal_as_a_control_character() {
    let (name, written) = ("x\u{1b}]0;\u{9b}\n::y", r#""x\e]0;\x9b\n::y""#);
    let good = tests_of("p/a.yaml", "a");
    let pod = POD.replace("web", written);
    for (test, named) in [
        (tests_of(written, "a"), "version: 2"),
        (tests_of(&written.replace('y', "absent"), "a"), ""),
        (format!("{good}manifests: [{written}]"), "kind: Pod # \u{9b}"),
        (format!("{good}manifests: [{written}]"), &pod.replace("spec: {}", "a: .inf")),
        (format!("{}manifests: [{pod}]", good.replace(POD, "Job/none")), ""),
        (good.replace(POD, &pod.replace("Pod", "Service")), ""),
        (tests_of("p/a.yaml", "b").replace("it lands", written), ""),
    ] {
        for format in ["text", "json", "github"] {
            let files = [("t.yaml", &*test), (name, named)];
            let mut command = binary();
            let directory = Scratch::new();
            for (name, text) in files.into_iter().chain([("p/a.yaml", "version: 1")]) {
                directory.write(name, text);
            }
            command.args(["test", "-o", format, "t.yaml"]).current_dir(directory.path());
            let ran = Ran::from(command.env("CLICOLOR_FORCE", "1"));
            let said = ran.stderr + &ran.stdout;
            let is_raw = ["\u{1b}]", "\n::y"].iter().any(|raw| said.contains(raw))
                || (format != "json" && said.contains('\u{9b}'));
            assert!(ran.status != 0 && !is_raw, "{test}\n{said:?}");
        }
    }
}
