//! Values from the workload and its namespace.

use serde_json::{Value, json};

use super::set_up;
use crate::support::{Object, REQUIRED, Release, deployment, pod, wait_until};

const TEAMS: [&str; 3] = ["red", "green", "blue"];

pub fn one_rule_sends_each_team_to_its_pool(podplacer: &Release) {
    let rule = "
- name: teams
  nodeSelector: {pool: $(namespace.labels.team)}
  tolerations: [{key: dedicated, value: $(namespace.labels.team), effect: NoSchedule}]
- name: costs
  annotations: {example.com/payer: $(namespace.annotations.example.com/payer)}";
    let cluster = set_up(podplacer, "teamless", rule);
    for team in TEAMS {
        let taint = format!("dedicated={team}:NoSchedule");
        cluster.add_node_with_cpus(1, team, &format!("pool={team}"), &[&taint]);
        cluster.add_namespace(team, &format!("{REQUIRED},team={team}"));
    }
    for team in TEAMS {
        let pod = cluster.schedule(&deployment(team, "web"));
        assert_eq!(pod["spec"]["nodeName"], team);
        assert_eq!(pod.added_tolerations(), [format!("dedicated={team}:NoSchedule")]);
    }
    let teamless = cluster.schedule(&pod("teamless", "web"));
    assert_eq!((teamless.text("/spec/nodeName"), teamless.applied_rules()), ("anywhere", ""));

    let edit_red = |metadata: Value, pointer, expected| {
        cluster.api.patch("/api/v1/namespaces/red", &json!({"metadata": metadata}));
        wait_until("Pods follow their namespace", || {
            cluster.admits(&pod("red", "probe")).text(pointer) == expected
        });
    };
    edit_red(json!({"labels": {"team": "blue"}}), "/spec/nodeSelector/pool", "blue");
    assert_eq!(cluster.lands_on(&pod("red", "moved")), "blue");
    for payer in ["Sales & Marketing", "$(namespace)"] {
        let annotations = json!({"annotations": {"example.com/payer": payer}});
        edit_red(annotations, "/metadata/annotations/example.com~1payer", payer);
    }
    edit_red(json!({"labels": {"team": null}}), "/spec/nodeSelector/pool", "");
}

pub fn a_value_that_turns_out_invalid_never_reaches_a_patch(podplacer: &Release) {
    let annotations = json!({"metadata": {"annotations": {"wish": "Two words"}}});
    let wishful = pod("wishes", "web").with(annotations);
    let peers = |fields| {
        format!(
            "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: zone, {fields}}}]}}}}"
        )
    };
    for field in [
        "nodeSelector: {pool: $(annotations.wish)}",
        "tolerations: [{key: k, value: $(annotations.wish)}]",
        "priorityClassName: $(annotations.wish)",
        "annotations: {controller.kubernetes.io/pod-deletion-cost: $(annotations.wish)}",
        "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: $(annotations.wish)}}}]",
        &peers("labelSelector: {}, namespaces: [$(annotations.wish)]"),
        &peers("labelSelector: {}, namespaceSelector: {matchLabels: {a: $(annotations.wish)}}"),
    ] {
        let cluster = set_up(podplacer, "wishes", &format!("- {{name: wish, {field}}}"));
        let reply = cluster.api.dry_run(&wishful);
        assert!(reply.warnings.concat().contains("rule wish does not apply"), "{reply:?}");
        assert_eq!(reply.accepted().applied_rules(), "");

        set_up(podplacer, "wishes", &format!("- {{name: wish, onConflict: deny, {field}}}"));
        let refusal = cluster.api.dry_run(&wishful).refused();
        assert!(refusal.contains("rule wish cannot place this workload"), "{refusal}");
    }
}
