//! Karpenter's NodePools in a cluster, by the recipe. No Karpenter runs: the test adds the nodes.

use serde_json::{Value, json};

use super::rig::{Rig, requesting, times, wait_for};
use super::{drift, kubeconfig};
use crate::recipes::follow_recipe;
use crate::support::{
    Cluster, Object, Ran, code_block_under, deployment, example_policy, pod, scenarios, wait_until,
    yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn a_node_pool_is_a_node_to_come() {
    let cluster = Cluster::start();
    let rig = Rig::new(&cluster);
    rig.misplace(&[times(2, requesting("600m", deployment("shop", "web")))]);
    rig.podplacer.delete_policy("pools");
    follow_recipe(&rig.podplacer, "karpenter", "karpenter", "shop");
    let run = |line: &str| {
        let files =
            [("kubeconfig", kubeconfig(&cluster)), ("policy.yaml", example_policy("karpenter"))];
        Ran::with_files(line, &files)
    };

    rig.grant("shop", "Permissions", |rules| {
        rules.retain(|rule| !rule.to_string().contains("nodepools"))
    });
    wait_until("the role is in force", || rig.drift_as("shop", "").status == 1);
    assert_eq!(rig.drift_as("shop", "").stderr, "", "a cluster without Karpenter gives no warning");
    run("check --cluster --strict policy.yaml").exits(1);
    run("explain deploy/web -n shop --fail-on unschedulable").exits(1);

    let pools = add_node_pools(&cluster);
    wait_until("the missing right is named", || {
        rig.drift_as("shop", "").stderr.starts_with("warning: NodePools are left out")
    });
    assert_eq!(run("check --cluster --strict policy.yaml").exits(0).stderr, "");
    let page = run("explain deploy/web -n shop --fail-on unschedulable").exits(0).stdout;
    assert!(page.contains("✓ fits NodePool on-demand (0 nodes now)"), "{page}");
    let text = run("drift -n shop").exits(1).stdout;
    assert!(text.contains("a new Pod fits NodePool on-demand (0 nodes now)"), "{text}");
    assert!(text.contains("rollout restart deployment/web"), "{text}");

    rig.kubectl("shop", "label pods --all capacity=spot");
    let text = run("drift -n shop").exits(1).stdout;
    assert!(text.contains("a new Pod fits NodePool spot (0 nodes now)"), "{text}");
    rig.kubectl("shop", "label pods --all capacity-");

    scenarios![
        pods_move_to_a_pool_that_can_grow(&rig, &pools[1]),
        spot_pods_overflow_and_gpu_pods_do_not(&cluster),
    ];
}

fn add_node_pools(cluster: &Cluster) -> Vec<Value> {
    cluster.serve_node_pools();
    let written = code_block_under("docs/recipes/karpenter.md", "The NodePools", "yaml");
    written.split("---\n").map(|pool| cluster.api.create(&yaml(pool))).collect()
}

fn pods_move_to_a_pool_that_can_grow(rig: &Rig, pool: &Value) {
    let cluster = rig.cluster;
    for status in ["{conditions: [{type: Ready, status: 'False'}]}", "{resources: {cpu: 1k}}"] {
        cluster.api.patch(&pool.path(), &json!({"status": yaml(status)}));
        rig.assert_leaves("shop", "no node fits a new Pod");
        cluster.api.patch(&pool.path(), &json!({"status": null}));
    }
    let limits = &pool["spec"]["limits"];
    cluster.api.patch(&pool.path(), &json!({"spec": {"limits": {"cpu": 1}}}));
    let tried = rig.evict("shop", "--dry-run").exits(1).stdout;
    assert!(tried.contains("(NodePool on-demand has too little cpu)"), "{tried}");
    assert!(tried.ends_with("it would move 1 Pod, and leave 1.\n"), "{tried}");
    cluster.api.patch(&pool.path(), &json!({"spec": {"limits": limits}}));

    let tried = rig.evict("shop", "--dry-run").exits(0).stdout;
    assert_eq!(tried.matches(": it fits NodePool on-demand (0 nodes now)").count(), 2, "{tried}");

    let run = rig.start_evicting("shop", "");
    wait_for(&run, 1, "has no node yet");
    cluster.add_node("on-demand-1", "karpenter.sh/nodepool=on-demand", &[]);
    assert_eq!(rig.finish("shop", &run), Some(0), "{}", run.output());
    assert_eq!(run.output().matches(" to on-demand-1, as").count(), 2, "{}", run.output());
    drift(cluster, "-n shop", "").exits(0);
}

fn spot_pods_overflow_and_gpu_pods_do_not(cluster: &Cluster) {
    let asking = |name: &str, limits: Value| {
        let container = json!({"name": "a", "image": "a", "resources": {"limits": limits}});
        pod("shop", name)
            .labelled("capacity=spot")
            .with_pod_spec(json!({"containers": [container]}))
    };
    cluster.add_node_with_cpus(
        2,
        "spot-1",
        "karpenter.sh/nodepool=spot",
        &["capacity=spot:NoSchedule"],
    );
    let gpu =
        cluster.add_node("gpu-1", "karpenter.sh/nodepool=gpu", &["nvidia.com/gpu:NoSchedule"]);
    let cards = json!({"nvidia.com/gpu": 1});
    cluster.api.patch(
        &format!("{}/status", gpu.path()),
        &json!({"status": {"capacity": cards, "allocatable": cards}}),
    );

    // The scheduler has seen both nodes once it has used the later one.
    assert_eq!(cluster.lands_on(&asking("train", cards)), "gpu-1");
    assert_eq!(cluster.lands_on(&pod("shop", "steady")), "on-demand-1");
    assert_eq!(cluster.lands_on(&asking("first", json!({"cpu": 1.5}))), "spot-1");
    assert_eq!(cluster.lands_on(&asking("second", json!({"cpu": 1.5}))), "on-demand-1");
}
