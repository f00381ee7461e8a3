//! What `--evict` will not lose or take down unless it is told to, and where it will not send a Pod.

use serde_json::{Value, json};

use super::rig::{
    Rig, annotated, apart_from, recreated, requesting, times, wait_for, with_scratch,
};
use super::{drift, run_in_shell};
use crate::support::{Cluster, Object, deployment, pod, scenarios, wait_until, yaml};

const HOST: &str = "kubernetes.io/hostname";

#[test]
#[ignore = "needs a control plane: make test"]
fn nothing_is_lost_or_stranded_without_a_flag() {
    let cluster = Cluster::start();
    let rig = Rig::new(&cluster);

    scenarios![
        each_flag_lifts_its_own_reason(&rig),
        a_pending_pod_has_nothing_to_lose(&rig),
        the_last_ready_replica_stays(&rig),
        a_recreate_deployment_gets_a_restart_only_if_that_is_safe(&rig),
        room_is_promised_once(&rig),
        anti_affinity_rules_a_node_out(&rig),
        affinity_and_host_ports_rule_a_node_out(&rig),
        one_pod_finds_out_whether_a_node_comes(&rig),
    ];
    if !cluster.is_1_30() {
        a_shared_device_keeps_its_pods(&rig);
    }
}

/// The apps whose Pods a run has moved, and the reasons for which it has left the others.
fn outcome(rig: &Rig, namespace: &str, flags: &str) -> (Vec<String>, Vec<String>) {
    let eviction = rig.evict(namespace, &format!("{flags} -o json")).json()["eviction"].take();
    let app = |pod: &Value| pod.text("/name").split('-').next().unwrap_or_default().to_owned();
    let reasons = eviction.items("/left").iter().map(|pod| pod.text("/reason").to_owned());
    (eviction.items("/moved").iter().map(app).collect(), reasons.collect())
}

fn each_flag_lifts_its_own_reason(rig: &Rig) {
    let one = |name| deployment("flags", name);
    rig.misplace(&[
        annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false", one("autoscaler")),
        one("critical").with_pod_spec(yaml("priorityClassName: system-cluster-critical")),
        annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", "", one("descheduler")),
        annotated("karpenter.sh/do-not-disrupt", "true", one("karpenter")),
        annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true", one("plain")),
        with_scratch(one("scratch")),
    ]);
    rig.assert_leaves(
        "flags",
        "it is its owner's only ready replica (to move it anyway: --allow-downtime)",
    );

    let (moved, reasons) = outcome(rig, "flags", "--allow-downtime");
    assert_eq!(moved, ["plain"]);
    let opt_out = |cause| format!("it has {cause} (to move it anyway: --ignore-opt-outs)");
    assert_eq!(
        reasons,
        [
            opt_out("cluster-autoscaler.kubernetes.io/safe-to-evict=false"),
            opt_out("priority class system-cluster-critical"),
            opt_out("descheduler.alpha.kubernetes.io/prefer-no-eviction"),
            opt_out("karpenter.sh/do-not-disrupt"),
            "the data in its emptyDir cache would be lost (to move it anyway: --delete-emptydir-data)".into(),
        ]
    );
    let text = drift(rig.cluster, "-n flags", "").exits(1).stdout;
    assert!(text.contains("! a new Pod would not have the data in emptyDir cache"), "{text}");
    assert!(!text.contains("restart deployment/scratch"), "{text}");

    let (moved, _) =
        outcome(rig, "flags", "--allow-downtime --ignore-opt-outs --max-unavailable 4");
    assert_eq!(moved.len(), 4);
    assert!(!moved.contains(&"scratch".into()));
    assert_eq!(outcome(rig, "flags", "--allow-downtime --delete-emptydir-data").0, ["scratch"]);
}

fn a_pending_pod_has_nothing_to_lose(rig: &Rig) {
    rig.assign("pending", "typo");
    let guarded = annotated("karpenter.sh/do-not-disrupt", "true", deployment("pending", "web"));
    rig.cluster.api.create(&with_scratch(guarded));
    wait_until("there is a Pod", || rig.uids("pending").len() == 1);
    rig.assign("pending", "new");
    assert_eq!(outcome(rig, "pending", "").0, ["web"]);
}

fn the_last_ready_replica_stays(rig: &Rig) {
    rig.misplace(&[times(2, deployment("last", "web"))]);
    let before = rig.uids("last");
    let run = rig.start_evicting("last", "--max-unavailable 2");
    wait_for(&run, 1, "waiting: it is its owner's only ready replica");
    assert_eq!(rig.uids("last").intersection(&before).count(), 1);
    assert_eq!(rig.finish("last", &run), Some(0), "{}", run.output());
}

fn a_recreate_deployment_gets_a_restart_only_if_that_is_safe(rig: &Rig) {
    rig.misplace(&[times(2, requesting("600m", recreated(deployment("recreate", "web"))))]);
    rig.assign("recreate", "typo");
    rig.assert_leaves("recreate", "Nor is a restart safe: no node fits a new Pod");
    let text = drift(rig.cluster, "-n recreate", "").exits(1).stdout;
    assert!(text.contains("no current node fits") && !text.contains("kubectl"), "{text}");

    rig.cluster.add_node_with_cpus(1, "for-one", "pool=for-one", &[]);
    rig.assign("recreate", "for-one");
    rig.assert_leaves("recreate", "Nor is a restart safe: the nodes that fit lack room");

    rig.assign("recreate", "new");
    let text = drift(rig.cluster, "-n recreate", "").exits(1).stdout;
    assert!(text.contains("stop all of its Pods at once") && !text.contains("kubectl"), "{text}");
    let all = "--allow-downtime --ignore-opt-outs --delete-emptydir-data --expect-scale-up";
    let (moved, reasons) = outcome(rig, "recreate", all);
    assert!(moved.is_empty());
    let (_, command) = reasons[0].split_once("To move it: ").expect("a command");
    run_in_shell(rig.cluster, command);
    wait_until("both Pods have moved", || {
        rig.cluster.play_kubelets("recreate");
        let pods = rig.cluster.pods_in("recreate");
        pods.iter().filter(|pod| pod["spec"]["nodeName"] == "new-a").count() == 2
    });
}

