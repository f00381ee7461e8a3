//! Commands find an installation that has none of the chart's defaults, given only a kubeconfig.

use serde_json::json;

use super::{codes, reports, run};
use crate::support::{
    Cluster, ENABLED, Object, Release, deployment, pod, scenarios, stdout_of, wait_until, yaml,
};

const POLICY: &str = "version: 1
rules:
  - name: patient
    onConflict: deny
    nodeSelector: {pool: $(namespace.labels.pool)}
    tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 900}]
reservations:
  - {name: gpus, taint: gpu, allow: [{value: shared}]}
";

#[test]
#[ignore = "needs a control plane: make test"]
fn no_flag_repeats_what_the_installation_knows() {
    let cluster = Cluster::start_with(&["--default-not-ready-toleration-seconds=60"]);
    cluster.add_node("a", "pool=a", &[]);
    cluster.add_node("b", "", &["disk=shared:NoSchedule"]);
    cluster.add_namespace("east", &format!("{ENABLED},region=east,pool=a"));
    cluster.add_namespace("west", &format!("{ENABLED},region=west,pool=none"));
    cluster.add_namespace("west-agents", "region=west");
    let everywhere = yaml("tolerations: [{operator: Exists}]");
    cluster.api.create(&deployment("west-agents", "agent").with_pod_spec(everywhere));
    for namespace in ["east", "west"] {
        cluster.schedule(&pod(namespace, "early"));
    }
    let values = json!({
        "watchLabelSelector": "placement=east",
        "namespaceSelector": {"matchLabels": {"region": "east"}},
        "reservations": {"enabled": true},
        "policy": POLICY,
    });
    // A tenant's Deployment must never pass for an installation.
    let lookalike = deployment("default", "podplacer").with(yaml("spec: {replicas: 0}"));
    cluster.api.create(&lookalike.labelled("app.kubernetes.io/name=podplacer"));
    let unconfirmed = run(&cluster, "status -o json").exits(1);
    assert_eq!(unconfirmed.json().text("/problems/0/code"), "not-installed");
    assert!(unconfirmed.stderr.contains("confirms podplacer in namespace default"));

    let podplacer = Release::install(&cluster, "east", "platform", &values);
    wait_until("podplacer has a Pod", || !cluster.pods_in("platform").is_empty());
    podplacer.start_replica();
    cluster.files.write("policy.yaml", POLICY);

    scenarios![
        status_finds_it(&cluster),
        drift_and_explain_keep_to_its_namespaces_and_seconds(&cluster),
        check_keeps_to_its_namespaces(&cluster),
        flags_still_win(&cluster),
        an_installation_for_every_namespace_overlaps(&cluster),
        it_is_found_while_it_is_turned_off(&cluster),
        of_two_installations_one_must_be_named(&cluster),
    ];
}

fn status_finds_it(cluster: &Cluster) {
    let report = reports(cluster, &[]);
    assert_eq!([&report["installation"], &report["namespace"]], ["podplacer-east", "platform"]);
    assert_eq!(report["optedIn"], json!({"enabled": 1, "required": 0}));
    assert_eq!(report["configMaps"]["names"], json!(["podplacer-east-policy"]));
}

fn drift_and_explain_keep_to_its_namespaces_and_seconds(cluster: &Cluster) {
    let report = run(cluster, "drift -o json").exits(1).json();
    assert_eq!([&report["namespacesChecked"], &report["podsDrifted"]], [1, 1]);
    assert!(report["groups"][0]["denial"].is_null(), "{report}");

    let explained = |namespace| {
        run(cluster, &format!("explain pod/early -n {namespace} -o json")).json()["workloads"][0]
            .take()
    };
    assert_eq!(explained("east")["outcome"], "patched");
    let outside = explained("west");
    assert_eq!(outside["optedIn"], false, "{outside}");
    assert!(outside["warnings"].to_string().contains("namespaceSelector"), "{outside}");
}

/// In the west, the rule fits no node and a stricter reservation would refuse an agent.
fn check_keeps_to_its_namespaces(cluster: &Cluster) {
    cluster.files.write("stricter.yaml", POLICY.replace("taint: gpu", "taint: disk"));
    run(cluster, "check --cluster --strict stricter.yaml").exits(0);
    run(cluster, "check --installation podplacer-east policy.yaml").fails_with(&["--cluster"]);
}

fn flags_still_win(cluster: &Cluster) {
    let report = run(cluster, "drift -o json --namespace-selector region=west").json();
    assert_eq!(report.text("/groups/0/namespace"), "west");
    // This installation would not place what is evicted there.
    let evicting = run(cluster, "drift -o json --namespace-selector region=west --evict --dry-run");
    assert_eq!(evicting.json()["namespacesChecked"], 0);

    let report = run(cluster, "drift -o json --default-not-ready-toleration-seconds 300").json();
    assert!(report["groups"][0]["denial"].is_string(), "{report}");
    run(cluster, "drift --watch-label-selector a=b")
        .fails_with(&["namespace platform matches a=b"]);
    run(cluster, "drift --policy-namespace kube-public")
        .fails_with(&["namespace kube-public matches placement=east"]);
}

fn an_installation_for_every_namespace_overlaps(cluster: &Cluster) {
    let everywhere = Release::install(cluster, "all", "all", &json!({}));
    let report = run(cluster, "status -o json --installation podplacer-east").exits(1).json();
    everywhere.uninstall();
    assert_eq!(codes(&report, "/problems"), ["overlap"]);
    assert!(report.text("/problems/0/message").contains("podplacer-all also places"), "{report}");
}

fn it_is_found_while_it_is_turned_off(cluster: &Cluster) {
    stdout_of(&mut cluster.kubectl(&["delete", "mutatingwebhookconfiguration", "podplacer-east"]));
    assert_eq!(reports(cluster, &["turned-off"])["optedIn"]["enabled"], 1);
}

fn of_two_installations_one_must_be_named(cluster: &Cluster) {
    let values = json!({"namespaceSelector": {"matchLabels": {"region": "west"}}, "policy": POLICY.split("reservations").next()});
    let _west = Release::install(cluster, "west", "podplacer-system", &values);
    let both =
        "podplacer-east in namespace platform and podplacer-west in namespace podplacer-system";
    for line in ["status", "drift", "explain pod/early -n east", "check --cluster policy.yaml"] {
        run(cluster, line).fails_with(&[both, "--installation NAME"]);
    }
    for (flag, namespace) in [
        ("--installation podplacer-west", "west"),
        ("--policy-namespace platform", "east"),
        ("--watch-label-selector placement=east", "east"),
    ] {
        let report = run(cluster, &format!("drift -o json {flag}")).json();
        assert_eq!(report.text("/groups/0/namespace"), namespace, "{flag}");
    }
    run(cluster, "status --installation north")
        .fails_with(&["no installation is named north", both]);
}
