//! A reservation is not taken up while it would break what runs in namespaces that have not opted in.

use std::thread;

use serde_json::{Value, json};

use super::upkeep::{generated, wait_until_current};
use super::{POOLS, claiming, enabled, run, wait_for_admission, wait_for_refusal};
use crate::support::{
    Cluster, ENABLED, Object, Ran, Release, code_block_under, code_blocks, cron_job, deployment,
    eventually, pod, runtime_class, stateful_set, stdout_of, wait_until, yaml,
};

fn everywhere() -> Value {
    yaml("tolerations: [{operator: Exists}]")
}

fn add_agent(cluster: &Cluster, namespace: &str, name: &str) -> Value {
    cluster.add_namespace(namespace, "");
    let agent = deployment(namespace, name).with(json!({"kind": "DaemonSet"}));
    cluster.api.create(&agent.with_pod_spec(everywhere()))
}

/// The lines of a remedy that start with `start`, as the error has them.
fn remedy(error: &str, start: &str) -> Vec<String> {
    let lines = error.lines().map(str::trim).filter(|line| line.starts_with(start));
    lines.map(Into::into).collect()
}

/// Runs the README's Helm command, and plays the kubelet for its `--wait`.
fn install_as_the_readme_says<'a>(
    cluster: &'a Cluster,
    earlier: Option<Release<'a>>,
    policy: &str,
) -> (Release<'a>, Ran) {
    let file = format!("policy={}", cluster.files.write("policy.yaml", policy).display());
    let commands = code_block_under("README.md", "Install", "sh").replace("\\\n", "");
    let line = commands.lines().find(|line| line.starts_with("helm ")).expect("a command");
    let line = line.replace("policy=policy.yaml", &file).replace("$IMAGE", "example/podplacer");
    let mut helm = cluster.helm(&line.split_whitespace().skip(1).collect::<Vec<_>>());
    helm.args(["--set=service.port=19443", "--timeout=20s"]);
    thread::scope(|scope| {
        let helm = scope.spawn(move || Ran::from(&mut helm));
        let release = earlier.unwrap_or_else(|| {
            wait_until("podplacer has Pods", || cluster.pods_in("podplacer-system").len() == 2);
            let release = Release::installed(cluster, "podplacer", "podplacer-system");
            release.spawn_replica(|_| {});
            release
        });
        wait_until("Helm ends", || {
            if release.replica().is_ready() {
                cluster.play_kubelets("podplacer-system");
            }
            helm.is_finished()
        });
        (release, helm.join().expect("Helm runs"))
    })
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_readmes_install_fails_rather_than_break_the_agents() {
    let cluster = Cluster::start();
    cluster.add_node("general", "", &[]);
    let agents = [
        add_agent(&cluster, "calico-system", "calico-node"),
        add_agent(&cluster, "logging", "fluent-bit"),
    ];
    let policy = code_blocks("README.md", "yaml").remove(0);
    let error = run(&cluster, "check --cluster policy.yaml", &policy).exits(1).stderr;
    let named = "would refuse the Pods of DaemonSet calico-system/calico-node, DaemonSet logging/fluent-bit";
    assert!(error.contains(named), "{error}");

    let (release, helm) = install_as_the_readme_says(&cluster, None, &policy);
    helm.exits(1);
    let line = release.replica().wait_for_log(|line| line["message"] == "invalid policy");
    assert!(line.text("/error").contains(named), "{line}");
    let events = cluster.api.list("/api/v1/namespaces/podplacer-system/events");
    assert!(events.iter().any(|event| event.text("/message").contains(named)), "{events:?}");
    assert_eq!(generated(&cluster), [] as [Value; 0]);

    let entries = remedy(&error, "- {value");
    assert_eq!(entries, [r#"- {value: "*", namespace: [calico-system, logging]}"#]);
    let (_release, helm) = install_as_the_readme_says(
        &cluster,
        Some(release),
        &format!("{policy}      {}\n", entries[0]),
    );
    helm.exits(0);
    wait_for_refusal(&cluster, &claiming("default", "gpu"), "reservation pools");
    cluster.add_node("new", "", &["dedicated=gpu:NoSchedule"]);
    wait_until("the new node has its agents", || {
        agents.iter().all(|agent| cluster.pods_of(agent).len() == 2)
    });

    let switch = code_block_under("README.md", "Turn it off", "sh");
    let notes = stdout_of(&mut cluster.helm(&["get", "notes", "podplacer", "-n=podplacer-system"]));
    assert!(notes.contains(switch.trim()), "{notes}");
    assert_eq!(switch, code_block_under("docs/operations.md", "Turn it off", "sh"));
    stdout_of(&mut cluster.kubectl(&switch.split_whitespace().skip(1).collect::<Vec<_>>()));
    wait_for_admission(&cluster, &claiming("default", "gpu"));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn an_edit_that_would_break_the_platform_is_invalid() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &enabled());
    let idle = json!({"spec": {"replicas": 0}});
    let tolerating = |value| json!({"tolerations": [{"key": "dedicated", "value": value}]});
    add_agent(&cluster, "cni", "agent");
    add_agent(&cluster, "monitoring", "allowed");
    add_agent(&cluster, "opted-in", "its-own-affair");
    cluster.add_namespace("opted-in", ENABLED);
    cluster.add_namespace("data", "");
    cluster.add_namespace("pinned", "");
    cluster
        .api
        .create(&runtime_class("vm", "scheduling: {tolerations: [{key: dedicated, value: vm}]}"));
    for workload in [
        stateful_set("data", "db").with(idle.clone()).with_pod_spec(tolerating("db")),
        cron_job("data", "backup")
            .with(yaml("spec: {suspend: true}"))
            .with_pod_spec(yaml("runtimeClassName: vm")),
        deployment("data", "cheap").with(idle.clone()).with_pod_spec(tolerating("spot")),
        deployment("pinned", "tool").with(idle).with_pod_spec(yaml("nodeName: one")),
    ] {
        cluster.api.create(&workload);
    }
    let apply = |policy: &str| cluster.api.try_apply(&release.policy_config_map("pools", policy));
    let refused = "the Pods of CronJob data/backup, DaemonSet cni/agent, Deployment pinned/tool, StatefulSet data/db\n";
    wait_for_refusal(&cluster, &release.policy_config_map("pools", POOLS), refused);
    let error = apply(POOLS).refused();
    assert!(run(&cluster, "check --cluster policy.yaml", POOLS).exits(1).stderr.contains(refused));
    apply(&format!("{POOLS}    mode: audit")).accepted();

    let entries = remedy(&error, "- {value");
    assert_eq!(
        entries,
        [
            r#"- {value: "*", namespace: [cni, pinned]}"#,
            r#"- {value: ["db", "vm"], namespace: [data]}"#
        ]
    );
    let allowing = format!("{POOLS}      {}\n", entries.join("\n      "));
    apply(&allowing).accepted();
    wait_for_refusal(&cluster, &claiming("data", "bank"), "[spot, db, vm]");
    apply(POOLS).refused();

    assert_eq!(remedy(&error, "acceptRefusals"), ["acceptRefusals: [cni, data, pinned]"]);
    assert!(
        apply(&format!("{POOLS}    acceptRefusals: [cni, dat?]"))
            .refused()
            .contains("of Deployment pinned/tool\n")
    );
    apply(&format!("{POOLS}    acceptRefusals: [cni, data, pinned]")).accepted();
    wait_for_refusal(&cluster, &claiming("data", "db"), "[spot]");

    // What is refused already holds no later edit back.
    release.apply_policy("pools", &POOLS.replace("cattle-*", "other"));
    let checked = run(&cluster, "check --cluster policy.yaml", POOLS).exits(0);
    assert!(
        checked.stderr.contains("the next Pod of CronJob data/backup, DaemonSet"),
        "{checked:?}"
    );
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_version_waits_for_the_check_once_and_then_stays_accepted() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &enabled());
    let old = "{version: 1, rules: [{name: old, nodeSelector: {pool: old}}]}";
    release.apply_policy("pools", old);
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer";
    let rules = cluster.api.get(role)["rules"].take();
    let blind: Value =
        serde_json::from_str(&rules.to_string().replace("daemonsets", "other")).unwrap();
    cluster.api.patch(role, &json!({"rules": blind}));
    let edit = release.policy_config_map("pools", POOLS);
    let warning =
        eventually("the edit gets a warning", || cluster.api.try_apply(&edit).warnings.pop());
    assert!(warning.contains("cannot list daemonsets"), "{warning}");
    release.replica().wait_for_log(|line| line.text("/error").contains("cannot list daemonsets"));
    assert_eq!(release.start_replica().metrics().get("policy_valid", "policy=pools"), Some(0));
    assert_eq!(cluster.admits(&pod("probe", "p")).applied_rules(), "old");
    cluster.admits(&claiming("default", "bank"));

    cluster.api.patch(role, &json!({"rules": rules}));
    wait_for_refusal(&cluster, &claiming("default", "bank"), "reservation pools");
    wait_until_current(&release, 1);

    // An agent that comes later is refused, and lifts nothing, even with no last good copy.
    add_agent(&cluster, "late", "agent");
    let before = generated(&cluster);
    for keeps_copies in [true, false] {
        release.stop();
        let all = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
        for copy in all.iter().filter(|one| !keeps_copies && one.name().contains("last-good")) {
            cluster.api.delete(&release.policy_config_map(copy.name(), "").path());
        }
        assert_eq!(release.start_replica().metrics().get("policy_valid", "policy=pools"), Some(1));
        wait_until_current(&release, 1);
        assert_eq!(generated(&cluster), before);
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn check_names_the_platforms_running_pods() {
    let cluster = Cluster::start();
    cluster.add_node("general", "", &[]);
    cluster.add_node("gpu", "", &["dedicated=gpu:NoSchedule"]);
    cluster.add_namespace("storage", "");
    cluster.add_namespace("opted-in", ENABLED);
    let on_a_node = |namespace| pod(namespace, "engine").with_pod_spec(yaml("nodeName: general"));
    let mirror = yaml("metadata: {name: static, annotations: {kubernetes.io/config.mirror: x}}");
    for running in [
        on_a_node("storage"),
        on_a_node("opted-in"),
        on_a_node("storage").with(mirror),
        claiming("storage", "gpu"),
    ] {
        cluster.api.create(&running);
    }
    cluster.schedule(&pod("storage", "scheduled"));

    let checked = run(&cluster, "check --cluster --strict policy.yaml", POOLS).exits(1);
    let expected = "reservation `pools` would refuse the next Pod of \
                    Pod storage/claimant, Pod storage/engine";
    assert_eq!(checked.warnings(), [expected]);
    run(
        &cluster,
        "check --cluster --strict policy.yaml",
        &format!("{POOLS}    acceptRefusals: storage"),
    )
    .exits(0);
}
