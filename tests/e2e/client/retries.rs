//! Throttling, cut connections and expired lists. A server in front of the real one picks the moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::Laptop;
use super::site::{self, answer};
use crate::support::{
    Api, Cluster, ENABLED, Object, Webhook, eventually, in_parallel, job, pod, policy, review,
    scenarios,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn a_passing_failure_ends_no_command() {
    let mut cluster =
        Cluster::start_with(&["--watch-cache=false", "--etcd-compaction-interval=1s"]);
    cluster.add_namespace("apps", ENABLED);
    cluster.stop_controllers();

    scenarios![
        a_command_retries_as_kubectl_does(&cluster),
        a_review_retries_only_within_its_deadline(&cluster),
        a_command_goes_on_from_an_expired_page(&cluster),
        a_watch_lists_again_without_pages(&cluster),
    ];
}

/// A laptop whose calls pass through `intercept`, which may answer a GET in the API server's place.
fn behind(
    cluster: &Cluster,
    intercept: impl Fn(&Api, &str) -> Option<String> + Send + Sync + 'static,
) -> Laptop {
    let api = cluster.api.clone();
    let front = site::serve(None, move |call| {
        intercept(&api, &call.path).unwrap_or_else(|| {
            let reply = api.try_send("GET", &call.path, "application/json", Vec::new());
            reply.map(|reply| answer(reply.status, "", &reply.body)).unwrap_or_default()
        })
    });
    Laptop::new(cluster).with_cluster(json!({"server": format!("http://{front}")}))
}

/// Gives `failure` to the first `times` calls whose path has `resource`, and counts them all.
fn failing(
    cluster: &Cluster,
    resource: &'static str,
    times: usize,
    failure: String,
) -> (Laptop, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&calls);
    let laptop = behind(cluster, move |_, path| {
        (path.contains(resource) && count.fetch_add(1, SeqCst) < times).then(|| failure.clone())
    });
    (laptop, calls)
}

fn busy(status: u16, seconds: u32) -> String {
    answer(status, &format!("Retry-After: {seconds}\r\n"), &json!("Too many requests"))
}

fn a_command_retries_as_kubectl_does(cluster: &Cluster) {
    let without_a_time = answer(429, "", &json!("Too many requests"));
    for (times, failure, works, attempts) in [
        (10, busy(429, 0), true, 11),
        (11, busy(429, 0), false, 11),
        (1, busy(503, 1), true, 2),
        (1, without_a_time, false, 1),
        (1, busy(403, 0), false, 1),
    ] {
        for run in [Laptop::podplacer, Laptop::kubectl] {
            let (laptop, calls) = failing(cluster, "/nodes", times, failure.clone());
            let ran = run(&laptop);
            assert_eq!(
                (ran.status == 0, calls.load(SeqCst)),
                (works, attempts),
                "{failure} {ran:?}"
            );
        }
    }
    let cut = String::new();
    failing(cluster, "/nodes", 1, cut).0.podplacer().exits(0);
    let list = answer(200, "", &json!({"metadata": {}, "items": []}));
    let (laptop, calls) = failing(cluster, "/nodes", 1, list[..list.len() - 5].into());
    laptop.podplacer().fails_with(&["nodes"]);
    assert_eq!(calls.load(SeqCst), 1, "an answer that is cut off midway is not asked for again");
    // Waiting is no part of a call's own 10 s. But an hour would look like a hang.
    failing(cluster, "/nodes", 1, busy(429, 11)).0.podplacer().exits(0);
    failing(cluster, "/nodes", 1, busy(429, 3600)).0.podplacer().fails_with(&["Too many requests"]);
}

fn serving(laptop: &Laptop, rules: &str) -> Webhook {
    Webhook::serving_with(policy(rules), |command| _ = command.env("KUBECONFIG", laptop.path()))
}

fn a_review_retries_only_within_its_deadline(cluster: &Cluster) {
    let owner = cluster.api.create(&job("apps", "owner").labelled("a=b"));
    let its_pod = pod("apps", "web").owned_by(&owner);
    let rules = "- {name: a, match: {owner: {selector: a=b}}, nodeSelector: {pool: a}}";

    let (laptop, _) = failing(cluster, "/jobs/", 2, busy(429, 0));
    assert_eq!(serving(&laptop, rules).admit(&its_pod).node_selector()["pool"], "a");

    let (laptop, calls) = failing(cluster, "/jobs/", 1, busy(429, 3));
    let webhook = serving(&laptop, rules);
    let answer = webhook.connect().post("/mutate", review(&its_pod).to_string().as_bytes());
    assert!(answer.status >= 500 && answer.body.contains("Too many requests"), "{}", answer.body);
    assert_eq!(calls.load(SeqCst), 1);
}

/// Holds back the first call for a later page of `resource`, until etcd has compacted its list away.
fn expiring(cluster: &Cluster, resource: &'static str) -> (Laptop, Arc<AtomicBool>) {
    let has_expired = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&has_expired);
    let laptop = behind(cluster, move |api, path| {
        if !path.contains(resource) || !path.contains("continue=") || flag.load(SeqCst) {
            return None;
        }
        let gone = eventually("the list expires", || {
            let tick = json!({"metadata": {"annotations": {"at": jiff::Timestamp::now()}}});
            api.patch("/api/v1/namespaces/default", &tick);
            Some(api.send("GET", path, "application/json", &Value::Null))
                .filter(|reply| reply.status == 410)
        });
        flag.store(true, SeqCst);
        Some(answer(410, "", &gone.body))
    });
    (laptop, has_expired)
}

fn a_command_goes_on_from_an_expired_page(cluster: &Cluster) {
    in_parallel(300, |index| drop(cluster.api.create(&pod("apps", &format!("web-{index}")))));
    let (laptop, has_expired) = expiring(cluster, "/pods");
    assert_eq!(laptop.podplacer().exits(0).json()["podsChecked"], 300);
    assert!(has_expired.load(SeqCst));
}

fn a_watch_lists_again_without_pages(cluster: &Cluster) {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"});
    in_parallel(500, |index| {
        let team = namespace.clone().named(&format!("team-{index}"));
        cluster.api.create(&team.labelled("a=b").labelled(ENABLED));
    });
    let (laptop, has_expired) = expiring(cluster, "/namespaces");
    let webhook =
        serving(&laptop, "- {name: a, match: {namespaceSelector: a=b}, nodeSelector: {pool: a}}");
    assert!(has_expired.load(SeqCst));
    assert_eq!(webhook.admit(&pod("team-99", "web")).node_selector()["pool"], "a");
    assert_eq!(webhook.metrics().count("lookups_total", "resource=namespace"), 0);
    webhook.wait_for_log(|line| line["message"] == "ready");
    assert!(!webhook.output().contains("too old"), "{}", webhook.output());
}
