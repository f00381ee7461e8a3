//! `drift`: what it finds, and that the commands that it prints do move the Pods.

mod cost;
mod count;
mod evict;
mod holds;
mod idle;
mod leave;
mod mutators;
mod node_pools;
mod preview;
mod property;
mod rig;
mod volumes;

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    Cluster, ENABLED, Object, REQUIRED, Ran, Release, code_block_under, code_blocks, cron_job,
    deployment, in_parallel, job, pod, policy, run_console_example, scenarios, stdout_of,
    wait_until, yaml,
};

const PAGE: &str = "docs/commands/drift.md";

#[test]
#[ignore = "needs a control plane: make test"]
fn drift_is_found_and_can_be_mended() {
    let mut cluster = Cluster::start();
    cluster.add_node("general", "", &[]);
    cluster.add_node("storage", "pool=db", &[]);
    cluster.add_node("builds-1", "pool=builds", &["dedicated=builds:NoSchedule"]);
    drift(&cluster, "", "").fails_with(&["no policy found", "podplacer-system"]);
    let nothing = drift(&cluster, "--policy new.yaml", "version: 1").exits(0);
    assert!(nothing.warnings()[0].starts_with("no namespace has opted in"));

    scenarios![
        the_manuals_example_is_what_it_prints(&cluster),
        only_pods_that_would_be_placed_are_checked(&cluster),
        a_preview_warns_of_what_a_new_pod_would_meet(&cluster),
        preview::a_rollout_is_previewed_before_any_label(&cluster),
        an_owners_name_stays_text(&cluster),
        the_manuals_role_is_enough(&cluster),
        the_printed_commands_move_the_pods(&cluster),
    ];
    many_namespaces_and_pods_are_read_in_pages(&mut cluster);

    cluster.stop_api_server();
    drift(&cluster, "", "").fails_with(&["the API server is unreachable"]);
}

fn kubeconfig(cluster: &Cluster) -> String {
    fs::read_to_string(&cluster.kubeconfig).expect("the cluster wrote it")
}

/// The position of the manual's example whose command has these words.
fn example(words: &str) -> usize {
    let has_them = |block: &String| block.lines().next().is_some_and(|line| line.contains(words));
    code_blocks(PAGE, "console").iter().position(has_them).expect("the manual has that example")
}

/// Runs it as an administrator, beside a file `new.yaml`.
fn drift(cluster: &Cluster, flags: &str, new: &str) -> Ran {
    let files = [("kubeconfig", &*kubeconfig(cluster)), ("new.yaml", new)];
    Ran::with_files(&format!("drift {flags}"), &files)
}

/// The JSON report for these rules in one namespace.
fn preview(cluster: &Cluster, namespace: &str, rules: &str) -> Value {
    let selector = format!("--namespace-selector kubernetes.io/metadata.name={namespace}");
    drift(cluster, &format!("--policy new.yaml -o json {selector}"), &policy(rules)).json()
}

fn on(node: &str, pod: Value) -> Value {
    pod.with_pod_spec(json!({"nodeName": node}))
}

fn the_manuals_example_is_what_it_prints(cluster: &Cluster) {
    cluster.add_namespace("shop", ENABLED);
    // No StatefulSet controller runs here, so its Pods are made by hand.
    let set = cluster.api.create(&deployment("shop", "db").with(json!({"kind": "StatefulSet"})));
    for (name, node) in [("db-0", "storage"), ("db-1", "general")] {
        cluster.api.create(&on(node, pod("shop", name)).labelled("app=db").owned_by(&set));
    }
    cluster.api.create(&on("general", pod("shop", "web")));
    let files = [("kubeconfig", &kubeconfig(cluster)), ("new.yaml", &code_blocks(PAGE, "yaml")[0])];
    run_console_example(PAGE, 0, &files).exits(1);
    let report = Ran::with_files("drift --policy new.yaml -o json", &files).exits(1).json();
    let documented: Value = serde_json::from_str(&code_blocks(PAGE, "json")[0]).expect("JSON");
    assert_eq!(report, documented);
}

