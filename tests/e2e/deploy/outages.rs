//! What the cluster does while podplacer or the API server is down, and how each recovers.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{MUTATING, VALIDATING, alerts, follow_the_docs, pool_in, pool_policy, wait_for_pool};
use crate::support::{
    Cluster, ENABLED, Object, Proxy, REQUIRED, Release, Server, deployment, eventually,
    in_parallel, job, pod, read, scenarios, wait_until,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn an_outage_blocks_only_what_it_must() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({"policy": pool_policy("a")}));
    release.start_replica();
    for (namespace, label) in [("lenient", ENABLED), ("strict", REQUIRED), ("ci", REQUIRED)] {
        cluster.add_namespace(namespace, label);
        wait_for_pool(&cluster, namespace, "a");
    }
    let placed = [job("strict", "placed"), pod("strict", "placed")]
        .map(|workload| cluster.api.create(&workload));
    assert!(placed.iter().all(|workload| workload.applied_rules() == "pool"));

    scenarios![
        a_daemon_sets_label_exempts_nothing_else(&cluster),
        kill_every_replica(&release),
        a_daemon_sets_pod_never_waits_for_podplacer(&cluster),
        the_label_decides(&cluster),
        what_is_never_placed_is_never_blocked(&cluster),
        updates_and_deletions_go_on(&cluster, &placed),
        a_restart_recovers(&release),
        kill_every_replica(&release),
        the_documented_switches_work(&release),
        watches_resume_after_an_api_server_restart(&release),
        alerts::alerts_and_docs_name_only_real_metrics(&release),
        an_uninstall_ends_the_outage(&release),
    ];
}

fn an_uninstall_ends_the_outage(release: &Release) {
    let cluster = release.cluster;
    kill_every_replica(release);
    release.uninstall();
    wait_for_pool(cluster, "strict", "");
    for collection in [MUTATING, VALIDATING] {
        assert_eq!(cluster.api.list(collection), [] as [Value; 0]);
    }
}

fn kill_every_replica(release: &Release) {
    release.replicas().iter().for_each(|replica| replica.kill());
    assert_eq!(pool_in(release.cluster, "strict"), None);
}

fn a_daemon_sets_label_exempts_nothing_else(cluster: &Cluster) {
    for workload in [pod("lenient", "copy"), job("lenient", "copy")] {
        let placed = cluster.admits(&workload.labelled("pod-template-generation=1"));
        assert_eq!(placed.applied_rules(), "pool");
    }
    let pinned = pod("lenient", "pinned").with_pod_spec(json!({"nodeName": "node"}));
    assert_eq!(cluster.admits(&pinned).node_selector(), &Value::Null);
}

/// The Pods come from Kubernetes' own controller, since the registration relies on their labels.
fn a_daemon_sets_pod_never_waits_for_podplacer(cluster: &Cluster) {
    let failed_calls = || {
        let exported = cluster.api.get("/metrics");
        // The preview is of the DaemonSet itself, and not of its Pods.
        let is_failure = |line: &&str| {
            line.starts_with("apiserver_admission_webhook_fail_open") && !line.contains("preview")
        };
        exported.text("").lines().filter(is_failure).map(String::from).collect::<Vec<_>>()
    };
    let node = cluster.add_node("node", "", &[]);
    let before = failed_calls();
    for namespace in ["lenient", "strict"] {
        let agent = deployment(namespace, "agent").with(json!({"kind": "DaemonSet"}));
        let agent = cluster.api.create(&agent);
        eventually("the DaemonSet has its Pod", || cluster.pods_of(&agent).pop());
        cluster.api.delete(&agent.path());
    }
    assert_eq!(failed_calls(), before);
    cluster.api.delete(&node.path());
}

fn the_label_decides(cluster: &Cluster) {
    for workload in [pod("lenient", "new"), job("lenient", "new")] {
        assert_eq!(cluster.api.create(&workload).node_selector(), &Value::Null);
        let refusal = cluster.api.try_create(&workload.within("strict")).refused();
        assert!(refusal.contains("failed calling webhook \"required.podplacer.io\""), "{refusal}");
    }

    // Two alerts rest on the API server's own account of this.
    let exported = cluster.api.get("/metrics");
    let rules = read("deploy/helm/podplacer/alerts.yaml");
    let selectors: Vec<_> =
        (rules.split(['(', '}'])).filter(|part| part.starts_with("apiserver_")).collect();
    assert_eq!(selectors.len(), 2);
    for selector in selectors {
        let selects =
            |line: &str| selector.split(['{', ',']).all(|part| line.contains(part.trim()));
        assert!(exported.text("").lines().any(selects), "no series for {selector}");
    }
}

