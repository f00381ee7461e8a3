//! Where the scheduler puts Pods in relation to their siblings.

use serde_json::{Value, json};

use super::set_up;
use crate::support::{Cluster, Object, Release, deployment, eventually, pod};

/// The nodes of a new Deployment's Pods, sorted.
pub fn nodes_of(cluster: &Cluster, replicas: usize, deployment: Value) -> Vec<String> {
    let stored = cluster.api.create(&deployment.with(json!({"spec": {"replicas": replicas}})));
    eventually("every replica has a node", || {
        let pods = cluster.pods_of(&stored);
        let nodes = pods.iter().filter_map(|pod| pod["spec"]["nodeName"].as_str());
        let mut nodes: Vec<_> = nodes.map(String::from).collect();
        nodes.sort();
        (nodes.len() == replicas).then_some(nodes)
    })
}

pub fn six_replicas_land_two_to_a_zone(podplacer: &Release) {
    let rule = "
- name: zones
  match: {podSelector: app=spread}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]";
    let cluster = set_up(podplacer, "zones", rule);
    // Against this the scheduler's own, gentler spreading counts for nothing.
    let zone_a = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": zone_a}]});
    let drawn_to_a = |name| {
        deployment("zones", name).with_pod_spec(json!({"affinity": {"nodeAffinity": preferred}}))
    };

    assert_eq!(nodes_of(cluster, 6, drawn_to_a("unplaced")), ["anywhere"; 6]);
    let two_each = ["anywhere", "anywhere", "b-1", "b-1", "c-1", "c-1"];
    assert_eq!(nodes_of(cluster, 6, drawn_to_a("spread")), two_each);
}

pub fn pod_affinity_gathers_and_parts_pods(podplacer: &Release) {
    let rules = "
- name: apart
  match: {podSelector: app=apart}
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
- name: near
  match: {podSelector: app=near}
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {matchLabels: {serves: $(labels.app)}}}";
    let cluster = set_up(podplacer, "peers", rules);
    assert_eq!(nodes_of(cluster, 3, deployment("peers", "apart")), ["anywhere", "b-1", "c-1"]);

    let cache = pod("peers", "cache").labelled("serves=near");
    cluster.schedule(&cache.with_pod_spec(json!({"nodeSelector": {"zone": "c"}})));
    assert_eq!(nodes_of(cluster, 2, deployment("peers", "near")), ["c-1"; 2]);
}
