//! The chart refuses a number or boolean where a policy has text, so it must know the other places.

use serde_json::json;

use crate::support::{Object, Release, pod, yaml};

const POLICY: &str = "
version: 1
controllers:
  - name: acme
    components: [{name: any, match: {hostNetwork: false, selectsNodes: false}}]
rules:
  - name: map
    match: {controller: acme, hostNetwork: false, selectsNodes: false}
    except: [{hostNetwork: true}, {selectsNodes: true}]
    inheritFrom: {deployment: default/model, affinity: false}
    annotations: {home: $(namespace)}
    topologySpreadConstraints:
      - {topologyKey: zone, maxSkew: 1000000, minDomains: 2, whenUnsatisfiable: DoNotSchedule}
    affinity:
      podAffinity: &terms
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 7, podAffinityTerm: {topologyKey: zone}}]
      podAntiAffinity: *terms
  - name: one-exception
    except: {hostNetwork: true, selectsNodes: true}
    remove: {nodeSelector: old}";

pub fn a_policy_as_a_map_keeps_its_numbers_and_booleans(podplacer: &Release) {
    podplacer.delete_policy("language");
    podplacer.change_policy(|| podplacer.upgrade(&json!({"policy": yaml(POLICY)})));

    let placed = podplacer.cluster.admits(&pod("probe", "web").labelled("app=web"));
    assert_eq!(placed.applied_rules(), "map,one-exception");
    assert_eq!(placed["metadata"]["annotations"]["home"], "probe");
    let spread = &placed["spec"]["topologySpreadConstraints"][0];
    assert_eq!([&spread["maxSkew"], &spread["minDomains"]], [1_000_000, 2]);
    for kind in ["podAffinity", "podAntiAffinity"] {
        let terms = &placed["spec"]["affinity"][kind];
        assert_eq!(terms["preferredDuringSchedulingIgnoredDuringExecution"][0]["weight"], 7);
    }
}
