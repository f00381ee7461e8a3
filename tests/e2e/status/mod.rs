//! `podplacer status` on a healthy installation: what it shows, what it waits for, and its rights.

mod elsewhere;
mod problems;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Cluster, ENABLED, Object, Process, Ran, Release, binary, code_block_under, code_blocks,
    cron_job, deployment, eventually, pod, read, scenarios, stdout_of, wait_until, yaml,
};

const PAGE: &str = "docs/commands/status.md";
const POLICY: &str = "version: 1
rules:
  - {name: general, nodeSelector: {pool: general}}
  - {name: teams, nodeSelector: {pool: teams}}
  - {name: nightly, match: {podSelector: nightly}, priorityClassName: low}
  - {name: old-jobs, match: {podSelector: old}, nodeSelector: {pool: old}}
reservations:
  - {name: pools, taint: dedicated, allow: [{value: teams}], mode: audit}
";

/// `podplacer LINE`, run among the cluster's files.
fn command(cluster: &Cluster, kubeconfig: &Path, line: &str) -> Command {
    let mut command = binary();
    command.args(line.split_whitespace()).env("KUBECONFIG", kubeconfig);
    command.current_dir(cluster.files.path());
    command
}

/// Runs `podplacer LINE` as an administrator.
fn run(cluster: &Cluster, line: &str) -> Ran {
    Ran::from(&mut command(cluster, &cluster.kubeconfig, line))
}

fn codes<'a>(report: &'a Value, list: &str) -> Vec<&'a str> {
    report.items(list).iter().map(|problem| problem.text("/code")).collect()
}

/// Waits until `status` reports these problems and no other, and returns the report.
#[track_caller]
fn reports(cluster: &Cluster, expected: &[&str]) -> Value {
    let ran = eventually(&format!("the problems are {expected:?}"), || {
        let ran = run(cluster, "status -o json");
        println!("{:?}", ran.json()["problems"]);
        (codes(&ran.json(), "/problems") == expected).then_some(ran)
    });
    let report = ran.exits(i32::from(!expected.is_empty())).json();
    assert_eq!(report["healthy"], expected.is_empty());
    assert_is_documented(&report);
    report
}

/// Checks that the page names every field and code in a report.
fn assert_is_documented(value: &Value) {
    let page = read(PAGE);
    for (key, field) in value.as_object().into_iter().flatten() {
        assert!(page.contains(&format!("{key}`")), "{PAGE} lacks the field {key}");
        assert!(key != "code" || page.contains(&format!("`{}`", field.text(""))), "{field}");
        assert!(key != "help" || !field.text("").is_empty());
        assert_is_documented(field);
    }
    value.as_array().into_iter().flatten().for_each(assert_is_documented);
}

/// The words of each line, but for those that differ from run to run.
fn lasting_words(text: &str) -> Vec<Vec<&str>> {
    let varies =
        |word: &&str| word.len() > 15 && *word != "podplacer-system" && *word != "podplacer-policy";
    text.lines()
        .map(|line| line.split_whitespace().filter(|word| !varies(word)).collect())
        .collect()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_healthy_installation_is_shown_and_waited_for() {
    let cluster = Cluster::start();
    cluster.add_namespace("shop", ENABLED);
    let values = json!({"policy": POLICY, "reservations": {"enabled": true}});
    let podplacer = Release::running(&cluster, &values);
    cluster.files.write("policy.yaml", POLICY.replace('\n', "\r\n"));

    scenarios![
        one_replica_of_two_is_only_a_warning(&podplacer),
        the_page_shows_what_is_printed(&podplacer),
        usage_counts_what_each_rule_decides(&cluster),
        missing_rights_are_named_and_the_rest_is_shown(&cluster),
        another_policy_is_not_waited_for_in_silence(&podplacer),
        it_returns_only_once_an_edit_is_in_force(&podplacer),
    ];
}

fn one_replica_of_two_is_only_a_warning(podplacer: &Release) {
    let report = run(podplacer.cluster, "status --wait-for policy.yaml -o json").exits(0).json();
    assert_eq!(codes(&report, "/warnings"), ["few-replicas"]);
    let hash = report.text("/configMaps/hash");
    assert_eq!(report.text("/replicas/0/policy/hash"), hash);
    assert_eq!(podplacer.replica().metrics().policy_hash(), Some(format!("{{hash={hash:?}}}")));
    assert_is_documented(&report);
}

fn the_page_shows_what_is_printed(podplacer: &Release) {
    podplacer.start_replica();
    let shown = code_blocks(PAGE, "text").remove(0).replace("$ podplacer status\n", "");
    let printed = eventually("both replicas are ready", || {
        let printed = run(podplacer.cluster, "status").stdout;
        (printed.contains("Healthy") && !printed.contains("warning")).then_some(printed)
    });
    assert_eq!(lasting_words(&printed), lasting_words(&shown), "{printed}");
}

fn usage_counts_what_each_rule_decides(cluster: &Cluster) {
    cluster.api.create(&yaml(
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 1}",
    ));
    let claiming = yaml("tolerations: [{key: dedicated, value: gpu}]");
    let web = deployment("shop", "web").with(json!({"spec": {"replicas": 2}}));
    let web = cluster.api.create(&web.with_pod_spec(claiming));
    let labelled =
        yaml("spec: {jobTemplate: {spec: {template: {metadata: {labels: {nightly: 'yes'}}}}}}");
    let idle = yaml("spec: {suspend: true}");
    cluster.api.create(&cron_job("shop", "report").with(labelled).with(idle));
    cluster.api.create(&pod("default", "not-opted-in"));
    wait_until("web has its Pods", || cluster.pods_of(&web).len() == 2);

    let printed = run(cluster, "status --usage").exits(0).stdout;
    assert!(printed.contains(&code_blocks(PAGE, "text")[1]), "{printed}");
    assert!(printed.contains("    Deployment shop/web (2 Pods): "), "{printed}");
    let report = run(cluster, "status --usage -o json").exits(0).json();
    let idle = yaml("[{namespace: shop, kind: CronJob, name: report}]");
    assert_eq!(report["usage"]["rules"][2]["workloads"], idle);
    assert_is_documented(&report);
}