fn what_is_never_placed_is_never_blocked(cluster: &Cluster) {
    for namespace in ["kube-system", "podplacer-system", "kube-public"] {
        cluster.add_namespace(namespace, REQUIRED);
    }
    // The API server's cache of namespaces learns of changes in order, so the last vouches for all.
    wait_until("the API server has seen the labels", || {
        let reply = cluster.api.dry_run(&pod("kube-public", "witness"));
        !reply.is_success() && reply.refused().contains("failed calling webhook")
    });
    let on_a_node = json!({"nodeName": "node"});
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "hash"}}});
    let daemon_set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "cni", "uid": "1"}});
    for workload in [
        pod("kube-system", "dns"),
        pod("podplacer-system", "itself"),
        pod("default", "not-opted-in"),
        pod("strict", "cni").owned_by(&daemon_set),
        pod("strict", "mirror").with(mirror).with_pod_spec(on_a_node.clone()),
        pod("strict", "pinned").with_pod_spec(on_a_node.clone()),
        job("strict", "pinned").with_pod_spec(on_a_node),
    ] {
        cluster.api.dry_run(&workload).accepted();
    }
}

fn updates_and_deletions_go_on(cluster: &Cluster, placed: &[Value]) {
    for path in placed.iter().map(Object::path) {
        let held = json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["test.example/hold"]}});
        cluster.api.patch(&path, &held);
        cluster.api.delete(&path);
        cluster.api.patch(&path, &json!({"metadata": {"finalizers": null}}));
        wait_until("it is deleted", || cluster.api.find(&path).is_none());
    }
}

fn a_restart_recovers(release: &Release) {
    let cluster = release.cluster;
    // A policy can be repaired meanwhile, and a controller retries the Pod that was refused.
    let repair = release.policy_config_map("repair", &pool_policy("b"));
    cluster.api.create(&repair);
    let waiting = cluster.api.create(&deployment("strict", "waiting"));

    release.start_replica();
    wait_for_pool(cluster, "strict", "b");
    wait_for_pool(cluster, "lenient", "b");
    let pod = eventually("the Deployment has its Pod", || cluster.pods_of(&waiting).pop());
    assert_eq!(pod.node_selector()["pool"], "b");
    release.delete_policy("repair");
}

fn the_documented_switches_work(release: &Release) {
    let cluster = release.cluster;
    follow_the_docs(cluster, "operations", "Let one namespace through");
    wait_for_pool(cluster, "ci", "");
    assert_eq!(pool_in(cluster, "strict"), None);

    follow_the_docs(cluster, "operations", "Turn it off");
    wait_for_pool(cluster, "strict", "");

    let replica = release.spawn_replica(|_| {});
    wait_until("the replica has its policy", || {
        replica.metrics().get("policy_rules", "") == Some(1)
    });
    assert!(!replica.is_ready(), "no registration trusts it yet");
    follow_the_docs(cluster, "operations", "Turn it on again");
    wait_for_pool(cluster, "strict", "a");
}

