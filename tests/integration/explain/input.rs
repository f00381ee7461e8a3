//! Manifests as people have them, and input that cannot be used.

use serde_json::json;

use super::{explain, stream};
use crate::support::{Object, Ran, Scratch, binary, labels, pod, read, repo, yaml};

const RULES: &str = "[{name: a, match: {podSelector: app=web}, nodeSelector: {pool: a}}]";
const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    app: web
spec:
  containers:
    - name: main
";

#[test]
fn every_ordinary_spelling_gives_the_same_explanation() {
    let clean = explain(RULES, POD, &[]).exits(0).stdout;
    assert!(clean.contains("+ nodeSelector pool=a"), "{clean}");
    let bare = yaml(POD).with(json!({"apiVersion": null, "kind": null}));
    let utf_16 = format!("\u{feff}{POD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        POD.replace('\n', "\r\n"),
        format!("\u{feff}# Équipe données\n{POD}"),
        format!("---\n# Source: chart/templates/empty.yaml\n---\n{POD}---\n"),
        POD.replace("app: web", "'app': \"web\""),
        POD.replace("app: web", "app: old\n    app: web\n    version:"),
        format!("{POD}  nodeSelector:\n  tolerations:\n  affinity: {{}}\n"),
        format!("{:#}", yaml(POD)).replace("  ", "\t"),
        json!({"apiVersion": "v1", "kind": "List", "items": [yaml(POD)]}).to_string(),
        json!({"apiVersion": "v1", "kind": "PodList", "items": [bare]}).to_string(),
    ];
    let latin_1 = [b"# caf\xe9\n", POD.as_bytes()].concat();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf_16, latin_1]) {
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        assert_eq!(explain(RULES, bytes, &[]).exits(0).stdout, clean, "{shown}");
    }
}

#[test]
fn json_objects_in_a_row_are_so_many_documents() {
    let pods = [pod("apps", "a"), pod("apps", "b")];
    let clean = explain(RULES, stream(&pods), &[]).exits(0).stdout;
    let [a, b] = &pods;
    for text in [format!("{a}\n{b}\n"), format!("{a:#}\n{b:#}\n"), format!("{a}{b}")] {
        assert_eq!(explain(RULES, &text, &[]).exits(0).stdout, clean, "{text}");
    }
}

#[test]
fn yaml_output_keeps_the_meaning_of_every_scalar() {
    let output =
        explain(RULES, read("tests/fixtures/explain/scalars.yaml"), &["-oyaml"]).exits(0).stdout;
    for line in [r#"version: "1.10""#, r#"switch: "on""#, r#"equals: "=""#, "defaultMode: 420"] {
        assert!(output.contains(line), "{line} in\n{output}");
    }
    assert_eq!(explain(RULES, &output, &["-oyaml"]).exits(0).stdout, output);
}

#[test]
fn a_bad_manifest_gets_one_message_that_names_the_cause() {
    for (manifest, cause) in [
        (POD.replace("  name: web", "\tname: web"), "indented with a tab"),
        (POD.replace("name: web", "name: {{ .Release.Name }}"), "render it first"),
        (format!("{{{{- if .Values.enabled }}}}\n{POD}"), "render it first"),
        (POD.replace("app: web", "app: 1.5"), "`\"app\": 1.5` must be a string"),
        (format!("{POD}  tolerations: {{key: a}}"), "`\"tolerations\": {` has the wrong type"),
        (POD.replace("kind: Pod\n", ""), "it has no `kind`"),
        (POD.replace("kind: Pod", "kind: pod"), "did you mean `Pod`?"),
        (POD.replace("apiVersion: ", "apiVersion:\u{a0}"), "non-breaking space"),
        (format!("```yaml\n{POD}```\n"), "Markdown fence"),
        (POD.replace("spec:", "spek:"), "Pod/web cannot be read: it has no `spec`"),
        (POD.replace("v1\nkind: Pod", "batch/v1\nkind: Job"), "it has no pod template"),
        ("Error: chart not found".to_owned(), "not a Kubernetes object"),
        ("# nothing\n".to_owned(), "the manifests are empty"),
    ] {
        explain(RULES, manifest, &[]).fails_with(&[cause]);
    }
}

