//! What is admitted while no replica runs.

use serde_json::json;

use super::{assert_unanswered, claiming_to_be_settled, pool};
use crate::support::{
    Cluster, ENABLED, Object, REQUIRED, Ran, Release, job, labels, pod, policy, wait_until, yaml,
};

const RULES: &str = "
- name: builds
  nodeSelector: {pool: builds}
  tolerations: [{key: dedicated, value: builds, effect: NoSchedule}]
  onConflict: deny
- name: spread
  match: {podSelector: spread}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]";

pub fn prepare(release: &Release) {
    release.cluster.add_namespace("lenient", ENABLED);
    release.apply_policy("rules", &policy(RULES));
    release.cluster.wait_for_fallback_with("rule:builds");
}

pub fn the_label_decides_for_what_is_not_settled(cluster: &Cluster) {
    for namespace in ["shop", "lenient"] {
        cluster.wait_until_placed_by(&pod(namespace, "p"), "builds");
        let stored = cluster.schedule(&pod(namespace, "settled"));
        assert_eq!(stored.text("/spec/nodeName"), "builds");
        assert!(!stored.to_string().contains("podplacer.io/settled"), "{stored}");
    }
    assert_unanswered(cluster, &pod("shop", "p").labelled("spread=1"));
    assert!(cluster.admits(&pod("lenient", "p").labelled("spread=1")).node_selector().is_null());
}

/// With podplacer up the rule refuses each of these, and with it down the label does.
pub fn nothing_can_claim_to_be_settled(release: &Release) {
    let cluster = release.cluster;
    let settled = cluster.admits(&pod("shop", "p"));
    let copied = json!({"metadata": {"annotations": settled["metadata"]["annotations"]}});
    let elsewhere = json!({"nodeSelector": {"pool": "gpu"}, "tolerations": settled.tolerations()});
    let forged_pod = pod("shop", "p").with(copied.clone()).with_pod_spec(elsewhere.clone());
    let forged_job = job("shop", "j").with(json!({"spec": {"template": copied}}));
    // This one takes the generated policy past its budget.
    let arguments = vec![format!("--label={}", "a=b,".repeat(2000)); 20];
    let costly = json!({
        "serviceAccountName": "git-sync",
        "containers": [{"name": "fleet", "image": "fleet", "args": arguments}],
    });
    cluster.add_service_account("shop", "git-sync");

    for forged in
        [forged_pod.clone(), forged_job.with_pod_spec(elsewhere), forged_pod.with_pod_spec(costly)]
    {
        let marked = claiming_to_be_settled(forged.clone());
        let others = vec![json!({"type": "other", "status": "True"}); 100];
        let conditions = [&others, marked.items("/status/conditions")].concat();
        let hidden = forged.clone().with(json!({"status": {"conditions": conditions}}));
        for forged in [marked, hidden, forged] {
            if release.replicas().is_empty() {
                assert_unanswered(cluster, &forged);
            } else {
                let refusal = cluster.api.dry_run(&forged).refused();
                assert!(refusal.contains("rule builds"), "{refusal}");
            }
        }
    }
}

pub fn a_job_that_must_not_change_has_its_pods_placed(cluster: &Cluster) {
    let template = json!({"metadata": {"labels": labels("helmcharts.helm.cattle.io/chart=a")}});
    let stored =
        cluster.add_workload(&job("shop", "helm").with(json!({"spec": {"template": template}})));
    assert!(stored.node_selector().is_null() && stored.tolerations().is_empty(), "{stored}");
    assert!(stored.template()["metadata"]["annotations"].is_null(), "{stored}");
    assert_eq!(cluster.scheduled_pod_of(&stored).text("/spec/nodeName"), "builds");
}

/// Placing it would get it refused.
pub fn a_pod_with_no_room_is_left_as_it_is(cluster: &Cluster) {
    let annotated = json!({"metadata": {"annotations": {"a": "é".repeat((128 << 10) - 1)}}});
    let container = json!({"name": "main", "image": "app", "args": ["x".repeat(1_500_000)]});
    for large in [
        pod("lenient", "annotated").with(annotated),
        pod("lenient", "long").with_pod_spec(json!({"containers": [container]})),
    ] {
        assert!(cluster.api.create(&large).node_selector().is_null());
    }
}

pub fn a_placed_job_applies_again(release: &Release) {
    let (cluster, manifest) = (release.cluster, job("shop", "nightly"));
    let kubectl = |line: &str| {
        let arguments: Vec<_> = line.split(' ').chain(["-f", "-"]).collect();
        Ran::with_input(&mut cluster.kubectl(&arguments), manifest.to_string())
    };
    kubectl("apply").exits(0);
    let stored = cluster.api.get(&manifest.path());
    assert_eq!(stored.node_selector(), &yaml("pool: builds"));
    assert_eq!(cluster.scheduled_pod_of(&stored).text("/spec/nodeName"), "builds");

    release.start_replica();
    release.wait_until_called_for("shop");
    // As a tool that sends the whole of its manifest does, with what the API server has added.
    let template = json!({"metadata": {"labels": stored.template()["metadata"]["labels"]}});
    let whole = manifest
        .clone()
        .with(json!({"spec": {"selector": stored["spec"]["selector"], "template": template}}));
    wait_until("the Job can be replaced", || {
        cluster.api.send("PUT", &whole.path(), "application/json", &whole).is_success()
    });
    for line in ["apply", "apply --server-side"] {
        kubectl(line).exits(0);
    }
    assert_eq!(cluster.api.get(&manifest.path()).template(), stored.template());
}

/// As one would that was exported under another name, and has since gone stale.
pub fn another_policy_cannot_settle_a_workload(cluster: &Cluster) {
    let files = [("policy.yaml", pool("stale"))];
    let line = "export --api-version v1beta1 --name old --namespace-selector old=true policy.yaml";
    let exported = Ran::with_files(line, &files).exits(0).stdout;
    Ran::with_input(&mut cluster.kubectl(&["apply", "-f", "-"]), exported).exits(0);
    cluster.add_namespace("old-lenient", &format!("{ENABLED},old=true"));
    cluster.add_namespace("old-shop", &format!("{REQUIRED},old=true"));
    cluster.wait_until_placed_by(&pod("old-lenient", "p").labelled("spread=1"), "stale");
    assert_unanswered(cluster, &pod("old-shop", "p").labelled("spread=1"));
}
