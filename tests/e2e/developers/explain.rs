//! `explain` for someone who has only the `edit` role, and so may not read the policy.

use serde_json::{Value, json};

use super::{PAGE, marked, tolerating};
use crate::support::{
    Cluster, Object, Ran, code_blocks, cron_job, deployment, eventually, job, labels, pod,
    scenarios, stateful_set, stdout_of, wait_until, yaml,
};

/// Someone with one of Kubernetes' own roles, in one namespace.
struct Developer {
    kubeconfig: String,
}

impl Developer {
    fn new(cluster: &Cluster, namespace: &str, role: &str) -> Self {
        cluster.add_service_account(namespace, role);
        let binding = format!(
            "-n {namespace} create rolebinding {role} --clusterrole={role} --serviceaccount={namespace}:{role}"
        );
        stdout_of(&mut cluster.kubectl(&binding.split(' ').collect::<Vec<_>>()));
        let attributes = json!({"namespace": namespace, "resource": "pods", "verb": if role == "edit" { "create" } else { "get" }});
        let user = format!("system:serviceaccount:{namespace}:{role}");
        let question = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        wait_until("the role is in force", || {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            cluster.api.post(path, &question).accepted()["status"]["allowed"] == true
        });
        let token = cluster.token_of(namespace, role);
        let path = cluster.write_kubeconfig(cluster.address, &token, namespace);
        Self { kubeconfig: std::fs::read_to_string(path).expect("the cluster wrote it") }
    }

    /// Runs `podplacer LINE` beside a file `web.yaml`.
    fn run(&self, line: &str, manifest: &str) -> Ran {
        Ran::with_files(line, &[("kubeconfig", &*self.kubeconfig), ("web.yaml", manifest)])
    }

    #[track_caller]
    fn explain_file(&self, workload: &Value, status: i32) -> Value {
        let ran = self.run("explain --cluster -f web.yaml -o json", &workload.to_string());
        ran.exits(status).json()["workloads"][0].take()
    }

    #[track_caller]
    fn explain_live(&self, name: &str) -> Value {
        self.run(&format!("explain {name} -o json"), "").exits(0).json()["workloads"][0].take()
    }
}

fn rules_in(report: &Value) -> String {
    let names: Vec<_> = report.items("/rules").iter().map(|rule| rule.text("/name")).collect();
    names.join(",")
}

pub fn the_edit_role_is_enough(cluster: &Cluster) {
    let developer = Developer::new(cluster, "shop", "edit");
    scenarios![
        the_page_shows_real_output(cluster, &developer),
        a_file_gets_the_rules_that_its_pods_will(cluster, &developer),
        a_running_pod_is_tried_as_a_copy(cluster, &developer),
        refusals_and_warnings_are_shown(&developer),
        what_cannot_be_done_is_said(cluster, &developer),
    ];
}

fn the_page_shows_real_output(cluster: &Cluster, developer: &Developer) {
    let mended = yaml(&code_blocks(PAGE, "yaml")[0])
        .with_pod_spec(yaml("{nodeSelector: {disk: ssd, pool: null}, tolerations: null}"));
    cluster.api.create(&mended);
    let shown = &code_blocks(PAGE, "console")[1];
    let (command, output) = shown.split_once('\n').expect("a command and its output");
    let ran = developer.run(command.trim_start_matches("$ podplacer"), "").exits(0);
    cluster.api.delete(&mended.path());
    assert_eq!(ran.stderr + &ran.stdout, output);
}

