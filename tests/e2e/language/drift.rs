//! What Kubernetes or a controller does to a Pod after admission is no drift.

use serde_json::{Value, json};

use super::set_up;
use crate::support::{Cluster, Object, Ran, Release, binary, deployment, job, pod, stdout_of};

fn drift_in(cluster: &Cluster, namespace: &str) -> Ran {
    let selector = format!("--namespace-selector=kubernetes.io/metadata.name={namespace}");
    let mut drift = binary();
    drift.args(["drift", "-o", "json", &selector]).env("KUBECONFIG", &cluster.kubeconfig);
    Ran::from(&mut drift)
}

#[track_caller]
fn assert_no_drift(cluster: &Cluster, namespace: &str, pods: usize) {
    assert_eq!(drift_in(cluster, namespace).exits(0).json()["podsChecked"], pods);
}

pub fn label_keys_cause_no_drift_and_apply_twice(podplacer: &Release) {
    let rule = "
- name: keys
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [app]}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          podAffinityTerm: {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app], mismatchLabelKeys: [tenant]}";
    let cluster = set_up(podplacer, "keys", rule);
    let merged = json!([{"key": "app", "operator": "In", "values": ["web"]}]);
    let spec = &cluster.schedule(&deployment("keys", "web"))["spec"];
    let merged = if cluster.is_1_30() { Value::Null } else { merged };
    assert_eq!(spec["topologySpreadConstraints"][0]["labelSelector"]["matchExpressions"], merged);

    for server_side in ["false", "true"] {
        let manifest = pod("keys", server_side).labelled("app=bare,tenant=a");
        let apply = |manifest: &Value| {
            let file = cluster.files.write("pod.json", manifest.to_string());
            let side = format!("--server-side={server_side}");
            stdout_of(cluster.kubectl(&["apply", &side, "--filename"]).arg(file));
            cluster.scheduled_pod_of(manifest)["spec"].take()
        };
        let created = apply(&manifest);
        assert_eq!(apply(&manifest.labelled("again=true")), created);
    }
    if cluster.is_1_30() {
        // It has dropped the term's keys, so the Pods do lack what the rule asks for.
        assert_eq!(drift_in(cluster, "keys").exits(1).json()["podsDrifted"], 3);
    } else {
        assert_no_drift(cluster, "keys", 3);
    }
}

pub fn a_generated_name_causes_no_drift(podplacer: &Release) {
    // The first holds only for a prefix, and the second only once Kubernetes has added to it.
    let rules = "
- {name: prefix, match: {name: [report-, web-*-, solo]}, nodeSelector: {zone: b}}
- {name: whole, match: {name: 'report-?????'}, nodeSelector: {zone: c}}";
    let cluster = set_up(podplacer, "names", rules);
    for workload in [job("names", "report"), deployment("names", "web"), pod("names", "solo")] {
        assert_eq!(cluster.lands_on(&workload), "b-1");
    }
    assert_no_drift(cluster, "names", 3);
}

pub fn a_label_gained_later_causes_no_drift(podplacer: &Release) {
    let rule = "
- name: siblings
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}";
    let cluster = set_up(podplacer, "gains", rule);
    for workload in [deployment("gains", "db"), job("gains", "report")] {
        let pod = cluster.schedule(&workload);
        assert_eq!(pod.applied_rules(), "siblings");
        let path = format!("/api/v1/namespaces/gains/pods/{}", pod.name());
        cluster.api.patch(&path, &json!({"metadata": {"labels": {"role": "leader"}}}));
    }
    assert_no_drift(cluster, "gains", 2);
}