fn only_pods_that_would_be_placed_are_checked(cluster: &Cluster) {
    for (namespace, label) in [("plain", ""), ("kube-system", ENABLED), ("own", ENABLED)] {
        cluster.add_namespace(namespace, label);
        cluster.api.create(&on("general", pod(namespace, "app")));
    }
    for phase in ["Succeeded", "Failed"] {
        let done = cluster.api.create(&on("general", pod("shop", &phase.to_lowercase())));
        cluster.api.patch(&format!("{}/status", done.path()), &json!({"status": {"phase": phase}}));
    }
    let ending = cluster.api.create(&on("general", pod("shop", "ending")));
    cluster.api.send("DELETE", &ending.path(), "application/json", &Value::Null).accepted();

    let all = policy("- {name: all, nodeSelector: {pool: db}}");
    let report = drift(cluster, "--policy new.yaml --policy-namespace own -o json", &all).json();
    assert_eq!((&report["namespacesChecked"], &report["podsChecked"]), (&json!(1), &json!(3)));
    assert_eq!(report["podsDrifted"], 3);
    for rule in ["{name: a, nodeSelector: {pool: db}, mode: audit}", "{name: a, skip: true}"] {
        assert_eq!(preview(cluster, "shop", &format!("- {rule}"))["groups"], json!([]));
    }
}

fn a_preview_warns_of_what_a_new_pod_would_meet(cluster: &Cluster) {
    cluster.add_namespace("odd", "podplacer.io/placement=enabled,team=a");
    cluster
        .api
        .create(&pod("odd", "waiting").with_pod_spec(json!({"nodeSelector": {"pool": "x"}})));
    let group = |rule: &str| preview(cluster, "odd", &format!("- {rule}"))["groups"][0].clone();

    let stranded =
        group("{name: a, match: {namespaceSelector: team=a}, nodeSelector: {disk: ssd}}");
    assert_eq!((&stranded["anyNodeFits"], &stranded["command"]), (&json!(false), &Value::Null));
    let waiting = json!({"name": "waiting", "node": null, "nodeFits": null, "misfits": []});
    assert_eq!(stranded["pods"], json!([waiting]));

    let if_pool_is = |pool: &str| {
        let expression = format!("object.spec.nodeSelector.pool == '{pool}'");
        group(&format!("{{name: a, match: {{expression: {expression}}}, schedulerName: s}}"))
    };
    assert_eq!(if_pool_is("x")["add"], json!(["schedulerName s"]));
    assert_eq!(if_pool_is("y"), Value::Null);

    assert_eq!(group("{name: a, nodeSelector: {pool: db}}"), Value::Null, "the Pod's own is kept");
    let overridden = group("{name: a, nodeSelector: {pool: db}, onConflict: override}");
    assert_eq!(overridden["remove"], json!(["nodeSelector pool=x"]));
    let denied = group("{name: a, nodeSelector: {pool: db}, onConflict: deny}");
    assert!(denied.text("/denial").contains("pool=x") && denied["command"].is_null(), "{denied}");

    let orphan = policy("- {name: a, inheritFrom: {deployment: odd/absent}}");
    let run = drift(cluster, "--policy new.yaml", &orphan).exits(0);
    assert_eq!(
        run.warnings(),
        ["rule a inherits from Deployment odd/absent, which does not exist"]
    );
}

/// Kubernetes does not check the name in an owner reference.
fn an_owners_name_stays_text(cluster: &Cluster) {
    let owners = json!([
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "x; y\u{1b}[2J\n", "uid": "1"},
        // The garbage collector leaves a Pod alone while it cannot resolve one of its owners.
        {"apiVersion": "example.com/v1", "kind": "Unknown", "name": "z", "uid": "2"},
    ]);
    let strange = pod("odd", "strange").with(json!({"metadata": {"ownerReferences": owners}}));
    cluster.api.create(&on("gone", strange));
    let text = drift(cluster, "--policy new.yaml", &policy("- {name: a, schedulerName: s}")).stdout;
    assert!(text.contains(r"StatefulSet odd/x; y\u{1b}[2J\n (rule a)"), "{text}");
    assert!(text.contains("note: delete it only if") && !text.contains("delete pod"), "{text}");
    assert!(text.contains("which does not fit: the node no longer exists"), "{text}");
}

fn the_manuals_role_is_enough(cluster: &Cluster) {
    let token = cluster.token_of("plain", "default");
    let reader = fs::read_to_string(cluster.write_kubeconfig(cluster.address, &token, "plain"));
    let rules = policy("- {name: a, inheritFrom: {deployment: odd/absent}, schedulerName: s}");
    let files = [("reader", reader.expect("just written")), ("new.yaml", rules)];
    let run =
        || Ran::with_files("drift --policy new.yaml --kubeconfig reader --context test", &files);
    run().fails_with(&["cannot list namespaces", "forbidden"]);

    let role = cluster.api.create(&yaml(&code_block_under(PAGE, "Permissions", "yaml")));
    let (role, account) =
        (format!("--clusterrole={}", role.name()), "--serviceaccount=plain:default");
    stdout_of(&mut cluster.kubectl(&["create", "clusterrolebinding", "drift", &role, account]));
    wait_until("the role is in force", || run().status == 1);
    assert!(run().stdout.contains("kubectl --kubeconfig=reader --context=test -n shop"));
}