#[test]
fn a_bad_command_line_gets_one_message_that_names_the_cause() {
    let home = Scratch::new();
    let policy = "--policy=deploy/policies/flux.yaml";
    for (arguments, cause) in [
        (&[policy, "-f", "absent.yaml"][..], "cannot read absent.yaml"),
        (&["-f", "pod.yaml"], "--policy"),
        (&[policy, "-f", "pod.yaml", "--context=prod"], "cannot be used with"),
        (&["-f", "pod.yaml", "--policy-namespace=ops"], "cannot be used with"),
        (&["service/web"], "write pod/NAME, or job"),
        (&["deploy/web", "--cluster"], "cannot be used with"),
        (&["-f", "deploy/policies/flux.yaml", "--cluster"], "cannot connect to a cluster"),
        (&["pod/web"], "cannot connect to a cluster"),
    ] {
        let mut command = binary();
        command.current_dir(repo("")).env("KUBECONFIG", home.path().join("absent"));
        Ran::from(command.arg("explain").args(arguments)).fails_with(&[cause]);
    }
}

#[test]
fn an_invalid_policy_is_a_finding() {
    let ran = explain("[{name: a, nodeSelectr: {a: b}}]", POD, &[]);
    assert!(ran.status == 1 && ran.stderr.contains("did you mean `nodeSelector`?"), "{ran:?}");
}

#[test]
fn several_policies_layer_in_the_order_given() {
    let files = Scratch::new();
    let later =
        files.write("later.yaml", "{version: 1, rules: [{name: a, nodeSelector: {pool: b}}]}");
    let ran = explain(RULES, POD, &["-oyaml", "--policy", later.to_str().unwrap()]);
    assert_eq!(yaml(&ran.exits(0).stdout).node_selector(), &labels("pool=b"));
}

#[test]
fn a_scalar_has_the_type_that_kubectl_gives_it() {
    let values =
        "[9e999, On, 0644, 089, 1_000, 1e3, 1e+06, 0.5, 2026-01-02, {8080: 1, a: 2, a: 3}]";
    let manifest = format!("{POD}extra: {values}\nmerged: {{<<: {{a: shared}}, a: own}}");
    let printed = explain("[]", manifest, &["-oyaml"]).exits(0).stdout;
    let expected = json!(["9e999", true, 420, 89, 1000, 1000, 1_000_000, 0.5, "2026-01-02", {"8080": 1, "a": 3}]);
    assert_eq!((&yaml(&printed)["extra"], yaml(&printed).text("/merged/a")), (&expected, "own"));
}

#[test]
fn bytes_that_are_not_utf_8_get_one_warning_a_file() {
    let latin_1 = |text: &str| {
        text.chars().map(|character| u8::try_from(character).unwrap()).collect::<Vec<_>>()
    };
    let texts = [
        ("pod", format!("# café\n{POD}note: café\n")),
        ("json", format!("{0}\n{0}", yaml(&format!("{POD}note: café")))),
        ("policy", "version: 1 # café\nrules: [{name: a, annotations: {a: café}}]".into()),
        ("values", "annotations: {a: café}".into()),
        ("clean", "version: 1".into()),
        ("test", "version: 1\npolicy: policy\nmanifests: [pod]\ntests: [{name: café, workload: Pod/web, expect: {rules: [a]}}]".into()),
    ];
    let files = texts.map(|(name, text)| (name, latin_1(&text)));
    for (line, places) in [
        ("explain --policy clean -f pod -o yaml", &["pod:1:6"][..]),
        ("explain --policy policy -f json", &["json:1:", "policy:1:"]),
        ("check policy", &["policy:1:"]),
        ("check --strict clean", &[]),
        ("export policy", &["policy:1:"]),
        ("import flux values", &["values:1:"]),
        ("test test", &["test:4:", "pod:1:", "policy:1:"]),
    ] {
        let said = Ran::with_files(line, &files).exits(0).stderr;
        assert_eq!(
            said.matches("warning: bytes that are not UTF-8").count(),
            places.len(),
            "{line}"
        );
        assert!(places.iter().all(|place| said.contains(place)), "{line}: {said}");
    }
    explain("[]", format!("{POD}note: !!binary 6Q=="), &[]).fails_with(&["!!binary"]);
}
