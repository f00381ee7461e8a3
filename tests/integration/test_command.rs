//! `podplacer test`, and the tests that ship beside the example policies.

use std::fs;

use serde_json::json;

use crate::support::{
    Object, Ran, Scratch, binary, pod, policy, repo, required_affinity, run_console_examples, yaml,
};

const RULES: &str = "
- name: all
  nodeSelector: {version: '1.10', ssd: 'true'}
  tolerations: [{key: a, operator: Exists}, {key: b, value: '1', effect: NoSchedule}]
  schedulerName: batch
  runtimeClassName: kata
  priorityClassName: high
  annotations: {keep: 'true', home: $(namespace)}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {}}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
  onConflict: deny";

/// A test file with one test, of a Pod in `pods.yaml`.
fn expecting(expect: &str) -> String {
    format!(
        "version: 1\npolicy: policy.yaml\nmanifests: [pods.yaml]\ntests:\n  \
         - name: it\n    workload: Pod/web\n    expect: {{{expect}}}\n"
    )
}

/// From another directory than the file's, which its paths are relative to.
fn test(file: &str) -> Ran {
    let files = Scratch::new();
    files.write("policy.yaml", policy(RULES));
    files.write("later.yaml", policy("[{name: later, schedulerName: later}]"));
    let pod = |metadata, spec| {
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
    };
    let pods = [
        pod("name: web, labels: {app: web}", ""),
        pod("name: twin, namespace: a", ""),
        pod("name: twin, namespace: b", "schedulerName: own"),
    ];
    files.write("pods.yaml", pods.concat());
    Ran::from(binary().arg("test").arg(files.write("policy.test.yaml", file)))
}

#[test]
fn each_example_policy_has_tests_that_pass() {
    let files = fs::read_dir(repo("deploy/policies")).unwrap().map(|entry| entry.unwrap().path());
    let policies = files.filter(|path| !path.to_string_lossy().ends_with(".test.yaml"));
    let ran =
        Ran::from(binary().arg("test").args(policies.map(|path| path.with_extension("test.yaml"))));
    assert_eq!(ran.stderr, "");
    assert!(ran.exits(0).stdout.ends_with(" passed, 0 failed\n"));
}

#[test]
fn the_manual_shows_real_output() {
    run_console_examples("docs/commands/test.md");
}

#[test]
fn each_expectation_can_pass_and_can_fail() {
    let affinity = format!("affinity: {}", required_affinity(&["{key: zone, operator: exists}"]));
    let tolerations = "tolerations: [{key: b, operator: Equal, value: 1, effect: noschedule}, {key: a, operator: exists}]";
    let with_pod_terms = |kind: &str, terms| {
        let node = required_affinity(&["{key: zone, operator: Exists}"]);
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": yaml(terms)});
        format!("affinity: {}", node.with(json!({kind: required})))
    };
    let spread = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]";
    for (right, wrong, diff) in [
        ("outcome: Patched", "outcome: skipped", "- outcome skipped\n      + outcome patched"),
        ("rules: [all]", "rules: []", "- rules []\n      + rules [all]"),
        (
            "nodeSelector: {version: 1.10, ssd: true}",
            "nodeSelector: {ssd: true}",
            "  nodeSelector ssd=true\n      + nodeSelector version=1.10",
        ),
        (tolerations, "tolerations: null", "+ toleration a=*\n      + toleration b=1"),
        (&affinity, "affinity: {}", "+ required affinity zone"),
        ("schedulerName: batch", "schedulerName: other", "- schedulerName other"),
        ("runtimeClassName: kata", "runtimeClassName: ''", "+ runtimeClassName kata"),
        ("priorityClassName: high", "priorityClassName: low", "- priorityClassName low"),
        (
            "annotations: {keep: true, home: default}",
            "annotations: {keep: true}",
            "+ annotation home=default",
        ),
        (spread, "topologySpreadConstraints: []", "+ spread by zone of Pods {app=web}"),
        (
            &spread.replace("}]", ", labelSelector: {matchLabels: {app: web}}}]"),
            &spread.replace("}]", ", labelSelector: {}}]"),
            "- spread by zone of Pods {} ",
        ),
        (
            &with_pod_terms("podAffinity", "[{topologyKey: rack, labelSelector: {}}]"),
            &with_pod_terms("podAffinity", "[]"),
            "+ required podAffinity by rack",
        ),
        (
            &with_pod_terms("podAntiAffinity", "[{topologyKey: host}]"),
            &with_pod_terms("podAntiAffinity", "[{topologyKey: zone}]"),
            "- required podAntiAffinity by zone of Pods {app=web}",
        ),
    ] {
        assert!(test(&expecting(right)).exits(0).stdout.ends_with("1 passed, 0 failed\n"));
        let failed = test(&expecting(wrong));
        assert!(failed.status == 1 && failed.stdout.contains(diff), "{failed:?}");
    }
}