fn the_printed_commands_move_the_pods(cluster: &Cluster) {
    let podplacer = Release::running(cluster, &json!({}));
    let rule =
        |fields: &str| policy(&format!("- {{name: ci, match: {{namespace: ci}}, {fields}}}"));
    podplacer.apply_policy("ci", &rule("nodeSelector: {pool: db}"));
    cluster.add_namespace("ci", REQUIRED);
    let nightly = cron_job("ci", "nightly").with(json!({"spec": {"concurrencyPolicy": "Forbid"}}));
    for workload in [deployment("ci", "api"), nightly, job("ci", "once"), pod("ci", "solo")] {
        // No kubelet is there to confirm that a Pod has stopped.
        let workload = workload.with_pod_spec(json!({"terminationGracePeriodSeconds": 0}));
        // Nor to report one ready, which a rolling update would wait for.
        let at_once = json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}});
        let workload =
            if workload["kind"] == "Deployment" { workload.with(at_once) } else { workload };
        assert_eq!(cluster.lands_on(&workload), "storage");
    }
    assert!(drift(cluster, "", "").exits(0).stdout.starts_with("No drift among"));

    let builds = "nodeSelector: {pool: builds}, tolerations: [{key: dedicated, value: builds}]";
    podplacer.apply_policy("ci", &rule(builds));
    let report = drift(cluster, "-o json", "").exits(1).json();
    let groups = report.items("/groups");
    let owners: Vec<_> = groups.iter().map(|group| group.text("/owner/kind")).collect();
    assert_eq!(owners, ["CronJob", "Deployment", "Job", "Pod"]);
    for group in groups {
        assert_eq!(group["remove"], json!(["nodeSelector pool=db"]));
        assert_eq!(
            group["add"],
            json!(["nodeSelector pool=builds", "toleration dedicated=builds"])
        );
        assert_eq!(group["command"].is_string(), group["owner"]["kind"] == "Deployment", "{group}");
    }
    let text = drift(cluster, "", "").stdout;
    assert!(text.contains("so let the Job finish") && text.contains("it has no owner"), "{text}");
    run_in_shell(cluster, groups[1].text("/command"));
    run_in_shell(cluster, "kubectl -n ci delete cronjob/nightly job/once pod/solo");
    wait_until("the Deployment's Pod has moved", || {
        let pods = cluster.pods_in("ci");
        pods.len() == 1 && pods.iter().all(|pod| pod.text("/spec/nodeName") == "builds-1")
    });
    drift(cluster, "", "").exits(0);

    let other = podplacer.policy_config_map("other", "version: 2");
    let other = other.with(json!({"metadata": {"labels": {"podplacer.io/policy": "other"}}}));
    cluster.api.create(&other);
    let run = drift(cluster, "--watch-label-selector podplacer.io/policy=other", "").exits(1);
    assert!(run.warnings()[0].contains("podplacer-system/other is invalid, so it adds no rules"));
    assert!(run.stdout.contains("Deployment ci/api (no rule)\n  - nodeSelector pool=builds\n"));
    podplacer.uninstall();
}

fn run_in_shell(cluster: &Cluster, line: &str) {
    let kubectl = cluster.kubectl(&[]);
    let mut shell = Command::new("sh");
    shell.envs(kubectl.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let script = format!("kubectl() {{ \"$KUBECTL\" \"$@\"; }}; {line}");
    stdout_of(shell.env("KUBECTL", kubectl.get_program()).args(["-c", &script]));
}

fn many_namespaces_and_pods_are_read_in_pages(cluster: &mut Cluster) {
    // Or else the Jobs would make Pods of their own.
    cluster.stop_controllers();
    let namespace = |number: usize| format!("many-{}", number % 40);
    in_parallel(40, |index| {
        drop(cluster.add_namespace(&namespace(index), &format!("{ENABLED},many=")))
    });
    in_parallel(300, |number| {
        let (namespace, name) = (namespace(number), format!("p{number}"));
        let owner = job(&namespace, &name).labelled(&format!("tier={}", number % 3));
        let owner = cluster.api.create(&owner);
        cluster.api.create(&on("general", pod(&namespace, &name)).owned_by(&owner));
    });
    let rules = policy("- {name: a, match: {owner: {selector: tier=0}}, nodeSelector: {pool: db}}");
    let report =
        drift(cluster, "--policy new.yaml --namespace-selector many -o json", &rules).json();
    let counts = ["namespacesChecked", "podsChecked", "podsDrifted"].map(|field| &report[field]);
    assert_eq!(counts, [40, 300, 100]);
}
