//! Managed clusters and umbrella charts. What is particular to each is imitated.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{
    CHART, MUTATING, VALIDATING, follow_the_docs, objects_from, of_kind, pool_policy, wait_for_pool,
};
use crate::support::{
    Cluster, Object, Ran, Release, Scratch, code_block_under, eventually, repo, tool, yaml,
};

const NO_ENFORCER: &str = "admissions.enforcer/disabled";

/// As AKS's admissions enforcer does. Returns how many registrations it edited.
fn enforce(cluster: &Cluster) -> usize {
    let mut all = [MUTATING, VALIDATING]
        .map(|collection| cluster.api.get(&format!("{collection}/podplacer")))
        .to_vec();
    all.retain(|registration| registration["metadata"]["annotations"][NO_ENFORCER] != "true");
    let expression = yaml("{key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}");
    for registration in &all {
        let selector = &registration["webhooks"][0]["namespaceSelector"];
        let mut expressions = selector.items("/matchExpressions").to_vec();
        expressions.push(expression.clone());
        let at = "/webhooks/0/namespaceSelector/matchExpressions";
        let edit = json!([{"op": "add", "path": at, "value": expressions}]);
        let path = format!("{}?fieldManager=admissionsenforcer", registration.path());
        cluster.api.send("PATCH", &path, "application/json-patch+json", &edit).accepted();
    }
    all.len()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn on_aks_helm_4_can_upgrade() {
    let cluster = Cluster::start();
    let release = Release::install(&cluster, "podplacer", "podplacer-system", &json!({}));
    assert_eq!(enforce(&cluster), 0);
    release.upgrade(&json!({"replicas": 3}));

    // As an installation from before the annotation is by now.
    for collection in [MUTATING, VALIDATING] {
        let without = json!({"metadata": {"annotations": {NO_ENFORCER: null}}});
        cluster.api.patch(&format!("{collection}/podplacer"), &without);
    }
    assert_eq!(enforce(&cluster), 2);
    let mut upgrade = cluster.helm(&["upgrade", "podplacer", CHART, "-n", "podplacer-system"]);
    let conflict = Ran::from(&mut upgrade).exits(1).stderr;
    assert!(conflict.contains("conflict with \"admissionsenforcer\""), "{conflict}");

    follow_the_docs(&cluster, "install", "AKS");
    assert_eq!(enforce(&cluster), 0);
    Ran::from(&mut upgrade).exits(0);
}

#[test]
#[ignore = "needs a control plane: make test"]
fn on_the_hosts_network_a_rollout_needs_no_spare_node() {
    let cluster = Cluster::start();
    cluster.add_node("a", "", &[]);
    cluster.add_node("b", "", &[]);
    let values = json!({
        "policy": pool_policy("first"),
        "hostNetwork": true,
        "ports": {"webhook": 19_250, "admin": 19_251},
    });
    let release = Release::running(&cluster, &values);
    let replica = release.replica();
    assert_eq!((replica.webhook.port(), replica.admin.port()), (19_250, 19_251));
    wait_for_pool(&cluster, "probe", "first");

    for tag in ["old", "new"] {
        release.upgrade(&values.clone().with(json!({"image": {"tag": tag}})));
        assert_eq!(nodes_after_the_rollout(&release, tag), ["a", "b"]);
    }
}

/// Plays the kubelets until both replicas run the image `tag`.
fn nodes_after_the_rollout(release: &Release, tag: &str) -> Vec<String> {
    let (api, deployment) = (&release.cluster.api, release.object("Deployment"));
    let ready = yaml("status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
    let node = |pod: &Value| pod.text("/spec/nodeName").to_owned();
    eventually("the rollout completes", || {
        let pods = release.cluster.pods_of(&deployment);
        for pod in pods.iter().filter(|pod| !node(pod).is_empty()) {
            assert_eq!(pod["spec"]["containers"][0]["ports"][0]["hostPort"], 19_250);
            let path = format!("/api/v1/namespaces/{}/pods/{}", pod.namespace(), pod.name());
            if pod["metadata"]["deletionTimestamp"].is_string() {
                api.delete(&path);
            } else {
                api.try_patch(&format!("{path}/status"), &ready);
            }
        }
        let runs_it = |pod: &Value| {
            pod.text("/spec/containers/0/image").ends_with(tag)
                && pod["status"]["phase"] == "Running"
        };
        let mut nodes: Vec<_> = pods.iter().map(node).collect();
        nodes.sort();
        (pods.len() == 2 && pods.iter().all(runs_it)).then_some(nodes)
    })
}

#[test]
#[ignore = "needs Helm: make test"]
fn a_parent_chart_turns_it_on_and_off() {
    let parent = Scratch::new();
    let chart = code_block_under("docs/install.md", "As a subchart", "yaml");
    parent.write("Chart.yaml", format!("apiVersion: v2\nname: platform\nversion: 1.0.0\n{chart}"));
    parent.write("templates/own.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: own}}");
    std::fs::create_dir(parent.path().join("charts")).unwrap();
    symlink(repo(CHART), parent.path().join("charts/podplacer")).unwrap();
    let render = |values: &str| {
        let mut helm = tool("helm");
        helm.args(["template", "platform", "--set", values]).arg(parent.path());
        objects_from(helm.env("HOME", parent.path()))
    };

    let on = render("podplacer.enabled=true,podplacer.replicas=3,global.team=a");
    let deployment = of_kind(&on, "Deployment");
    assert_eq!(
        (deployment.name(), &deployment["spec"]["replicas"]),
        ("podplacer-platform", &json!(3))
    );
    assert_eq!(render("podplacer.enabled=false").len(), 1);
}
