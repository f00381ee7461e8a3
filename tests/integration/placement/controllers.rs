//! Identity: the built-in controllers, and users' own.

use serde_json::{Value, json};

use super::{job_with, pod_with, under};
use crate::support::{Object, Webhook, policy, review};

/// As the decision's log line has it.
fn identity(webhook: &Webhook, pod: &Value) -> String {
    let uid = format!("uid-{}", webhook.metrics().count("decisions_total", ""));
    webhook.ask("/mutate", &review(pod).with(json!({"request": {"uid": uid}})));
    webhook.wait_for_log(|line| line["uid"] == uid).text("/identity").to_owned()
}

fn running(container: &str, account: &str, args: &[&str]) -> Value {
    let spec =
        json!({"serviceAccountName": account, "containers": [{"name": container, "args": args}]});
    pod_with("{}").with_pod_spec(spec)
}

#[test]
fn controllers_that_are_known_by_their_labels() {
    let webhook = under("[]");
    for line in
        include_str!("../../fixtures/identities.txt").lines().filter(|line| !line.starts_with('#'))
    {
        let (labels, expected) = line.split_once(" => ").unwrap();
        let found = identity(&webhook, &pod_with("{}").labelled(labels));
        assert_eq!(found, expected.replace("nobody", ""), "{labels}");
    }
    let memcached = pod_with("{}").labelled("name=memcached").within("flux");
    assert_eq!(identity(&webhook, &memcached), "flux-v1/memcached");
}

#[test]
fn a_fleet_git_job_shows_its_shard_and_repository_in_one_argument() {
    let webhook = under("[]");
    let label = "--label=team=,fleet.cattle.io/repo-name=app,fleet.cattle.io/shard-ref=east";
    let found = identity(&webhook, &running("fleet", "git-app", &["apply", label]));
    assert_eq!(found, "fleet/git-sync shard=east build=app");
    assert_eq!(identity(&webhook, &running("fleet", "other", &[label])), "");
}

#[test]
fn a_flux_shard_is_what_its_selector_requires() {
    let webhook = under("[]");
    for (selector, shard) in [
        ("sharding.fluxcd.io/key=a", " shard=a"),
        ("x=y,sharding.fluxcd.io/shard==a", " shard=a"),
        ("sharding.fluxcd.io/key in (a, b)", " shard=a,b"),
        ("!sharding.fluxcd.io/key", ""),
        ("sharding.fluxcd.io/key!=a", ""),
        ("sharding.fluxcd.io/key notin (a)", ""),
    ] {
        let pod = running("manager", "helm-controller", &["--watch-label-selector", selector]);
        assert_eq!(identity(&webhook, &pod), format!("flux/helm-controller{shard}"));
    }
    for name in [
        "source-controller",
        "kustomize-controller",
        "helm-controller",
        "notification-controller",
        "image-reflector-controller",
        "image-automation-controller",
        "source-watcher",
    ] {
        let labelled = running("manager", "other", &[]).labelled(&format!("app={name}"));
        assert_eq!(identity(&webhook, &labelled), format!("flux/{name}"));
        assert_eq!(identity(&webhook, &running("manager", name, &[])), format!("flux/{name}"));
    }
}

#[test]
fn a_flux_shard_is_known_under_each_service_account_of_the_community_chart() {
    let webhook = under("[]");
    let shard =
        |account| running("manager", account, &["--watch-label-selector=sharding.fluxcd.io/key=a"]);
    for (account, component) in [
        ("source-controller", "source-controller"),
        ("kustomize-controller", "kustomize-controller"),
        ("helm-controller", "helm-controller"),
        ("notification-controller", "notification-controller"),
        ("image-reflector-controller", "image-reflector-controller"),
        ("image-automation-controller", "image-automation-controller"),
        ("source-watcher-controller", "source-watcher"),
    ] {
        let pod = shard(account).labelled(&format!("app={component}-a"));
        assert_eq!(identity(&webhook, &pod), format!("flux/{component} shard=a"));
    }
    let step = shard("source-watcher-controller").labelled("workflows.argoproj.io/workflow=w");
    assert_eq!(identity(&webhook, &step), "argo-workflows/step run=w");
}

#[test]
fn the_jobs_of_jobset_and_keda_are_patched() {
    let webhook = under("[{name: a, match: {controller: [jobset, keda]}, nodeSelector: {a: b}}]");
    for label in ["jobset.sigs.k8s.io/jobset-name", "scaledjob.keda.sh/name"] {
        let template = json!({"spec": {"template": {"metadata": {"labels": {label: "x"}}}}});
        webhook.given(job_with("{}").with(template)).gets("nodeSelector: {a: b}");
    }
}

const ACME: &str = "
controllers:
  - name: acme
    components: [{name: runner, match: {container: runner}}]
    shard: [{flag: --shard}, {env: SHARD}]
    build: [{label: pipeline}]
    run: [{annotation: run}, {flag: --set, key: '*'}]
    patchJobs: false
    strictTolerations: true
  - name: tekton
    components: [{name: mine, match: {podSelector: mine}}]
";

#[test]
fn a_users_own_controller_reads_each_kind_of_source() {
    let rules = "
- {name: east, match: {controller: acme, shard: east}, tolerations: [{key: east}]}
- {name: run, match: {component: runner, build: web, run: '7'}, nodeSelector: {a: b}}";
    let webhook = Webhook::serving(policy(rules) + ACME);
    let runner = |fields: &str| format!("containers: [{{name: runner, {fields}}}]");
    let east = "tolerations: [{key: east, effect: NoSchedule}]";
    for fields in [
        "command: [run, --shard], args: [east]",
        "args: [--shard=west, --shard=east], env: [{name: SHARD, value: west}]",
        "args: [--shard=, --shards=west], env: [{name: SHARD, value: east}]",
    ] {
        webhook.given(pod_with(&runner(fields))).gets(east);
        webhook.given(job_with(&runner(fields))).is_left_alone();
    }
    let annotated = json!({"metadata": {"annotations": {"run": "7"}}});
    webhook
        .given(pod_with(&runner("")).labelled("pipeline=web").with(annotated))
        .gets("nodeSelector: {a: b}");
}

#[test]
fn own_definitions_come_first_and_shadow_a_built_in_one() {
    let webhook = Webhook::serving(policy("[]") + ACME);
    assert_eq!(
        identity(&webhook, &running("runner", "a", &[]).labelled("app=flux")),
        "acme/runner"
    );
    assert_eq!(identity(&webhook, &pod_with("{}").labelled("mine=")), "tekton/mine");
    assert_eq!(identity(&webhook, &pod_with("{}").labelled("tekton.dev/taskRun=t")), "");
}

#[test]
fn the_log_holds_no_argument_or_variable_even_when_identity_is_read_from_one() {
    let webhook = Webhook::serving(policy("[]") + ACME);
    let found =
        identity(&webhook, &running("runner", "a", &["--shard=hunter2", "--set=password=hunter2"]));
    assert_eq!(found, "acme/runner shard=<flag --shard> run=<flag --set, key *>");
    identity(
        &webhook,
        &pod_with("containers: [{name: runner, env: [{name: SHARD, value: hunter2}]}]"),
    );
    assert!(!webhook.output().contains("hunter2"));
}
