//! What a move may cost: data, more Pods than one, a finding, and requests.

use std::thread;

use serde_json::json;

use super::drift;
use super::rig::{Rig, requesting, times, wait_for};
use crate::support::{Cluster, Object, deployment, pod, scenarios, stdout_of, wait_until, yaml};

#[test]
#[ignore = "needs a control plane: make test"]
fn a_move_hides_no_cost() {
    let cluster = Cluster::start();
    let rig =
        Rig::with_values(&cluster, &yaml("reservations: {enabled: true}")).allowing_downtime();

    scenarios![
        data_on_the_node_is_kept_or_named(&rig),
        a_full_pool_strands_one_pod_however_often_it_is_run(&rig),
        a_rollout_that_takes_over_is_no_move(&rig),
        a_large_set_and_the_nodes_are_listed_once(&rig),
        a_refusal_outlasts_the_move(&rig),
    ];
}

fn data_on_the_node_is_kept_or_named(rig: &Rig) {
    let mounting = |namespace, source: &str| {
        deployment(namespace, "web").with_pod_spec(yaml(&format!(
            "{{volumes: [{{name: data, {source}}}], \
             containers: [{{name: web, image: web, volumeMounts: [{{name: data, mountPath: /d}}]}}]}}"
        )))
    };
    rig.misplace(&[mounting("host", "hostPath: {path: /var/data}")]);
    rig.assert_leaves("host", "it can write to hostPath /var/data");

    rig.misplace(&[mounting("scratch", "emptyDir: {}")]);
    let loss = ", losing the data in its emptyDir data\n";
    let tried = rig.evict("scratch", "--delete-emptydir-data --dry-run").exits(0);
    assert!(tried.stderr.contains(loss) && tried.stdout.contains(loss), "{tried:?}");
    let moved = rig.evict("scratch", "--delete-emptydir-data -o json").exits(0);
    assert!(moved.stderr.contains(&format!("evicted{loss}")), "{moved:?}");
    assert_eq!(moved.json()["eviction"]["moved"][0]["lost"], json!(["emptyDir data"]));
}

fn a_full_pool_strands_one_pod_however_often_it_is_run(rig: &Rig) {
    rig.misplace(&["api", "web"].map(|name| requesting("10", deployment("full", name))));
    let filler = rig.cluster.schedule(&requesting("60", pod("full", "filler")));
    rig.assert_leaves("full", "new-a has too little cpu");
    let hopeful = rig.evict("full", "--expect-scale-up --timeout 2s").exits(1);
    assert!(hopeful.stdout.contains("evicted full/api-"), "{hopeful:?}");
    wait_until("the scheduler gives up", || {
        let pods = rig.cluster.pods_in("full");
        pods.iter().any(|pod| pod.text("/status/conditions/0/reason") == "Unschedulable")
    });
    let run = rig.start_evicting("full", "--expect-scale-up");
    let words = "is placed as a new Pod would be, and is unschedulable";
    wait_for(&run, 1, words);

    rig.cluster.api.delete(&filler.path());
    assert_eq!(rig.finish("full", &run), Some(0), "{}", run.output());
}

fn a_rollout_that_takes_over_is_no_move(rig: &Rig) {
    let in_place = yaml("spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}");
    rig.misplace(&[deployment("rolled", "web").with(in_place)]);
    let run = rig.start_evicting("rolled", "");
    wait_for(&run, 1, "is not ready yet");
    rig.kubectl("rolled", "rollout restart deployment/web");
    wait_for(&run, 1, "a rollout has begun since");
    assert_eq!(rig.finish("rolled", &run), Some(1));
    assert!(run.output().contains(", but a rollout has replaced it"), "{}", run.output());
}

/// How many lists of `resource` the API server has answered.
fn lists_of(rig: &Rig, resource: &str) -> usize {
    let metrics = stdout_of(&mut rig.cluster.kubectl(&["get", "--raw", "/metrics"]));
    let words = ["apiserver_request_total{", &format!("resource=\"{resource}\""), "verb=\"LIST\""];
    let series = metrics.lines().filter(|line| words.iter().all(|word| line.contains(word)));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).sum()
}

fn a_large_set_and_the_nodes_are_listed_once(rig: &Rig) {
    rig.misplace(&[times(4, deployment("large", "web"))]);
    rig.kubectl("large", "scale deployment/web --replicas=51");
    rig.wait_until_running("large", 51);
    rig.grant("large", "Permissions", |_| {});
    rig.grant("large", "Permissions to evict", |_| {});
    wait_until("the roles are in force", || rig.drift_as("large", "--evict --dry-run").status == 0);

    let (mut pod_lists, node_lists) = (lists_of(rig, "pods"), lists_of(rig, "nodes"));
    let ran = thread::scope(|scope| {
        let run = scope.spawn(|| rig.drift_as("large", "--evict"));
        wait_until("drift ends", || {
            rig.cluster.play_kubelets("large");
            pod_lists += 1;
            run.is_finished()
        });
        run.join().expect("it has run")
    });
    assert_eq!(ran.exits(0).stdout.matches(" to new-a, as web-").count(), 4);
    // Each once more for the scan, and the Pods once for a resource version and once for the room.
    // The fifth list is of podplacer's own Pods, for the default tolerations.
    assert_eq!(lists_of(rig, "nodes") - node_lists, 2);
    assert_eq!(lists_of(rig, "pods") - pod_lists, 5);
}

fn a_refusal_outlasts_the_move(rig: &Rig) {
    let claiming = yaml("tolerations: [{key: dedicated, value: gpu}]");
    rig.misplace(&[deployment("claiming", "web").with_pod_spec(claiming)]);
    let reservation = "{name: gpus, taint: dedicated, allow: [{value: spot}], mode: audit}";
    rig.podplacer.apply_policy("gpus", &format!("version: 1\nreservations: [{reservation}]"));
    let before = drift(rig.cluster, "-n claiming -o json", "").json()["reservations"].take();
    assert_eq!(before.items("/groups").len(), 1);
    for flags in ["-o json --dry-run", "-o json"] {
        let report = rig.evict("claiming", flags).exits(1).json();
        assert_eq!((report.items("/eviction/moved").len(), &report["reservations"]), (1, &before));
    }
}
