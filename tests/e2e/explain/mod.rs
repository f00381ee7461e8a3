//! `podplacer explain` against what a real cluster does.

mod beforehand;
mod kubectl;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Ran, Release, binary, eventually, example_policy, fixture, job, pod,
    policy, repo, scenarios, stdout_of, yaml,
};

/// In name order, as the cluster takes them.
const EXAMPLES: [&str; 5] = ["fleet", "flux", "flux-v1", "knative", "shipwright"];

/// For the fixtures that no example is about, and the fields that none uses.
const LAST_RULES: &str = "
- {name: linux, nodeSelector: {kubernetes.io/os: linux}}
- name: cron
  match: {owner: {kind: CronJob}, namespaceSelector: kubernetes.io/metadata.name=apps}
  schedulerName: batch
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]
- name: replicated
  match: {owner: {kind: ReplicaSet, selector: name}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
- {name: stranded, match: {podSelector: stranded}, nodeSelector: {pool: gpu}}";

#[test]
#[ignore = "needs a control plane: make test"]
fn explain_agrees_with_the_cluster() {
    let cluster = Cluster::start();
    cluster.add_example_nodes();
    let podplacer = Release::running(&cluster, &json!({}));
    for name in EXAMPLES {
        podplacer.apply_policy(name, &example_policy(name));
    }
    podplacer.apply_policy("zz-last", &policy(LAST_RULES));

    scenarios![
        every_fixture_is_stored_as_explained(&podplacer),
        kubectl_reads_the_yaml_as_it_read_the_input(&cluster),
        a_live_pod_and_job_are_explained(&cluster),
        a_pending_pod_is_told_what_is_in_the_way(&cluster),
        a_namespace_that_is_not_placed_is_pointed_out(&podplacer),
        missing_rights_are_named(&cluster),
        it_says_when_podplacer_is_off(&podplacer),
        an_unreachable_api_server_is_named(&cluster),
    ];
}

fn an_unreachable_api_server_is_named(cluster: &Cluster) {
    cluster.stop_api_server();
    live(&cluster.kubeconfig, "pod/web").fails_with(&["the API server is unreachable"]);
}

/// `explain -o yaml` on one file, under the same policy as the cluster's.
fn offline(cluster: &Cluster, file: &Path) -> String {
    let mut command = binary();
    command.current_dir(repo("")).args(["explain", "-o", "yaml"]);
    command.args(EXAMPLES.map(|name| format!("--policy=deploy/policies/{name}.yaml")));
    command.arg("--policy").arg(cluster.files.write("last.yaml", policy(LAST_RULES)));
    stdout_of(command.arg("-f").arg(file))
}

fn live(kubeconfig: &Path, arguments: &str) -> Ran {
    let mut command = binary();
    command.current_dir(repo("")).arg("explain").arg("--kubeconfig").arg(kubeconfig);
    Ran::from(command.args(arguments.split(' ')))
}

/// Without what Kubernetes fills in by itself.
fn placement(object: &Value) -> Value {
    let spec = &object.template()["spec"];
    json!({
        "rules": object.applied_rules(),
        "nodeSelector": spec["nodeSelector"],
        "tolerations": object.added_tolerations(),
        "affinity": spec["affinity"],
        "schedulerName": spec.get("schedulerName").filter(|name| *name != "default-scheduler"),
        "runtimeClassName": spec["runtimeClassName"],
    })
}

fn every_fixture_is_stored_as_explained(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let files = fs::read_dir(repo("tests/fixtures/workloads")).expect("the fixtures");
    let mut files: Vec<_> = files.map(|entry| entry.expect("a fixture").path()).collect();
    // Fleet's controller comes before the Jobs that inherit from it.
    files.sort();
    let texts = files.iter().map(|file| fs::read_to_string(file).expect("a fixture"));
    let texts: Vec<_> = texts.collect();
    let output = offline(cluster, &cluster.files.write("all.yaml", texts.join("---\n")));
    let explained: Vec<Value> = serde_saphyr::from_multiple(&output).expect("YAML documents");
    assert_eq!(explained.len(), files.len());

    for (sent, explained) in texts.iter().map(|text| yaml(text)).zip(&explained) {
        cluster.add_namespace(sent.namespace(), REQUIRED);
        podplacer.wait_until_called_for(sent.namespace());
        let stored = cluster.add_workload(&sent);
        let pod = eventually("it has a Pod", || cluster.pods_of(&stored).pop());
        if matches!(sent.text("/kind"), "Pod" | "Job" | "DaemonSet") {
            assert_eq!(placement(explained), placement(&stored), "{}", sent.name());
        }
        if sent["kind"] == "DaemonSet" {
            // Its controller gives each Pod an affinity and tolerations.
            assert_eq!(pod.applied_rules(), explained.applied_rules());
        } else {
            assert_eq!(placement(explained), placement(&pod), "the Pod of {}", sent.name());
        }
    }
}

fn kubectl_reads_the_yaml_as_it_read_the_input(cluster: &Cluster) {
    let as_read = |file: &Path| {
        let mut kubectl = cluster.kubectl(&["create", "--dry-run=client", "-o", "json", "-f"]);
        stdout_of(kubectl.arg(file))
    };
    let input = repo("tests/fixtures/explain/scalars.yaml");
    let mut command = binary();
    command.args(["explain", "-o", "yaml", "--policy"]).arg(repo("deploy/policies/flux.yaml"));
    let output = cluster.files.write("scalars.yaml", stdout_of(command.arg("-f").arg(&input)));
    assert_eq!(as_read(&output), as_read(&input));
}

fn a_live_pod_and_job_are_explained(cluster: &Cluster) {
    let report = |arguments: &str| {
        live(&cluster.kubeconfig, &format!("{arguments} -ojson")).json()["workloads"][0].take()
    };
    let job = cluster.api.get(&fixture("fleet-git-job-sharded").path());
    let pod = cluster.scheduled_pod_of(&job);
    let of_pod = format!("pod/{} -n fleet-local", pod.name());
    for arguments in [of_pod.as_str(), "job/shop-1a2b3 -n fleet-local"] {
        let report = report(arguments);
        assert_eq!((report.text("/outcome"), &report["optedIn"]), ("unchanged", &json!(true)));
        assert_eq!(report["nodes"]["fit"], json!([pod["spec"]["nodeName"]]));
        assert_eq!(report["values"][2]["rules"], json!(["fleet-shards"]), "{report}");
    }
    assert_eq!(report(&of_pod)["node"], "fleet-ssd");

    let preview = report(&format!("{of_pod} --policy deploy/policies/flux.yaml"));
    assert_eq!(preview["placement"]["nodeSelector"], json!({"kubernetes.io/os": "linux"}));

    let of_cron_job = cluster.pods_of(&cluster.api.get(&fixture("cron-job").path())).remove(0);
    let looked_up = report(&format!("pod/{} -n apps", of_cron_job.name()));
    assert_eq!(looked_up["outcome"], "unchanged");
    assert_eq!(looked_up["placement"]["schedulerName"], "batch");

    let saved = stdout_of(&mut cluster.kubectl(&["get", "pods", "-n", "builds", "-o", "yaml"]));
    let again = offline(cluster, &cluster.files.write("saved.yaml", &saved));
    let again: Vec<Value> = serde_saphyr::from_multiple(&again).expect("YAML documents");
    assert_eq!(again, yaml(&saved).items("/items"), "placed Pods are placed no further");
}

fn a_pending_pod_is_told_what_is_in_the_way(cluster: &Cluster) {
    cluster.add_workload(&pod("apps", "stranded").labelled("stranded=yes"));
    let page = live(&cluster.kubeconfig, "pod/stranded -n apps").exits(0).stdout;
    let closest = page.lines().skip_while(|line| !line.contains("Nodes: 0 of 11 fit")).nth(1);
    let words: Vec<_> = closest.expect("a list of nodes").split_whitespace().collect();
    assert_eq!(words.join(" "), "✗ gpu ruled out by taint dedicated=gpu:NoSchedule");
    assert!(page.contains("its namespace has opted in"), "{page}");
}

fn a_namespace_that_is_not_placed_is_pointed_out(podplacer: &Release) {
    let cluster = podplacer.cluster;
    cluster.add_workload(&pod("default", "web"));
    let page = live(&cluster.kubeconfig, "pod/web").exits(0).stdout;
    assert!(page.contains("namespace default has not opted in"), "{page}");

    cluster.add_namespace("podplacer-system", REQUIRED);
    cluster.add_workload(&job("podplacer-system", "own"));
    let page = live(&cluster.kubeconfig, "job/own -n podplacer-system").exits(0).stdout;
    assert!(page.contains("nothing in podplacer-system is ever placed"), "{page}");

    live(&cluster.kubeconfig, "pod/absent").fails_with(&["\"absent\" not found"]);
    for elsewhere in ["--policy-namespace=default", "--watch-label-selector=a=b"] {
        let ran = live(&cluster.kubeconfig, &format!("pod/web {elsewhere}"));
        ran.fails_with(&["no policy found"]);
    }
}

fn missing_rights_are_named(cluster: &Cluster) {
    let token = cluster.token_of("builds", "default");
    let tenant = cluster.write_kubeconfig(cluster.address, &token, "builds");
    live(&tenant, "pod/web-run1-pod").fails_with(&["is forbidden"]);

    for words in [
        "-n builds create role reader --verb=get --resource=pods",
        "-n builds create rolebinding reader --role=reader --serviceaccount=builds:default",
    ] {
        stdout_of(&mut cluster.kubectl(&words.split(' ').collect::<Vec<_>>()));
    }
    let ran = eventually("the role is in force", || {
        let ran = live(&tenant, "pod/web-run1-pod --policy deploy/policies/shipwright.yaml");
        (ran.status == 0).then_some(ran)
    });
    assert!(ran.stderr.contains("warning: cannot list nodes"), "{ran:?}");
    assert!(ran.stdout.contains("✓ builds") && !ran.stdout.contains("Nodes"), "{ran:?}");
    live(&tenant, "pod/web-run1-pod").fails_with(&["cannot list the policy ConfigMaps"]);
}

fn it_says_when_podplacer_is_off(podplacer: &Release) {
    let cluster = podplacer.cluster;
    assert_eq!(live(&cluster.kubeconfig, "pod/web").exits(0).stderr, "");
    stdout_of(&mut cluster.kubectl(&["delete", "mutatingwebhookconfiguration", "podplacer"]));
    for arguments in ["pod/web", "--cluster -f tests/fixtures/workloads/cron-job.yaml"] {
        let ran = live(&cluster.kubeconfig, arguments).exits(0);
        assert!(
            ran.warnings()[0]
                .starts_with("podplacer is not installed in this cluster, or is turned off"),
            "{ran:?}"
        );
    }
}
