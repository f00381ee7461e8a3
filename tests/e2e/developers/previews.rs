//! The warnings that podplacer itself gives when a workload is applied.

use serde_json::{Value, json};

use super::{PAGE, assert_no_warning, assert_one_warning, each_kind, marked, warnings};
use crate::support::{
    Cluster, Object, Ran, Release, Signal, code_blocks, cron_job, deployment, pod, stateful_set,
    yaml,
};

fn elsewhere(workload: Value) -> Value {
    workload.with_pod_spec(yaml("nodeSelector: {pool: other}"))
}

pub fn each_kind_is_warned_and_left_as_it_is(release: &Release) {
    let cluster = release.cluster;
    let refusal = cluster.api.dry_run(&elsewhere(pod("shop", "web"))).refused();
    let (_, reason) = refusal.split_once("denied the request: ").expect("podplacer refused it");
    for workload in each_kind("shop") {
        assert_no_warning(cluster, &workload);
        let (kind, conflicting) = (workload.text("/kind"), elsewhere(workload.clone()));
        if kind == "DaemonSet" {
            assert_no_warning(cluster, &conflicting);
        } else {
            let words = format!("podplacer: the Pods of {kind} web will be refused: {reason}");
            assert_one_warning(cluster, &conflicting, &words);
        }
        let unplaced = cluster.admits(&workload.clone().within("plain"));
        assert_eq!(cluster.admits(&workload)["spec"], unplaced["spec"]);
    }

    // Rules see the labels, the owners and the name that the controller will give the Pod.
    let own = yaml("nodeSelector: {disk: own, time: own, role: own, tier: own}");
    for (workload, rule) in [
        (marked(deployment("shop", "web"), "fast"), "disks"),
        (deployment("shop", "served"), "served"),
        (cron_job("shop", "web"), "nightly"),
        (stateful_set("shop", "db"), "first"),
    ] {
        let words = format!("will get a warning: rule {rule}");
        assert_one_warning(cluster, &workload.with_pod_spec(own.clone()), &words);
    }
}

pub fn kubectl_and_helm_print_the_warnings(cluster: &Cluster) {
    let (manifest, shown) = (&code_blocks(PAGE, "yaml")[0], &code_blocks(PAGE, "console")[0]);
    let (command, output) = shown.split_once('\n').expect("a command and its output");
    cluster.files.write("web.yaml", manifest);
    let mut kubectl = cluster.kubectl(&command.split(' ').skip(2).collect::<Vec<_>>());
    let ran = Ran::from(kubectl.current_dir(cluster.files.path())).exits(0);
    cluster.api.delete(&deployment("shop", "web").path());
    assert_eq!(ran.stderr + &ran.stdout, output);

    let chart = cluster.files.path().join("chart");
    std::fs::create_dir_all(chart.join("templates")).expect("a folder");
    cluster.files.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    cluster.files.write("chart/templates/web.yaml", manifest.replace("web", "charted"));
    let ran = Ran::from(cluster.helm(&["install", "web", "-n=shop"]).arg(chart)).exits(0);
    for words in ["refused: rule team-pool", "refused: reservation pools"] {
        assert!(ran.stderr.contains(&format!("Deployment charted will be {words}")), "{ran:?}");
    }
    cluster.api.delete(&deployment("shop", "charted").path());
}

pub fn only_a_new_template_in_an_opted_in_namespace_is_sent(release: &Release) {
    let (cluster, replica) = (release.cluster, release.replica());
    for namespace in ["plain", "west", "kube-system"] {
        assert_no_warning(cluster, &elsewhere(deployment(namespace, "watched")));
    }
    for workload in each_kind("shop") {
        let workload = elsewhere(workload).named("watched");
        let path = cluster.api.create(&workload).path();
        let (scaling, status) = match workload.text("/kind") {
            "CronJob" => ("suspend: true", "lastSuccessfulTime: '2020-01-01T00:00:00Z'"),
            "DaemonSet" => ("minReadySeconds: 3", "collisionCount: 3"),
            _ => {
                cluster.api.patch(&format!("{path}/scale"), &yaml("spec: {replicas: 2}"));
                ("replicas: 0", "collisionCount: 3")
            }
        };
        cluster.api.patch(&path, &json!({"spec": yaml(scaling)}).labelled("edited=yes"));
        cluster.api.patch(&format!("{path}/status"), &json!({"status": yaml(status)}));
        let edited = workload.with_pod_spec(yaml("hostname: edited"));
        let reply = cluster.api.try_patch(&path, &edited);
        assert_eq!(reply.warnings.len(), usize::from(edited["kind"] != "DaemonSet"), "{reply:?}");
        cluster.api.delete(&path);
    }
    warnings(cluster, &deployment("shop", "last"));
    replica.wait_for_log(|line| line["workload"] == "Deployment/last");
    let mut calls = replica.log();
    calls.retain(|line| {
        line["message"] == "preview" && line.text("/workload").ends_with("/watched")
    });
    let mut calls: Vec<_> =
        calls.iter().map(|line| (line.text("/namespace"), line.text("/workload"))).collect();
    // A patch is admitted again if a controller has written the status meanwhile.
    calls.dedup();
    assert_eq!(calls.len(), 4, "{calls:?}");
    assert!(calls.iter().all(|(namespace, _)| *namespace == "shop"), "{calls:?}");

    // With no controller at work on it, a workload is sent exactly as often as its template is new.
    let still = cluster.api.create(&elsewhere(stateful_set("shop", "still"))).path();
    cluster.api.patch(&format!("{still}/scale"), &yaml("spec: {replicas: 2}"));
    cluster.api.patch(&still, &yaml("spec: {replicas: 3}"));
    cluster.api.patch(&format!("{still}/status"), &yaml("status: {replicas: 3}"));
    warnings(cluster, &stateful_set("shop", "last"));
    replica.wait_for_log(|line| line["workload"] == "StatefulSet/last");
    assert_eq!(replica.output().matches("StatefulSet/still").count(), 1);
}

pub fn only_real_pods_are_counted(release: &Release) {
    let cluster = release.cluster;
    // No other scenario leaves a controller that makes Pods which these series count.
    let counts = || {
        let by_rule = ["rule_applications_total", "rule_conflicts_total"];
        let [applied, conflicts] = by_rule.map(|name| release.count(name, "rule=disks"));
        let by_outcome = ["decisions_total", "dry_runs_total"];
        let [real, dry] = by_outcome.map(|name| release.count(name, "outcome=patched"));
        [applied, conflicts, real, dry]
    };
    let [.., real, dry] = counts();
    let own = yaml("nodeSelector: {disk: own}");
    let counted = pod("shop", "counted").labelled("fast=yes").with_pod_spec(own.clone());
    cluster.api.create(&marked(stateful_set("shop", "counted"), "fast").with_pod_spec(own));
    cluster.admits(&counted);
    let [applied, conflicts, real_now, dry_now] = counts();
    assert_eq!([applied, conflicts, real_now], [0, 0, real]);
    assert!(dry_now > dry);
    cluster.api.create(&counted);
    let [applied, conflicts, real_now, dry_at_last] = counts();
    assert_eq!([applied, conflicts, real_now, dry_at_last], [1, 1, real + 1, dry_now]);
}

pub fn an_outage_blocks_nothing(release: &Release) {
    let (cluster, replica) = (release.cluster, release.replica());
    replica.signal(Signal::STOP);
    assert_no_warning(cluster, &elsewhere(deployment("shop", "web")));
    replica.kill();
    assert_no_warning(cluster, &elsewhere(deployment("shop", "web")));
}
