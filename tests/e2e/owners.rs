//! `match.owner` and `match.namespaceSelector`: placement by facts that only the cluster has.

use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Release, deployment, eventually, fixture, in_parallel, job, labels,
    pod, policy, scenarios, wait_until,
};

/// Jobs are left as they are, so that only a look-up can place their Pods.
const RULES: &str = "
- {name: pods-only, patchJobs: false, nodeSelector: {kubernetes.io/os: linux}}
- {name: reports, match: {owner: {kind: CronJob, name: report}}, nodeSelector: {pool: red}}
- {name: app-repo, match: {owner: {kind: GitRepo, name: app}}, nodeSelector: {pool: red}}
- {name: web, match: {owner: {kind: Deployment, name: 'web-*'}}, nodeSelector: {pool: blue}}
- {name: red-owners, match: {owner: {selector: tier=red}}, nodeSelector: {pool: red}}
- {name: blue-jobs, match: {owner: {kind: Job, selector: tier=blue}}, nodeSelector: {pool: blue}}
- {name: red-teams, match: {namespaceSelector: team=red}, nodeSelector: {pool: red}}
- {name: blue-teams, match: {namespaceSelector: {matchLabels: {team: blue}}}, nodeSelector: {pool: blue}}";

const POOLS: [&str; 2] = ["red", "blue"];

#[test]
#[ignore = "needs a control plane: make test"]
fn pods_are_placed_by_their_owners_and_namespaces() {
    let cluster = Cluster::start();
    cluster.add_node_with_cpus(1024, "anywhere", "", &[]);
    for pool in POOLS {
        cluster.add_node_with_cpus(1, pool, &format!("pool={pool}"), &[]);
    }
    cluster.add_namespace("apps", REQUIRED);
    let podplacer = Release::running(&cluster, &json!({}));
    podplacer.apply_policy("policy", &policy(RULES));

    scenarios![
        any_link_of_the_chain_can_match(&cluster),
        a_burst_from_one_owner_costs_one_look_up(&podplacer),
        a_deleted_owner_ends_the_chain(&podplacer),
        a_recreated_owner_is_another_owner(&cluster),
        a_relabelled_namespace_is_followed(&cluster),
        none_of_200_new_jobs_is_misplaced(&cluster),
        none_of_50_new_namespaces_is_misplaced(&cluster),
    ];
}

fn any_link_of_the_chain_can_match(cluster: &Cluster) {
    for (workload, node) in [
        (fixture("cron-job"), "red"),
        (fixture("cron-job").named("backup"), "anywhere"),
        (fixture("fleet-git-job").within("apps"), "red"),
        (fixture("fleet-git-job-sharded").within("apps"), "anywhere"),
        (deployment("apps", "web-shop"), "blue"),
        (deployment("apps", "worker"), "anywhere"),
        (job("apps", "web-import"), "anywhere"),
    ] {
        assert_eq!(cluster.lands_on(&workload), node, "{}", workload.path());
    }
}

/// A Job that makes no Pods itself, so that podplacer has not looked it up yet.
pub fn idle_job(cluster: &Cluster, namespace: &str, name: &str, labels: &str) -> Value {
    let job = job(namespace, name).labelled(labels);
    cluster.api.create(&job.with(json!({"spec": {"suspend": true}})))
}

fn pool_for_a_pod_of(cluster: &Cluster, owner: &Value) -> String {
    let pod = cluster.admits(&pod("apps", "pod").owned_by(owner));
    pod.node_selector().text("/pool").into()
}

fn a_burst_from_one_owner_costs_one_look_up(podplacer: &Release) {
    let owner = idle_job(podplacer.cluster, "apps", "burst", "tier=blue");
    let look_ups = || podplacer.count("lookups_total", "resource=owner");
    let (before, start) = (look_ups(), Instant::now());

    in_parallel(48, |_| {
        assert_eq!(pool_for_a_pod_of(podplacer.cluster, &owner), "blue");
    });

    // An owner is cached for 10 s, which a slow machine may outlast.
    let expiries = i64::try_from(start.elapsed().as_secs() / 10).expect("a short time");
    let cost = look_ups() - before;
    assert!((1..=1 + expiries).contains(&cost), "{cost} look-ups");
}

fn a_deleted_owner_ends_the_chain(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let deleted = idle_job(cluster, "apps", "deleted", "tier=red");
    cluster.api.delete(&deleted.path());

    assert_eq!(pool_for_a_pod_of(cluster, &deleted), "");
    assert!(podplacer.count("lookups_total", "resource=owner,result=not_found") > 0);
}

fn a_recreated_owner_is_another_owner(cluster: &Cluster) {
    let recreate = |old: &Value, labels| {
        cluster.api.delete(&old.path());
        idle_job(cluster, "apps", old.name(), labels)
    };
    let cached = idle_job(cluster, "apps", "again", "tier=red");
    assert_eq!(pool_for_a_pod_of(cluster, &cached), "red");

    let never_seen = recreate(&cached, "tier=red");
    let current = recreate(&never_seen, "tier=blue");

    assert_eq!(pool_for_a_pod_of(cluster, &never_seen), "");
    assert_eq!(pool_for_a_pod_of(cluster, &current), "blue");
}

fn a_relabelled_namespace_is_followed(cluster: &Cluster) {
    for team in ["red", "blue"] {
        cluster.add_namespace("moving", &format!("{REQUIRED},team={team}"));
        let expected = labels(&format!("kubernetes.io/os=linux,pool={team}"));
        wait_until("Pods follow their namespace's label", || {
            cluster.admits(&pod("moving", "pod")).node_selector() == &expected
        });
    }
}

/// Waits until `count` Pods are bound. Each is in a namespace, or has a name, that starts with its pool.
fn assert_none_misplaced(cluster: &Cluster, path: &str, count: usize, pool_of: fn(&Value) -> &str) {
    let pods = eventually("every Pod is bound", || {
        let pods = cluster.api.list(path);
        let bound = pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string());
        (bound.count() == count).then_some(pods)
    });
    let misplaced = pods.iter().filter(|pod| !pool_of(pod).starts_with(pod.text("/spec/nodeName")));
    assert_eq!(misplaced.map(Object::name).collect::<Vec<_>>(), [""; 0]);
}

fn none_of_200_new_jobs_is_misplaced(cluster: &Cluster) {
    cluster.add_namespace("batch", REQUIRED);
    in_parallel(200, |index| {
        let pool = POOLS[index % 2];
        let job = job("batch", &format!("{pool}-{index}"));
        cluster.api.create(&job.labelled(&format!("tier={pool}")));
    });
    assert_none_misplaced(cluster, "/api/v1/namespaces/batch/pods", 200, Object::name);
}

fn none_of_50_new_namespaces_is_misplaced(cluster: &Cluster) {
    in_parallel(50, |index| {
        let pool = POOLS[index % 2];
        let namespace = format!("{pool}-{index}");
        cluster.add_namespace(&namespace, &format!("{REQUIRED},team={pool}"));
        cluster.api.create(&pod(&namespace, "first").labelled("first=true"));
    });
    assert_none_misplaced(cluster, "/api/v1/pods?labelSelector=first", 50, Object::namespace);
}
