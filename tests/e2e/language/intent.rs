//! Spread that is removed or completed, against the real API server, kubectl and scheduler.

use serde_json::json;

use super::set_up;
use super::spread::nodes_of;
use crate::support::{Cluster, Object, Ran, Release, deployment, job, yaml};

#[test]
#[ignore = "needs a control plane: make test"]
fn spread_avoids_reserved_nodes_and_can_be_removed() {
    let cluster = Cluster::start();
    cluster.add_node("a-1", "zone=a", &[]);
    cluster.add_node("b-1", "zone=b", &[]);
    cluster.add_node("reserved", "zone=c", &["dedicated=db:NoSchedule"]);
    let podplacer = Release::running(&cluster, &json!({}));
    let rules = "
- name: apart
  match: {podSelector: app=web}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
- name: remove
  match: {owner: {kind: Job}}
  remove: {topologySpreadConstraints: zone}
- name: soften
  match: {name: soft-*}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 3, whenUnsatisfiable: ScheduleAnyway}]";
    set_up(&podplacer, "shop", rules);
    assert_eq!(nodes_of(&cluster, 4, deployment("shop", "web")), ["a-1", "a-1", "b-1", "b-1"]);

    let own = yaml(
        "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}}]",
    );
    for (name, left) in [("removed", 0), ("soft", 1)] {
        for is_server_side in [true, false] {
            let manifest =
                job("shop", &format!("{name}-{is_server_side}")).with_pod_spec(own.clone());
            let apply = |round: &str| {
                let side = format!("--server-side={is_server_side}");
                let mut kubectl = cluster.kubectl(&["apply", &side, "--filename=-"]);
                Ran::with_input(&mut kubectl, manifest.clone().labelled(round).to_string())
                    .exits(0);
                cluster.api.get(&manifest.path()).template()["spec"].clone()
            };
            let created = apply("round=1");
            assert_eq!(created["topologySpreadConstraints"].as_array().map_or(0, Vec::len), left);
            assert_eq!(apply("round=2"), created);
        }
    }
}
