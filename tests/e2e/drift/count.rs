//! The server's own count of drift.

use std::sync::mpsc;

use serde_json::json;

use super::drift;
use crate::support::{
    Cluster, ENABLED, Object, Proxy, Ran, Release, Server, Signal, Webhook, deployment, pod,
    policy, wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn the_server_counts_drift_by_namespace() {
    let cluster = Cluster::start();
    let podplacer = Release::running(&cluster, &json!({}));
    let in_share = format!("{ENABLED},share=ours");
    for (namespace, labels) in [
        ("shop", &*in_share),
        ("bank", &in_share),
        ("podplacer-system", &in_share),
        ("theirs", ENABLED),
        ("plain", "share=ours"),
    ] {
        cluster.add_namespace(namespace, labels);
        cluster.api.create(&pod(namespace, "app"));
    }
    cluster.api.create(&deployment("shop", "web"));
    wait_until("it has a Pod", || cluster.pods_in("shop").len() == 2);
    podplacer.apply_policy("all", &policy("- {name: all, nodeSelector: {pool: db}}"));
    cluster.api.create(&pod("shop", "placed"));

    // The chart's arguments, at first without its rights.
    let values = yaml(
        "{drift: {enabled: true, interval: 1s}, namespaceSelector: {matchLabels: {share: ours}}}",
    );
    let allow_counting = || podplacer.upgrade(&values);
    let forbid_counting = || podplacer.upgrade(&json!({}));
    allow_counting();
    let replica = podplacer.spawn_replica(|_| forbid_counting());
    let failure = replica.wait_for_log(|line| line["message"] == "drift not counted");
    assert!(failure.text("/error").contains("forbidden"), "{failure}");
    wait_for_counts(&replica, 0, &[]);
    replica.wait_until_ready();

    allow_counting();
    wait_for_counts(&replica, 1, &[("bank", 1), ("shop", 2)]);
    let report = drift(&cluster, "--namespace-selector share=ours -o json", "").json();
    assert_eq!(report["podsDrifted"], 3);
    cluster.api.delete(&pod("bank", "app").path());
    wait_for_counts(&replica, 1, &[("shop", 2)]);

    forbid_counting();
    wait_for_counts(&replica, 0, &[("shop", 2)]);
    allow_counting();
    podplacer.apply_policy(
        "all",
        &policy("- {name: all, match: {name: placed}, nodeSelector: {pool: db}}"),
    );
    wait_for_counts(&replica, 1, &[]);

    assert!(!podplacer.replica().metrics().0.contains("podplacer_drift"), "it is off by default");
    a_count_that_hangs_holds_up_no_review(&cluster);
}

#[track_caller]
fn wait_for_counts(replica: &Server, healthy: i64, counts: &[(&str, i64)]) {
    wait_until(&format!("the counts are {counts:?}"), || {
        let metrics = replica.metrics();
        metrics.get("drift_count_healthy", "") == Some(healthy)
            && metrics.series("drifted_pods").len() == counts.len()
            && counts.iter().all(|(namespace, count)| {
                metrics.get("drifted_pods", &format!("pod_namespace={namespace}")) == Some(*count)
            })
    });
}

fn a_count_that_hangs_holds_up_no_review(cluster: &Cluster) {
    let (backend, (connected, connections)) = (cluster.address, mpsc::channel());
    let proxy =
        Proxy::start((backend.ip(), 0).into(), move || connected.send(()).ok().map(|()| backend));
    proxy.stall();
    let kubeconfig = cluster.write_kubeconfig(proxy.address, "unused", "default");
    let rules = policy("- {name: all, nodeSelector: {pool: db}}");
    let webhook = Webhook::serving_with(rules, |command| {
        command.env("KUBECONFIG", kubeconfig).env("PODPLACER_DRIFT_INTERVAL", "1h");
    });
    wait_until("the count has connected", || connections.try_recv().is_ok());
    assert_eq!(webhook.admit(&pod("shop", "new")).applied_rules(), "all");
    wait_for_counts(&webhook, 0, &[]);
    webhook.signal(Signal::INT);
    assert!(webhook.wait_for_exit().success());
}

#[test]
fn counting_needs_a_cluster_and_an_interval() {
    let (files, _) = Webhook::files("version: 1");
    let serve = |flag: &str| Ran::from(Webhook::command(&files).arg(flag));
    serve("--drift-interval=1m").fails_with(&["--drift-interval", "cannot connect to a cluster"]);
    serve("--drift-interval=0s").fails_with(&["from 1s to 24h"]);
    serve("--drift-namespace-selector=a=b").fails_with(&["required", "--drift-interval"]);
}
