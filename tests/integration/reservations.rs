//! What the commands make of reservations, with no cluster.

use serde_json::{Value, json};

use crate::support::{Object, Ran, Webhook, deployment, example_policy, pod, runtime_class, yaml};

fn reserving(reservation: &str) -> String {
    format!("version: 1\nreservations: [{{name: pools, {reservation}}}]\n")
}

fn run(line: &str, policy: &str) -> Ran {
    Ran::with_files(line, &[("policy.yaml", policy)])
}

fn explain(policy: &str, objects: &[Value]) -> Ran {
    let manifests = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let files = [("policy.yaml", policy), ("all.json", &manifests)];
    Ran::with_files("explain --policy policy.yaml -f all.json -o json", &files)
}

#[test]
fn a_mistake_in_a_reservation_is_named() {
    for (reservation, words) in [
        ("taint: 'dedicated=gpu:NoSchedule'", "leave out the effect"),
        ("taint: node.kubernetes.io/not-ready", "itself gives Pods a toleration"),
        ("taint: node.kubernetes.io/unschedulable", "itself gives Pods a toleration"),
        ("taint: t, allow: [{value: a, namespace: }]", "error"),
        ("taint: t, allow: [{value: a, namespaceSelector: }]", "error"),
        ("taint: t, allow: [{value: a, namespaceSelector: ''}]", "would allow every namespace"),
        (
            "taint: t, allow: [{value: a, namespaceSelector: {matchLabels: }}]",
            "would allow every namespace",
        ),
        ("taint: t, allow: [{value: $(labels.team)}]", "which a Pod can choose"),
        ("taint: t, allow: [{namespace: a}]", "value"),
        ("taint: t, allow: [{value: a, podSelector: a=b}]", "podSelector"),
        ("taint: t, mode: warn", "audit"),
        ("taint: t=gpu-*", "not a taint's value"),
        ("taint: =gpu", "not a valid label key"),
        ("taint: t, acceptRefusals: []", "matches nothing"),
        ("taint: t, allow: [{value: a, group: }]", "error"),
        ("taint: t, allow: [{value: a, group: ''}]", "would allow everyone"),
        ("taint: t, allow: [{value: a, group: 'system:authenticated'}]", "would allow everyone"),
        ("taint: t, allow: [{value: a, group: 'system:serviceaccounts'}]", "would allow everyone"),
        (
            "taint: t, allow: [{value: a, group: 'system:serviceaccounts:b'}]",
            "would allow everyone",
        ),
        ("taint: t}, {name: pools, taint: u", "pools"),
    ] {
        let ran = run("check policy.yaml", &reserving(reservation)).exits(1);
        assert!(ran.stderr.contains(words), "{reservation}: {}", ran.stderr);
    }
}

#[test]
fn check_warns_of_what_can_never_be_allowed() {
    let rule = "rules: [{name: gpu, tolerations: [{key: t, value: gpu}]}]";
    let warnings = |allow| {
        let policy = reserving(&format!("taint: t, allow: [{allow}]")) + rule;
        run("check policy.yaml", &policy).exits(0).warnings().join("\n")
    };
    assert!(warnings("{value: spot}").contains("allows no namespace the toleration t=gpu of rule"));
    assert!(warnings("{value: 'gpu, spot'}").contains("can match no taint's value"));
    assert_eq!(warnings("{value: $(namespace.labels.pool)}"), "");
    assert!(warnings("{value: gpu, group: ops}").contains("allows no namespace"));
    assert!(warnings("{value: gpu}, {value: a, group: ops-*}").contains("taken literally"));
    let other_value = run("check policy.yaml", &reserving("taint: t=a, allow: [{value: b}]"));
    assert_eq!(other_value.warnings(), ["this entry has no effect: only `a` is reserved"]);
    run("check --strict policy.yaml", &reserving("taint: t=a}, {name: more, taint: t=b")).exits(0);
    let twice = run("check policy.yaml", &reserving("taint: t}, {name: more, taint: t")).exits(0);
    assert!(twice.warnings()[0].starts_with("reservation `more` shares its taint"), "{twice:?}");
}

#[test]
fn explain_refuses_what_the_api_server_would() {
    let claim =
        |namespace| pod(namespace, "p").with_pod_spec(yaml("tolerations: [{key: t, value: gpu}]"));
    let policy = reserving("taint: t, allow: [{value: gpu, namespace: ml}]");
    let refused = explain(&policy, &[claim("shop")]).exits(1).json();
    assert_eq!(
        refused.text("/workloads/0/reason"),
        "reservation pools: namespace shop may not have the toleration t=gpu. The values of t that it may have: none"
    );
    explain(&policy, &["ml", "kube-system", "podplacer-system"].map(claim)).exits(0);

    let audited = explain(&reserving("taint: t, mode: audit"), &[claim("shop")]).exits(0).json();
    assert!(audited.text("/workloads/0/warnings/0").starts_with("audit: reservation pools"));
}

#[test]
fn a_rule_brings_no_forbidden_toleration_from_anywhere() {
    let tolerations = "tolerations: [{key: t, value: gpu}]";
    let class = runtime_class("sandbox", &format!("scheduling: {{{tolerations}}}"));
    let source = deployment("system", "source").with_pod_spec(yaml(tolerations));
    for brings in
        [tolerations, "runtimeClassName: sandbox", "inheritFrom: {deployment: system/source}"]
    {
        let outcome = |reservation: &str, on_conflict: &str| {
            let rule = format!(
                "{{name: r, match: {{namespace: shop}}, onConflict: {on_conflict}, nodeSelector: {{pool: gpu}}, {brings}}}"
            );
            let policy = format!("{}rules: [{rule}]", reserving(reservation));
            let report =
                explain(&policy, &[pod("shop", "p"), class.clone(), source.clone()]).json();
            report.text("/workloads/0/outcome").to_owned()
        };
        assert_eq!(outcome("taint: t", "keep"), "unchanged", "{brings}");
        assert_eq!(outcome("taint: t", "deny"), "denied", "{brings}");
        assert_eq!(outcome("taint: t, mode: audit", "keep"), "patched", "{brings}");
        assert_eq!(outcome("taint: t, allow: [{value: g*}]", "deny"), "patched", "{brings}");
        assert_eq!(outcome("taint: t=other", "deny"), "patched", "{brings}");
        assert_eq!(
            outcome("taint: t, allow: [{value: '*', group: a}]", "deny"),
            "denied",
            "{brings}"
        );
    }
}

#[test]
fn a_server_that_cannot_enforce_reservations_refuses_them() {
    let (files, _) = Webhook::files(reserving("taint: t"));
    let ran = Ran::from(&mut Webhook::command(&files));
    assert!(ran.status != 0 && ran.stderr.contains("reservations.enabled=true"), "{ran:?}");
}

#[test]
fn export_gives_the_same_bytes_for_the_installation_that_it_is_told() {
    let policy = example_policy("tenants");
    let line = "export policy.yaml --name east --policy-namespace placement --namespace-selector region=east";
    let exported = run(line, &policy).exits(0).stdout;
    assert_eq!(run(line, &policy).stdout, exported);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&exported).unwrap();
    let validating =
        objects.iter().find(|object| object["kind"] == "ValidatingAdmissionPolicy").unwrap();
    assert_eq!(validating.name(), "east-reservations");
    assert_eq!(
        validating["spec"]["matchConstraints"]["namespaceSelector"]["matchExpressions"],
        yaml("[{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, placement]},
               {key: region, operator: In, values: [east]}]")
    );
}
