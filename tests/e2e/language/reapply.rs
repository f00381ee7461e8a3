//! A placed Job or bare Pod applies again, whichever of these fields a rule has set in it.

use serde_json::{Value, json};

use super::add_priority_class;
use crate::support::{Cluster, Object, REQUIRED, Ran, Release, job, pod, policy, scenarios, yaml};

const RULES: &str = "
- name: all
  onConflict: override
  priorityClassName: high
  annotations: {note: rule}
  remove: {nodeSelector: old, tolerations: old}
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, nodeTaintsPolicy: Honor}
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone}}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {}, matchLabelKeys: [app]}]
- name: same-key
  match: {namespace: '*-same-key'}
  onConflict: override
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}";

/// The ways in which a manifest can have the fields, as parts of a Pod.
const OWN: &str = "
nothing: {}
priority: {spec: {priorityClassName: low}}
same-priority: {spec: {priorityClassName: high}}
annotation: {metadata: {annotations: {other: own}}}
overridden-annotation: {metadata: {annotations: {note: own}}}
removed: {spec: {nodeSelector: {old: a}, tolerations: [{key: old, operator: Exists}]}}
partly-removed:
  spec:
    nodeSelector: {old: a, disk: ssd}
    tolerations: [{key: old, operator: Exists}, {key: own, operator: Exists}]
spread:
  spec:
    topologySpreadConstraints:
      - {topologyKey: rack, maxSkew: 5, whenUnsatisfiable: ScheduleAnyway, labelSelector: &own {matchLabels: {own: a}}}
overridden-spread:
  spec:
    topologySpreadConstraints:
      - {topologyKey: zone, maxSkew: 5, whenUnsatisfiable: ScheduleAnyway, labelSelector: *own, nodeAffinityPolicy: Ignore}
spread-by-the-same-key:
  spec:
    topologySpreadConstraints:
      - {topologyKey: zone, maxSkew: 5, whenUnsatisfiable: DoNotSchedule, labelSelector: *own}
two-spreads-by-one-key:
  spec:
    topologySpreadConstraints:
      - {topologyKey: zone, maxSkew: 5, whenUnsatisfiable: DoNotSchedule, labelSelector: *own}
      - {topologyKey: zone, maxSkew: 4, whenUnsatisfiable: ScheduleAnyway, labelSelector: *own}
two-spreads-the-other-way-round:
  spec:
    topologySpreadConstraints:
      - {topologyKey: zone, maxSkew: 4, whenUnsatisfiable: ScheduleAnyway, labelSelector: *own}
      - {topologyKey: zone, maxSkew: 5, whenUnsatisfiable: DoNotSchedule, minDomains: 2, labelSelector: {matchLabels: {other: a}}}
empty-spread: {spec: {topologySpreadConstraints: []}}
pod-affinity:
  spec:
    affinity:
      podAffinity:
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, podAffinityTerm: {topologyKey: zone, labelSelector: *own}}]
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: *own}]";

fn manifests(namespace: &str) -> Vec<Value> {
    let mut manifests = Vec::new();
    for (name, own) in yaml(OWN).as_object().expect("a map") {
        let own = own.clone().labelled(&format!("app={name}"));
        manifests.push(job(namespace, name).with(json!({"spec": {"template": own}})));
        manifests.push(pod(namespace, name).with(own));
    }
    manifests
}

/// Applies them all, and returns what is stored. A new `round` makes sure of an UPDATE.
fn apply(cluster: &Cluster, namespace: &str, round: &str) -> Vec<Value> {
    let items = manifests(namespace)
        .into_iter()
        .map(|manifest| manifest.labelled(&format!("round={round}")));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items.collect::<Value>()});
    let side = format!("--server-side={}", namespace.starts_with("server"));
    let mut kubectl = cluster.kubectl(&["apply", &side, "--filename=-"]);
    let ran = Ran::with_input(&mut kubectl, list.to_string());
    assert_eq!(ran.status, 0, "{namespace}, round {round}: {}", ran.stderr);

    let placement = |manifest: &Value| {
        let stored = cluster.api.get(&manifest.path());
        let annotations = &stored.template()["metadata"]["annotations"];
        json!({
            "of": stored.path(),
            "spec": stored.template()["spec"],
            "note": annotations["note"],
            "record": annotations["podplacer.io/applied"],
        })
    };
    manifests(namespace).iter().map(placement).collect()
}

fn applies_again(cluster: &Cluster, namespace: &str, round: &str, created: &[Value]) {
    for (after, before) in apply(cluster, namespace, round).iter().zip(created) {
        assert_eq!(after, before);
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn every_field_can_be_applied_again() {
    let mut cluster = Cluster::start();
    add_priority_class(&cluster, "ordinary", json!({"value": 10, "globalDefault": true}));
    add_priority_class(&cluster, "low", json!({"value": 1, "preemptionPolicy": "Never"}));
    add_priority_class(&cluster, "high", json!({"value": 1000}));
    cluster.stop_controllers();
    let podplacer = Release::running(&cluster, &json!({}));
    podplacer.apply_policy("language", &policy(RULES));

    let namespaces = ["server", "server-same-key", "client", "client-same-key"];
    let created = namespaces.map(|namespace| {
        cluster.add_namespace(namespace, REQUIRED);
        let created = apply(&cluster, namespace, "first");
        for placed in &created {
            assert_eq!([&placed["note"], &placed["spec"]["priorityClassName"]], ["rule", "high"]);
            assert_eq!(placed.node_selector().get("old"), None);
        }
        applies_again(&cluster, namespace, "first", &created);
        applies_again(&cluster, namespace, "second", &created);
        created
    });

    scenarios![
        a_job_with_its_own_label_keys_applies_again(&cluster),
        all_apply_again_under_a_new_policy(&podplacer, &namespaces, &created),
        a_real_edit_is_still_refused(&cluster),
    ];
}

fn all_apply_again_under_a_new_policy(
    podplacer: &Release,
    namespaces: &[&str],
    created: &[Vec<Value>],
) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy("language", &policy("- {name: new, priorityClassName: low}"));
    for (namespace, created) in namespaces.iter().zip(created) {
        applies_again(cluster, namespace, "new-policy", created);
    }
}

/// Kubernetes 1.30 drops them. No such Pod applies again on a newer one, with or without podplacer.
fn a_job_with_its_own_label_keys_applies_again(cluster: &Cluster) {
    let term = yaml("{topologyKey: rack, labelSelector: {}, matchLabelKeys: [own]}");
    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let spec = json!({"affinity": {"podAntiAffinity": apart}});
    let manifest = job("server", "own-keys").with_pod_spec(spec);
    let created = cluster.api.apply(&manifest);
    assert_eq!(cluster.api.apply(&manifest.labelled("again=true"))["spec"], created["spec"]);
}

fn a_real_edit_is_still_refused(cluster: &Cluster) {
    let mut manifests = manifests("client");
    manifests
        .retain(|manifest| manifest["kind"] == "Pod" && manifest.name().starts_with("two-spreads"));
    assert_eq!(manifests.len(), 2);
    for mut manifest in manifests {
        manifest["spec"]["topologySpreadConstraints"][0]["maxSkew"] = 9.into();
        let mut kubectl = cluster.kubectl(&["apply", "--filename=-"]);
        let refusal = Ran::with_input(&mut kubectl, manifest.to_string()).exits(1).stderr;
        assert!(refusal.contains("pod updates may not change fields"), "{refusal}");
    }
}