fn missing_rights_are_named_and_the_rest_is_shown(cluster: &Cluster) {
    let token = cluster.token_of("shop", "default");
    let kubeconfig = cluster.write_kubeconfig(cluster.address, &token, "shop");
    let status = |flags| Ran::from(&mut command(cluster, &kubeconfig, &format!("status {flags}")));
    let kubectl = |line: &str| stdout_of(cluster.kubectl(&[]).args(line.split(' ')));
    assert_eq!(status("-o json").exits(2).json().items("/missingRights").len(), 5);

    let roles = cluster.files.write("roles.yaml", code_block_under(PAGE, "Permissions", "yaml"));
    kubectl(&format!("apply -f {}", roles.display()));
    let binding = "status --serviceaccount=shop:default";
    kubectl(&format!("-n podplacer-system create rolebinding {binding} --role=podplacer-status"));
    let printed = eventually("the Role is in force", || {
        Some(status("").exits(2).stdout).filter(|printed| printed.contains("REPLICA"))
    });
    assert_eq!(printed.matches("missing right: ").count(), 3, "{printed}");
    assert!(printed.contains(r#"cannot list resource "namespaces""#), "{printed}");
    assert!(printed.contains("Registration  unknown") && printed.contains("Reservations  current"));

    kubectl(&format!("create clusterrolebinding {binding} --clusterrole=podplacer-status"));
    wait_until("the ClusterRole is in force", || status("").status == 0);
    assert!(status("").stdout.contains("podplacer, and no call was tried"));
    let without_pods = status("--usage").exits(2).stdout;
    assert!(without_pods.contains("missing right: cannot list jobs"), "{without_pods}");
}

fn another_policy_is_not_waited_for_in_silence(podplacer: &Release) {
    let cluster = podplacer.cluster;
    cluster.files.write("invalid.yaml", "version: 1\nrulez: []");
    assert!(run(cluster, "status --wait-for invalid.yaml").exits(1).stderr.contains("rulez"));
    run(cluster, "status --timeout 1s").fails_with(&["--wait-for"]);

    let extra = "version: 1\nrules: [{name: extra, nodeSelector: {disk: ssd}}]";
    cluster.files.write("extra.yaml", podplacer.policy_config_map("extra", extra).to_string());
    let difference = |files: &str| {
        let report = run(cluster, &format!("status -o json --timeout 1s --wait-for {files}"))
            .exits(1)
            .json();
        assert_eq!(report.text("/problems/0/code"), "other-policy");
        report.text("/problems/0/message").to_owned()
    };
    assert_eq!(
        difference("policy.yaml extra.yaml"),
        "no policy ConfigMap holds the text of extra.yaml"
    );
    podplacer.apply_policy("extra", extra);
    assert_eq!(difference("policy.yaml"), "ConfigMap extra is not among the files");
    run(cluster, "status --wait-for extra.yaml --wait-for policy.yaml").exits(0);
}

fn it_returns_only_once_an_edit_is_in_force(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let tolerating = |value: &str| {
        pod("default", "p").with_pod_spec(json!({"tolerations": [{"key": "gpu", "value": value}]}))
    };
    // The first edit only narrows, and the second both widens and narrows.
    for (allowed, refused) in [("a", "b"), ("b", "a")] {
        let policy = format!(
            "version: 1\nrules: [{{name: only-{allowed}, tolerations: [{{key: gpu, value: {allowed}}}]}}]\n\
             reservations: [{{name: gpus, taint: gpu, allow: [{{value: {allowed}}}]}}]"
        );
        cluster.files.write("extra.yaml", &policy);
        let line = "status --wait-for policy.yaml extra.yaml";
        let waiting = Process::spawn(&mut command(cluster, &cluster.kubeconfig, line));
        wait_until("it waits", || waiting.output().contains("waiting: no policy ConfigMap holds"));
        cluster.api.apply(&podplacer.policy_config_map("extra", &policy));

        assert!(waiting.wait_for_exit().success(), "{}", waiting.output());
        cluster.api.dry_run(&tolerating(refused)).refused();
        for _replica in 0..2 {
            let placed = cluster.admits(&pod("shop", "p"));
            assert!(placed.applied_rules().contains(&format!("only-{allowed}")));
        }
    }
}
