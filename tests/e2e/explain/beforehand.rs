//! Workloads that have no Pod yet: in the cluster, or in a file that the cluster completes.

use serde_json::{Value, json};

use super::live;
use crate::support::{
    Cluster, Object, REQUIRED, Ran, Release, cron_job, deployment, eventually, job, labels, pod,
    policy, runtime_class, scenarios, yaml,
};

const RULES: &str = "
- {name: team, match: {namespaceSelector: team=data}, nodeSelector: {pool: data}, onConflict: deny}
- {name: follows, match: {podSelector: follows}, inheritFrom: {deployment: data/lead}}
- {name: sandbox, match: {podSelector: sandbox}, runtimeClassName: kata}
- {name: nightly, match: {owner: {kind: CronJob}}, schedulerName: batch}
- name: training
  match: {controller: shipwright, serviceAccount: pipeline, resource: nvidia.com/gpu}
  schedulerName: gang";

#[test]
#[ignore = "needs a control plane: make test"]
fn a_workload_is_explained_before_it_has_a_pod() {
    let cluster = Cluster::start();
    cluster.add_node("data-1", "pool=data", &[]);
    cluster.add_namespace("data", &format!("team=data,{REQUIRED}"));
    let podplacer = Release::running(&cluster, &json!({}));
    podplacer.apply_policy("rules", &policy(RULES));
    podplacer.wait_until_called_for("data");

    scenarios![
        each_of_kubectls_names_finds_its_workload(&cluster),
        a_denied_deployment_is_told_why_it_has_no_pod(&cluster),
        the_cluster_has_what_the_files_lack(&cluster),
        what_the_files_have_wins(&cluster),
        a_build_run_finds_its_build_strategy_and_account(&cluster),
    ];
}

fn with_cluster(cluster: &Cluster, objects: &[Value], flags: &str) -> Ran {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let file = cluster.files.write("given.json", list.to_string());
    live(&cluster.kubeconfig, &format!("--cluster -f {} {flags}", file.display()))
}

fn first_report(cluster: &Cluster, objects: &[Value]) -> Value {
    with_cluster(cluster, objects, "-ojson").exits(0).json()["workloads"][0].take()
}

fn each_of_kubectls_names_finds_its_workload(cluster: &Cluster) {
    let of_kind = |kind: &str| deployment("data", "web").with(json!({"kind": kind}));
    let idle = json!({"spec": {"suspend": true}});
    for (object, names, outcome) in [
        (of_kind("Deployment"), "deploy deployment deployments.apps", "patched"),
        (of_kind("StatefulSet"), "sts StatefulSet statefulsets.v1.apps", "patched"),
        (of_kind("ReplicaSet"), "rs", "patched"),
        (of_kind("DaemonSet"), "ds", "skipped"),
        (cron_job("data", "web").with(idle), "cj cronjobs.batch", "patched"),
    ] {
        cluster.api.create(&object);
        for name in names.split(' ') {
            let ran = live(&cluster.kubeconfig, &format!("{name}/web -n data -ojson")).exits(0);
            let report = &ran.json()["workloads"][0];
            assert_eq!((&report["kind"], report.text("/outcome")), (&object["kind"], outcome));
            assert_eq!(report["placement"]["schedulerName"] == "batch", name.starts_with('c'));
        }
    }
    live(&cluster.kubeconfig, "sts/absent -n data")
        .fails_with(&["cannot get StatefulSet data/absent"]);
}

fn a_denied_deployment_is_told_why_it_has_no_pod(cluster: &Cluster) {
    let elsewhere = json!({"nodeSelector": {"pool": "web"}});
    cluster.api.create(&deployment("data", "denied").with_pod_spec(elsewhere));
    let report = live(&cluster.kubeconfig, "deploy/denied -n data -ojson").exits(1).json();
    let refusal = eventually("its ReplicaSet is refused a Pod", || {
        let stored = cluster.api.get(&deployment("data", "denied").path());
        let mut conditions = stored.items("/status/conditions").iter();
        Some(
            conditions
                .find(|condition| condition["type"] == "ReplicaFailure")?
                .text("/message")
                .to_owned(),
        )
    });
    assert_eq!(report.text("/workloads/0/outcome"), "denied");
    assert!(refusal.contains(report.text("/workloads/0/reason")), "{refusal}\n{report}");
}

fn lead(disk: &str) -> Value {
    deployment("data", "lead").with_pod_spec(json!({"nodeSelector": {"disk": disk}}))
}