/// Changes the object of every watch after the restart, and sees each change take effect.
fn watches_resume_after_an_api_server_restart(release: &Release) {
    let (cluster, api) = (release.cluster, &release.cluster.api);
    let controller = deployment("default", "controller").with(json!({"spec": {"replicas": 0}}));
    let move_controller = |pool| {
        api.apply(&controller.clone().with_pod_spec(json!({"nodeSelector": {"pool": pool}})))
    };
    let follow = |team| {
        let rule = json!({
            "name": "follow",
            "match": {"namespaceSelector": format!("team={team}")},
            "inheritFrom": {"deployment": "default/controller"},
        });
        release.apply_policy("watched", &json!({"version": 1, "rules": [rule]}).to_string());
    };
    move_controller("before");
    cluster.add_namespace("strict", &format!("{REQUIRED},team=red"));
    follow("red");
    wait_for_pool(cluster, "strict", "before");

    let replica = release.replica();
    cluster.stop_api_server();
    wait_until("the outage shows", || {
        replica.metrics().get("watch_healthy", "watch=configmaps") == Some(0)
    });
    assert!(replica.is_ready());
    cluster.start_api_server();

    move_controller("after");
    wait_for_pool(cluster, "strict", "after");
    cluster.add_namespace("strict", &format!("{REQUIRED},team=blue"));
    wait_for_pool(cluster, "strict", "a");
    follow("blue");
    wait_for_pool(cluster, "strict", "after");

    let secret = "/api/v1/namespaces/podplacer-system/secrets/podplacer-tls";
    api.delete(secret);
    wait_until("the Secret is back", || api.find(secret).is_some());
    let bundle = "/webhooks/0/clientConfig/caBundle";
    for path in [MUTATING, VALIDATING].map(|collection| format!("{collection}/podplacer")) {
        let before = api.get(&path);
        let clear = json!([{"op": "remove", "path": bundle}]);
        api.send("PATCH", &path, "application/json-patch+json", &clear).accepted();
        wait_until("caBundle is back", || api.get(&path).text(bundle) == before.text(bundle));
    }
    wait_until("every watch is healthy", || {
        replica.metrics().series("watch_healthy").iter().all(|(_, healthy)| *healthy > 0.0)
    });
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_connection_that_dies_in_silence_is_noticed_and_replaced() {
    let cluster = Cluster::start();
    cluster.add_namespace("apps", REQUIRED);
    let rules = json!([
        {"name": "namespace", "match": {"namespaceSelector": "a=b"}, "nodeSelector": {"a": "b"}},
        {"name": "owner", "match": {"owner": {"selector": "a=b"}}, "inheritFrom": {"deployment": "a/b"}},
    ]);
    let values = json!({"policy": json!({"version": 1, "rules": rules}).to_string()});
    let release = Release::install(&cluster, "podplacer", "podplacer-system", &values);
    let network = Proxy::to(cluster.address);
    let kubeconfig = format!("--kubeconfig={}", release.kubeconfig_via(network.address).display());
    let replica = release.spawn_replica(|arguments| arguments.push(kubeconfig));
    release.wait_until_routed_to(&replica);
    release.wait_until_called_for("apps");
    wait_until("every watch is healthy", || {
        replica.metrics().count("watch_healthy", "") == WATCHES
    });

    a_quiet_watch_resumes_without_a_new_list(&cluster, &replica);

    fill_the_pool(&cluster, &network);
    network.drop_silently();
    let dropped = Instant::now();
    release.apply_policy("edit", &pool_policy("b"));
    wait_until("every watch has noticed", || failures(&replica, "silent") >= WATCHES);
    assert!(dropped.elapsed() < Duration::from_secs(30), "it took {:?}", dropped.elapsed());
    wait_until("every watch is healthy", || {
        replica.metrics().count("watch_healthy", "") == WATCHES
    });

    let unanswered = failures(&replica, "no answer");
    network.pass_only_handshakes();
    network.drop_silently();
    wait_until("no watch is healthy", || replica.metrics().count("watch_healthy", "") == 0);
    wait_until("lists go unanswered", || failures(&replica, "no answer") >= unanswered + WATCHES);
    assert!(replica.metrics().count("watch_healthy", "") == 0 && replica.is_ready());
    network.resume();
    release.apply_policy("edit", &pool_policy("c"));
}

/// ConfigMaps, namespaces, a Deployment, the Secret and two registrations.
const WATCHES: i64 = 6;

fn failures(replica: &Server, cause: &str) -> i64 {
    let log = replica.log().into_iter();
    let failed =
        |line: &Value| line["message"] == "watch failed" && line.text("/error").contains(cause);
    log.filter(failed).count().try_into().expect("the log is short")
}

fn a_quiet_watch_resumes_without_a_new_list(cluster: &Cluster, replica: &Server) {
    let requests = |verb: &str| -> u64 {
        let (exported, verb) = (cluster.api.get("/metrics"), format!("verb=\"{verb}\""));
        let parts =
            ["apiserver_request_total{", "resource=\"configmaps\"", "scope=\"namespace\"", &verb];
        let series =
            exported.text("").lines().filter(|line| parts.iter().all(|part| line.contains(part)));
        series.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum()
    };
    let (lists, watches) = (requests("LIST"), requests("WATCH"));
    wait_until("two watch requests have ended", || requests("WATCH") >= watches + 2);
    assert!(lists > 0 && requests("LIST") == lists);
    assert_eq!(failures(replica, ""), 0);
}

/// Look-ups that are all in flight at once leave a connection each.
fn fill_the_pool(cluster: &Cluster, network: &Proxy) {
    network.stall();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_secs(1));
            network.resume();
        });
        in_parallel(16, |index| {
            let owner =
                job("apps", &format!("owner-{index}")).with(json!({"metadata": {"uid": "1"}}));
            cluster.api.dry_run(&pod("apps", "pod").owned_by(&owner));
        });
    });
}