#[test]
fn affinity_says_nothing_of_the_pod_affinity_that_it_does_not_name() {
    let term = json!({"topologyKey": "own", "labelSelector": {}});
    let terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let own = json!({"affinity": {"podAffinity": terms, "podAntiAffinity": terms}});
    let file = expecting("affinity: {}").replace("policy.yaml", "later.yaml");
    test(&file.replace("Pod/web", &pod("apps", "own").with_pod_spec(own).to_string())).exits(0);
}

#[test]
fn a_denied_workload_fails_unless_that_is_expected() {
    let of_twin = |expect| test(&expecting(expect).replace("Pod/web", "pod/b/twin"));
    let failed = of_twin("schedulerName: own");
    assert_eq!(failed.status, 1);
    assert!(failed.stdout.contains("note: rule all insists on schedulerName batch"), "{failed:?}");
    assert_eq!(of_twin("outcome: denied").status, 0);
}

#[test]
fn a_build_written_in_place_brings_its_own_fields() {
    let build = "{apiVersion: shipwright.io/v1beta1, kind: Build, metadata: {name: web}, \
                 spec: {nodeSelector: {own: a}}}";
    let file = expecting("nodeSelector: {version: 1.10, ssd: true, own: a}");
    let ran = test(&file.replace("Pod/web", build));
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
}

#[test]
fn a_workload_in_kube_system_gets_a_warning() {
    let pod = pod("kube-system", "dns").to_string();
    let ran = test(&expecting("rules: [all]").replace("Pod/web", &pod));
    assert_eq!(ran.warnings(), ["it: nothing in kube-system is ever placed"]);
}

#[test]
fn several_policies_layer_in_order() {
    let file = expecting("rules: [all, later], schedulerName: later");
    assert_eq!(test(&file.replace("policy.yaml", "[policy.yaml, later.yaml]")).status, 0);
}

#[test]
fn a_file_saved_on_windows_is_the_same_file() {
    let file = format!("\u{feff}# Déploiement\n---\n{}", expecting("rules: [all]"));
    assert_eq!(test(&file.replace('\n', "\r\n")).status, 0);
}

#[test]
fn a_test_that_cannot_mean_what_it_says_is_an_error() {
    let good = expecting("rules: [all]");
    let affinity = format!("affinity: {}", required_affinity(&["{key: zone, operator: Exists}"]));
    let mistyped = |right, wrong| expecting(&affinity.replace(right, wrong));
    for (file, cause) in [
        (mistyped("matchExpressions", "matchField"), "did you mean `matchFields`?"),
        (mistyped("nodeSelectorTerms", "nodeSelectorTerm"), "did you mean `nodeSelectorTerms`?"),
        (mistyped("Exists", "Exist"), "did you mean `Exists`?"),
        (expecting("tolerations: [{key: a, effect: NoSchedul}]"), "did you mean `NoSchedule`?"),
        (expecting(""), "this test expects nothing"),
        (expecting("nodeSelecter: {}"), "did you mean `nodeSelector`?"),
        (expecting("tolerations: [{efect: NoSchedule}]"), "did you mean `effect`?"),
        (expecting("outcome: patchd"), "did you mean `patched`?"),
        (good.replace("Pod/web", "Pod/wab"), "did you mean `Pod/web`?"),
        (good.replace("Pod/web", "Pod/twin"), "add the namespace: `Pod/a/twin`"),
        (good.replace("Pod/web", "{apiVersion: v1, kind: Service}"), "creates no Pod"),
        (good.replace("version: 1", "version: 2"), "unknown version `2`"),
        (good.replace("pods.yaml", "absent.yaml"), "absent.yaml"),
        (good.replace("policy.yaml", "[]"), "names no policy"),
        (good.replace("    workload", "\tworkload"), "tab"),
        ("version: 1\npolicy: policy.yaml\n".to_owned(), "has no tests"),
        (String::new(), "is empty"),
    ] {
        test(&file).fails_with(&[cause]);
    }
}