/// The dry run and then the real run each move `apps`, and leave one Pod for a reason with `words`.
#[track_caller]
fn assert_moves_only(rig: &Rig, namespace: &str, apps: &[&str], words: &str) {
    for flags in ["--allow-downtime --dry-run", "--allow-downtime --max-unavailable 2"] {
        let (moved, reasons) = outcome(rig, namespace, flags);
        assert_eq!(moved, apps, "{flags}: {reasons:?}");
        assert!(matches!(&reasons[..], [only] if only.contains(words)), "{flags}: {reasons:?}");
    }
}

fn room_is_promised_once(rig: &Rig) {
    rig.cluster.add_node_with_cpus(2, "small", "pool=small", &[]);
    rig.cluster.add_namespace("unplaced", "");
    let stranger = requesting("500m", pod("unplaced", "stranger"));
    rig.cluster.api.create(&stranger.with_pod_spec(json!({"nodeName": "small"})));
    rig.misplace(&[times(3, requesting("750m", deployment("room", "web")))]);
    rig.assign("room", "small");
    let words = "(small has too little cpu) (to move it anyway: --expect-scale-up)";
    assert_moves_only(rig, "room", &["web", "web"], words);
}

fn anti_affinity_rules_a_node_out(rig: &Rig) {
    rig.misplace(&[times(2, apart_from("web", HOST, deployment("pair", "web")))]);
    assert_moves_only(rig, "pair", &["web"], "required anti-affinity");

    // The Pod that objects stays in the old pool, in the only zone that the new pool has.
    let in_zone = |zone| json!({"nodeSelector": {"zone": zone}});
    rig.misplace(&[
        apart_from("web", "zone", deployment("zones", "db")).with_pod_spec(in_zone("a"))
    ]);
    rig.assign("zones", "old");
    assert_eq!(rig.cluster.lands_on(&deployment("zones", "web")), "old-b");
    rig.assign("zones", "new");
    assert_moves_only(rig, "zones", &["db"], "required anti-affinity");
}

fn affinity_and_host_ports_rule_a_node_out(rig: &Rig) {
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let together = json!({"affinity": {"podAffinity": required}});
    rig.misplace(&[times(2, deployment("together", "web").with_pod_spec(together))]);
    let (moved, reasons) = outcome(rig, "together", "--allow-downtime");
    assert!(moved.is_empty() && reasons.len() == 2, "{reasons:?}");
    assert!(reasons.iter().all(|reason| reason.contains("required Pod affinity")), "{reasons:?}");

    let listening =
        yaml("containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}]");
    rig.misplace(&[times(2, deployment("ports", "web").with_pod_spec(listening))]);
    assert_moves_only(rig, "ports", &["web"], "a host port of the new Pod is taken");
}

fn a_shared_device_keeps_its_pods(rig: &Rig) {
    rig.assign("device", "old");
    for object in [
        "{kind: DeviceClass, metadata: {name: card}, spec: {}}",
        "{kind: ResourceSlice, metadata: {name: old-a}, spec: {driver: cards.example.com, \
         nodeName: old-a, pool: {name: old-a, resourceSliceCount: 1}, devices: [{name: one}]}}",
        "{kind: ResourceClaim, metadata: {name: card, namespace: device}, \
         spec: {devices: {requests: [{name: card, exactly: {deviceClassName: card}}]}}}",
    ] {
        rig.cluster.api.create(&yaml(object).with(json!({"apiVersion": "resource.k8s.io/v1"})));
    }
    let claiming = yaml("resourceClaims: [{name: card, resourceClaimName: card}]");
    rig.misplace(&[times(2, deployment("device", "web").with_pod_spec(claiming))]);
    rig.assert_leaves("device", "its ResourceClaim card stays on its node while web-");
}

fn one_pod_finds_out_whether_a_node_comes(rig: &Rig) {
    rig.misplace(&["api", "web"].map(|name| times(2, deployment("scout", name))));
    rig.assign("scout", "later");
    rig.assert_leaves("scout", "no node fits a new Pod (to move it anyway: --expect-scale-up)");

    let tried = rig.evict("scout", "--expect-scale-up --dry-run").exits(0).stdout;
    assert_eq!(tried.matches("stays Pending unless an autoscaler").count(), 4, "{tried}");

    let before = rig.uids("scout");
    let hopeful = "--expect-scale-up --max-unavailable 3";
    let stopped = rig.evict("scout", &format!("{hopeful} --timeout 3s -o json")).exits(1).json();
    assert_eq!(stopped["eviction"]["stopped"], "timedOut");
    assert_eq!(rig.uids("scout").intersection(&before).count(), 3);

    // Another run does not send a second Pod after the first.
    let run = rig.start_evicting("scout", hopeful);
    wait_for(&run, 2, "is unschedulable");
    assert_eq!(rig.uids("scout").intersection(&before).count(), 3);
    rig.cluster.add_node("later-1", "pool=later", &[]);
    assert_eq!(rig.finish("scout", &run), Some(0), "{}", run.output());
}