fn the_cluster_has_what_the_files_lack(cluster: &Cluster) {
    cluster.api.create(&lead("ssd"));
    let new = [pod("data", "new").labelled("follows=yes")];
    let report = first_report(cluster, &new);
    assert_eq!(report["placement"]["nodeSelector"], labels("pool=data,disk=ssd"));
    assert_eq!((&report["optedIn"], &report["warnings"]), (&json!(true), &json!([])));
    let admitted = cluster.api.dry_run(&new[0]).accepted();
    assert_eq!(admitted.node_selector(), &report["placement"]["nodeSelector"]);

    let ran = with_cluster(cluster, &new, "--fail-on unschedulable").exits(1);
    assert!(ran.stderr.contains("data-1, is ruled out by nodeSelector disk=ssd"), "{ran:?}");
    with_cluster(cluster, &[pod("data", "plain")], "--fail-on unschedulable").exits(0);

    let other = with_cluster(cluster, &new, "-ojson --policy deploy/policies/flux.yaml").exits(0);
    assert_eq!(other.json()["workloads"][0]["outcome"], "unchanged");
    let ran = with_cluster(cluster, &[pod("unborn", "new")], "-ojson").exits(0);
    assert!(ran.stderr.contains("warning: cannot get namespace unborn"), "{ran:?}");
}

fn what_the_files_have_wins(cluster: &Cluster) {
    let sandboxed = pod("data", "new").labelled("sandbox=yes");
    let missing = first_report(cluster, std::slice::from_ref(&sandboxed));
    assert!(missing.text("/warnings/0").contains("does not exist"), "{missing}");

    let of_kind = |kind: &str, name| json!({"apiVersion": "v1", "kind": kind}).named(name);
    let uid = json!({"metadata": {"uid": "1"}});
    let job = job("data", "nightly-1").with(uid.clone());
    let job = job.owned_by(&cron_job("data", "nightly").with(uid));
    let objects = [
        sandboxed.labelled("follows=yes").owned_by(&job),
        job,
        lead("nvme"),
        runtime_class("kata", "{}"),
        of_kind("Namespace", "data").labelled(REQUIRED),
        of_kind("Node", "planned").labelled("disk=nvme"),
    ];
    let report = first_report(cluster, &objects);
    let expected = "{nodeSelector: {disk: nvme}, schedulerName: batch, runtimeClassName: kata}";
    assert_eq!(report["placement"], yaml(expected));
    assert_eq!(report["nodes"]["fit"], json!(["planned"]));
    assert_eq!(report["nodes"]["ruledOut"][0]["nodes"], json!(["data-1"]));
}

fn a_build_run_finds_its_build_strategy_and_account(cluster: &Cluster) {
    let object = |kind: &str, spec| {
        json!({"apiVersion": "shipwright.io/v1beta1", "kind": kind, "spec": yaml(spec)})
            .named("train")
    };
    let run = [object("BuildRun", "build: {name: train}").within("data")];
    let alone = first_report(cluster, &run);
    assert!(alone.text("/warnings/0").contains("was not found in the cluster"), "{alone}");

    let build = "{strategy: {kind: ClusterBuildStrategy, name: train}, nodeSelector: {own: a}}";
    let steps = "steps: [{name: fit, resources: {limits: {nvidia.com/gpu: 1}}}]";
    for (plural, scope, within, object) in [
        ("builds", "Namespaced", "/namespaces/data", object("Build", build)),
        ("clusterbuildstrategies", "Cluster", "", object("ClusterBuildStrategy", steps)),
    ] {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let names = json!({"plural": plural, "kind": object["kind"]});
        let spec = json!({"group": "shipwright.io", "scope": scope, "names": names, "versions": [version]});
        let definition = json!({"spec": spec}).named(&format!("{plural}.shipwright.io"));
        cluster
            .api
            .post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition)
            .accepted();
        let path = format!("/apis/shipwright.io/v1beta1{within}/{plural}");
        eventually("its kind is served", || {
            cluster.api.post(&path, &object).is_success().then_some(())
        });
    }
    let selector = labels("own=a,pool=data");
    let as_default = first_report(cluster, &run);
    assert_eq!(as_default["placement"], json!({"nodeSelector": selector}));
    assert_eq!(as_default["warnings"], json!([]));

    cluster.add_service_account("data", "pipeline");
    assert_eq!(first_report(cluster, &run)["placement"]["schedulerName"], "gang");
    let printed = with_cluster(cluster, &run, "-oyaml").exits(0).stdout;
    assert_eq!(yaml(&printed), run[0], "what came from the cluster is not printed");
}