#[test]
fn schedulable_is_judged_against_the_nodes_among_the_manifests() {
    let with_node = |labels: &str, expect| {
        let node = json!({"apiVersion": "v1", "kind": "Node"}).named("n1").labelled(labels);
        test(&expecting(expect).replace("[pods.yaml]", &format!("[pods.yaml, {node}]")))
    };
    let (fitting, unfit) = ("version=1.10,ssd=true,zone=a", "version=1.10,zone=a");
    with_node(fitting, "schedulable: true").exits(0);
    with_node(unfit, "schedulable: false").exits(0);
    let said = with_node(unfit, "schedulable: true").exits(1).stdout;
    let cause = "+ schedulable false\n      note: no node fits: the closest, n1, is ruled out by nodeSelector ssd=true";
    assert!(said.contains(cause), "{said}");
    assert!(
        with_node(fitting, "schedulable: false").exits(1).stdout.contains("note: node n1 fits")
    );
    test(&expecting("schedulable: false")).fails_with(&["needs Nodes among the manifests"]);
    with_node(fitting, "schedulable: ").fails_with(&["expected a boolean"]);
}

#[test]
fn a_test_names_one_of_several_templates() {
    let template = |name| json!({"spec": {"containers": [], "priorityClassName": name}});
    let spec = json!({"groups": [{"name": "gpu", "template": template("low")}], "template": template("high")});
    let farm = json!({"apiVersion": "acme.example/v1", "kind": "Farm", "spec": spec}).named("f");
    let of = |more: &str, expect| {
        test(&expecting(expect).replace("Pod/web", &format!("{farm}\n    {more}")))
    };
    assert_eq!(of("template: spec.groups[gpu].template", "outcome: denied").exits(0).stderr, "");
    assert_eq!(of("template: spec.template", "outcome: patched").exits(0).stderr, "");
    let warning =
        "it: only spec.groups[gpu].template is tested, unless `template` names spec.template";
    assert_eq!(of("", "outcome: denied").exits(0).warnings(), [warning]);
    of("template: spec.groups[gup].template", "outcome: denied")
        .fails_with(&["did you mean `spec.groups[gpu]"]);
}

#[test]
fn an_object_written_in_place_is_read_as_the_rest_of_its_file() {
    let file = "\
version: 1
policy: later.yaml
manifests:
  - &pod {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeSelector: {n: x, on: z}}}
tests:
  - {name: by name, workload: Pod/a, expect: {nodeSelector: {n: x, on: z}}}
  - &test {name: é, workload: *pod, expect: {nodeSelector: {n: x, on: z}}}
  - *test
  - {<<: *test, name: merged}
  - name: its own keys win, wherever they stand
    workload: {spec: {nodeSelector: {own: a}}, <<: *pod}
    expect: {nodeSelector: {own: a}}
";
    assert!(test(file).exits(0).stdout.ends_with("5 passed, 0 failed\n"));
}

#[test]
fn only_the_template_that_is_tested_is_read() {
    let step = |name, spec| json!({"name": name, "pod": {"spec": yaml(spec)}});
    let steps = [step("a", "{containers: [], tolerations: text}"), step("b", "{containers: []}")];
    let pipe = json!({"apiVersion": "acme.example/v1", "kind": "Pipe", "steps": steps}).named("p");
    let of = |name| {
        let workload = format!("{pipe}\n    template: steps[{name}].pod");
        test(&expecting("rules: [all]").replace("Pod/web", &workload))
    };
    assert_eq!(of("b").exits(0).stderr, "");
    of("a").fails_with(&["Pipe/p cannot be read"]);
}

#[test]
fn in_kube_system_schedulable_is_about_the_workload_as_it_came() {
    let node = json!({"apiVersion": "v1", "kind": "Node"}).named("plain");
    for (namespace, expect) in [("kube-system", "schedulable: true"), ("a", "schedulable: false")] {
        let file = expecting(expect).replace("pods.yaml", &node.to_string());
        test(&file.replace("Pod/web", &pod(namespace, "dns").to_string())).exits(0);
    }
}