fn a_file_gets_the_rules_that_its_pods_will(cluster: &Cluster, developer: &Developer) {
    let mounting =
        yaml("containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]");
    let claims = yaml("spec: {volumeClaimTemplates: [{metadata: {name: data}}]}");
    // The StatefulSet's Pod is tried although its name is taken.
    cluster.api.create(&pod("shop", "db-0"));
    for (workload, rules) in [
        (stateful_set("shop", "db").with(claims).with_pod_spec(mounting), "team-pool,first"),
        (cron_job("shop", "report"), "team-pool,nightly"),
        (job("shop", "once"), "team-pool"),
        (pod("shop", "bare").labelled("fast=yes"), "team-pool,disks"),
        (deployment("shop", "agent").with(json!({"kind": "DaemonSet"})), ""),
    ] {
        assert_eq!(rules_in(&developer.explain_file(&workload, 0)), rules, "{}", workload.path());
    }

    let served = marked(tolerating(deployment("shop", "served"), "legacy"), "tidy");
    let report = developer.explain_file(&served, 0);
    let removed = report.items("/values").last().expect("it has values");
    assert_eq!(
        (removed.text("/value"), removed.text("/status")),
        ("toleration legacy=gpu", "removed")
    );
    let stored = cluster.api.create(&served);
    let real = eventually("the Deployment has a Pod", || cluster.pods_of(&stored).pop());
    assert_eq!([&rules_in(&report), real.applied_rules()], ["team-pool,served,tidy"; 2]);
    assert_eq!(&report["placement"]["nodeSelector"], real.node_selector());
    assert_eq!(report.items("/placement/tolerations"), real.tolerations());
    let again = developer.explain_live(&format!("pod/{}", real.name()));
    assert_eq!((again.text("/outcome"), rules_in(&again)), ("unchanged", rules_in(&report)));

    // Only a dry run may describe its owner.
    let assumed = json!([{}, {"kind": "CronJob", "name": "report"}]).to_string();
    let posing = pod("shop", "posing")
        .with(json!({"metadata": {"annotations": {"podplacer.io/assumed-owner": assumed}}}))
        .owned_by(&cluster.api.create(&job("shop", "idle").with(yaml("spec: {suspend: true}"))));
    assert_eq!(cluster.admits(&posing).applied_rules(), "team-pool,nightly");
    assert_eq!(cluster.api.create(&posing).applied_rules(), "team-pool");
}

fn a_running_pod_is_tried_as_a_copy(cluster: &Cluster, developer: &Developer) {
    cluster.add_node("shop-1", "pool=shop", &[]);
    let running = cluster.schedule(&pod("shop", "running"));
    cluster.api.patch(&running.path(), &json!({}).labelled("fast=yes"));
    let report = developer.explain_live("pod/running");
    assert_eq!((report.text("/outcome"), report.text("/node")), ("patched", "shop-1"));
    assert_eq!(report["placement"]["nodeSelector"], labels("pool=shop,disk=ssd"));
    let added: Vec<_> =
        report.items("/values").iter().filter(|value| value["status"] == "added").collect();
    assert!(added.len() == 1 && added[0]["value"] == "nodeSelector disk=ssd", "{report}");
}

fn refusals_and_warnings_are_shown(developer: &Developer) {
    let web = || deployment("shop", "web");
    for (refused, words) in [
        (web().with_pod_spec(yaml("nodeSelector: {pool: other}")), "rule team-pool"),
        (tolerating(web(), "dedicated"), "reservation pools"),
    ] {
        let report = developer.explain_file(&refused, 1);
        assert!(
            report["outcome"] == "denied" && report.text("/reason").contains(words),
            "{report}"
        );
        assert!(report.text("/unseen/0").starts_with("the rules and the values"), "{report}");
    }
    let own = yaml("{nodeSelector: {disk: own}, serviceAccountName: absent}");
    let report = developer.explain_file(&marked(web(), "fast").with_pod_spec(own), 0);
    assert!(report.text("/warnings/0").starts_with("podplacer: rule disks"), "{report}");
    assert!(report["unseen"].to_string().contains("service account absent"), "{report}");
}

fn what_cannot_be_done_is_said(cluster: &Cluster, developer: &Developer) {
    let web = |namespace| deployment(namespace, "web").to_string();
    let line = "explain --cluster -f web.yaml";
    for flag in ["-o yaml", "--fail-on unschedulable"] {
        developer.run(&format!("{line} {flag}"), &web("shop")).fails_with(&[flag, "--policy"]);
    }
    let viewer = Developer::new(cluster, "plain", "view");
    viewer.run(line, &web("plain")).fails_with(&["policy ConfigMaps", "cannot create resource"]);

    let page = Developer::new(cluster, "plain", "edit").run(line, &web("plain")).exits(0).stdout;
    assert!(page.contains("namespace plain has not opted in"), "{page}");
    assert!(page.contains("Result: skipped (nothing in its namespace is placed)"), "{page}");
}
