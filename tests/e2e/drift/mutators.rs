//! A migration from another mutator. Kubernetes' own plugins play that part: a namespace's
//! annotations turn them on and off.

use serde_json::{Value, json};

use super::rig::{Rig, times};
use super::{PAGE, drift, example, kubeconfig};
use crate::support::{
    Cluster, ENABLED, Object, Ran, deployment, job, pod, policy, run_console_example,
    runtime_class, scenarios, stateful_set, wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn another_mutators_values_are_not_the_workloads_own() {
    let plugins = "PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration";
    let cluster = Cluster::start_with(&[&format!("--enable-admission-plugins={plugins}")]);
    let _controllers = cluster.also_run("statefulset");
    let rig = Rig::with_values(&cluster, &yaml("drift: {enabled: true, interval: 1s}"));

    cluster.add_namespace("legacy", ENABLED);
    mutate(&cluster, "legacy", Some("pool=old"));
    cluster.api.create(&times(2, deployment("legacy", "web")));
    rig.wait_until_running("legacy", 2);
    scenarios![such_a_value_alone_is_no_drift(&rig), a_reserved_toleration_is_a_warning(&cluster),];

    cluster.add_namespace("legacy", &format!("{ENABLED},pool=new"));
    rig.assert_leaves("legacy", "another mutator still gives a new Pod nodeSelector pool=old");
    mutate(&cluster, "legacy", None);
    every_preview_judges_the_template(&rig);
    assert!(rig.evict("legacy", "").exits(0).stdout.ends_with("moved 2 Pods, and left 0.\n"));
    drift(&cluster, "-n legacy", "").exits(0);

    scenarios![every_kind_of_owner_is_read(&rig), what_kubernetes_adds_is_not_listed(&rig),];
}

/// Has the plugins give each new Pod this selector and a toleration, or nothing.
fn mutate(cluster: &Cluster, namespace: &str, selector: Option<&str>) {
    let annotations = json!({
        "scheduler.alpha.kubernetes.io/node-selector": selector,
        "scheduler.alpha.kubernetes.io/defaultTolerations": selector.and(Some(r#"[{"key": "legacy", "operator": "Exists"}]"#)),
    });
    let path = format!("/api/v1/namespaces/{namespace}");
    cluster.api.patch(&path, &json!({"metadata": {"annotations": annotations}}));
    wait_until("the plugins have seen it", || {
        cluster.admits(&pod(namespace, "probe")).added_tolerations().is_empty()
            == selector.is_none()
    });
}

fn such_a_value_alone_is_no_drift(rig: &Rig) {
    let report = drift(rig.cluster, "-n legacy -o json", "").exits(0).json();
    let owners = yaml("[{namespace: legacy, kind: Deployment, name: web}]");
    assert_eq!(
        report["otherMutators"],
        json!([
            {"value": "nodeSelector pool=old", "owners": owners},
            {"value": "toleration legacy=*", "owners": owners},
        ])
    );
}

fn a_reserved_toleration_is_a_warning(cluster: &Cluster) {
    let reserving = "version: 1\nreservations: [{name: old, taint: legacy, allow: [{value: a}]}]";
    let ran = drift(cluster, "-n legacy --policy new.yaml", reserving).exits(0);
    assert!(
        matches!(ran.warnings()[..], [only] if only.contains("refused while it runs: reservation old")),
        "{ran:?}"
    );
}

fn every_preview_judges_the_template(rig: &Rig) {
    let cluster = rig.cluster;
    let strict = policy("- {name: strict, nodeSelector: {pool: new}, onConflict: deny}");
    let group =
        drift(cluster, "-n legacy --policy new.yaml -o json", &strict).json()["groups"][0].take();
    assert_eq!((&group["denial"], &group["pods"][0]["nodeFits"]), (&Value::Null, &json!(false)));
    assert_eq!(group["fromOtherMutators"], json!(["nodeSelector pool=old", "toleration legacy=*"]));

    let name = cluster.pods_in("legacy")[0].name().to_owned();
    let files = [("kubeconfig", kubeconfig(cluster)), ("new.yaml", strict)];
    let line = format!("explain pod/{name} -n legacy --policy new.yaml -o json");
    let report = Ran::with_files(&line, &files).exits(0).json()["workloads"][0].take();
    assert_eq!((report.text("/outcome"), &report["nodes"]["fit"]), ("patched", &json!(["new-a"])));
    let row = |value: &Value| {
        [value.text("/value"), value.text("/status"), value.text("/reason")].join(", ")
    };
    let rows: Vec<_> = report.items("/values").iter().map(row).collect();
    for expected in [
        "nodeSelector pool=new, added, rule strict",
        "nodeSelector pool=old, removed, another mutator",
        "toleration legacy=*, lost, another mutator; a new Pod gets it only while that mutator runs",
    ] {
        assert!(rows.iter().any(|row| row == expected), "{rows:#?}");
    }

    wait_until("the server counts both Pods", || {
        rig.podplacer.replica().metrics().get("drifted_pods", "pod_namespace=legacy") == Some(2)
    });
}

fn every_kind_of_owner_is_read(rig: &Rig) {
    let cluster = rig.cluster;
    cluster.add_namespace("moving", ENABLED);
    mutate(cluster, "moving", Some("pool=old"));
    cluster.schedule(&stateful_set("moving", "db").with_pod_spec(yaml("nodeSelector: {zone: a}")));
    mutate(cluster, "moving", None);
    rig.assign("moving", "new");
    run_console_example(PAGE, example("-n moving"), &[("kubeconfig", kubeconfig(cluster))])
        .exits(1);

    // A Job's template has podplacer's values, which are no more its own than the mutator's.
    cluster.add_namespace("jobs", ENABLED);
    let rule = |zone| {
        policy(&format!(
            "- {{name: zones, match: {{namespace: jobs}}, nodeSelector: {{zone: {zone}}}}}"
        ))
    };
    rig.podplacer.apply_policy("zones", &rule("b"));
    mutate(cluster, "jobs", Some("pool=old"));
    cluster.schedule(&job("jobs", "once"));
    drift(cluster, "-n jobs", "").exits(0);
    let group =
        drift(cluster, "-n jobs --policy new.yaml -o json", &rule("a")).json()["groups"][0].take();
    assert_eq!(
        (&group["add"], &group["remove"]),
        (&json!(["nodeSelector zone=a"]), &json!(["nodeSelector zone=b"]))
    );
}

fn what_kubernetes_adds_is_not_listed(rig: &Rig) {
    let cluster = rig.cluster;
    let class =
        "scheduling: {nodeSelector: {zone: a}, tolerations: [{key: sandbox, operator: Exists}]}";
    cluster.api.create(&runtime_class("sandbox", class));
    let usual = yaml(
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1, globalDefault: true}",
    );
    cluster.api.create(&usual.named("usual"));
    rig.assign("plain", "new");
    wait_until("both classes are in force", || {
        let probe = cluster
            .api
            .dry_run(&pod("plain", "probe").with_pod_spec(yaml("runtimeClassName: sandbox")));
        probe.body["spec"]["priorityClassName"] == "usual"
    });
    let spec = yaml(
        "
runtimeClassName: sandbox
tolerations: [{key: sandbox, value: narrower}]
containers: [{name: a, image: a, resources: {limits: {example.com/card: 1}}}]
topologySpreadConstraints:
  - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [app]}",
    );
    cluster.api.create(&deployment("plain", "web").with_pod_spec(spec));
    wait_until("there is a Pod", || rig.uids("plain").len() == 1);
    let report = drift(cluster, "-n plain -o json", "").exits(0).json();
    assert_eq!(report["otherMutators"], Value::Null);
}
