//! `check --cluster`, against real Nodes, Deployments and classes, and its warnings at `kubectl apply`.

use std::fs;

use serde_json::json;

use crate::support::{
    Cluster, ENABLED, Object, Ran, Release, code_blocks, deployment, eventually, example_policy,
    in_parallel, labels, policy, required_affinity, run_console_example, scenarios, stdout_of,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn rules_are_checked_against_the_cluster() {
    let cluster = Cluster::start();
    let kubeconfig = fs::read_to_string(&cluster.kubeconfig).unwrap();
    let check = |policy: &str| {
        let files = [("kubeconfig", &*kubeconfig), ("-", policy)];
        Ran::with_files("check --cluster --strict -", &files)
    };
    let gpu = policy("- {name: gpu, nodeSelector: {pool: gpu}}");
    scenarios![
        assert!(check(&gpu).exits(1).stderr.contains("the cluster has no nodes")),
        add_two_pages_of_nodes(&cluster),
        the_example_policies_have_nodes(&check),
        the_manuals_example_runs(&kubeconfig),
        a_rule_is_judged_with_those_that_come_with_it(&check),
        a_rule_is_judged_with_what_it_inherits(&cluster, &check),
        a_rule_is_judged_with_its_class(&cluster, &check),
        a_rule_is_judged_in_each_namespace(&cluster, &check),
        classes_that_cannot_be_read_are_trusted(&cluster),
        a_cluster_that_cannot_be_read_is_an_error(&cluster, &gpu),
    ];
}

fn add_two_pages_of_nodes(cluster: &Cluster) {
    // These nodes come first by name, so the nodes that matter are on the second page.
    in_parallel(260, |number| drop(cluster.add_node(&format!("a{number}"), "", &[])));
    cluster.add_example_nodes();
}

fn the_example_policies_have_nodes(check: &impl Fn(&str) -> Ran) {
    for name in ["flux", "flux-v1", "knative", "kueue", "shipwright", "tekton"] {
        check(&example_policy(name)).exits(0);
    }
}

fn the_manuals_example_runs(kubeconfig: &str) {
    let page = "docs/commands/check.md";
    let files = [("kubeconfig", kubeconfig), ("gpu.yaml", &code_blocks(page, "yaml")[1])];
    run_console_example(page, 1, &files).exits(0);
}

fn a_cluster_that_cannot_be_read_is_an_error(cluster: &Cluster, gpu: &str) {
    let token = cluster.token_of("default", "default");
    let stranger = fs::read(cluster.write_kubeconfig(cluster.address, &token, "default"))
        .expect("the kubeconfig was written");
    let files = [("stranger", &stranger[..]), ("-", gpu.as_bytes())];
    Ran::with_files("check --cluster --kubeconfig stranger -", &files)
        .fails_with(&["cannot list nodes", "forbidden"]);
    Ran::with_files("check --cluster --kubeconfig stranger --context other -", &files)
        .fails_with(&["cannot connect", "other"]);
}

fn a_rule_is_judged_with_those_that_come_with_it(check: &impl Fn(&str) -> Ran) {
    let gpu = "- {name: gpu, match: {namespace: ml}, nodeSelector: {pool: gpu}}";
    let tolerant = format!("{gpu}\n- {{name: all, tolerations: [{{operator: Exists}}]}}");
    check(&policy(&tolerant)).exits(0);
    let on_ssd = format!("{tolerant}\n- {{name: ssd, nodeSelector: {{disk: ssd}}}}");
    assert_eq!(check(&policy(&on_ssd)).warnings(), ["no current node satisfies rule `gpu`"]);
}

fn a_rule_is_judged_with_what_it_inherits(cluster: &Cluster, check: &impl Fn(&str) -> Ran) {
    let shard = "{name: fleet-shard1, match: {controller: fleet, shard: shard1}, nodeSelector: {disk: ssd}}";
    let fleet = format!("{}  - {shard}", example_policy("fleet"));
    let missing = "rule `fleet` inherits from Deployment cattle-fleet-system/fleet-controller, \
                   which does not exist";
    assert_eq!(check(&fleet).warnings(), [missing]);

    cluster.add_namespace("cattle-fleet-system", "");
    let controller = |selector| {
        let spec =
            json!({"nodeSelector": labels(selector), "tolerations": [{"operator": "Exists"}]});
        cluster
            .api
            .apply(&deployment("cattle-fleet-system", "fleet-controller").with_pod_spec(spec))
    };
    controller("deploy-here=true");
    check(&fleet).exits(0);
    controller("disk=hdd");
    assert_eq!(
        check(&fleet).warnings(),
        [
            "no current node satisfies rule `fleet`",
            "shard rule `fleet-shard1` contradicts its controller's rule `fleet` (line 6)",
        ]
    );
}

fn a_rule_is_judged_with_its_class(cluster: &Cluster, check: &impl Fn(&str) -> Ran) {
    for (name, pool) in [("sandbox", "gpu"), ("nowhere", "none")] {
        let tolerations = json!([{"key": "dedicated", "value": pool}]);
        let class = json!({
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "handler": "runsc",
            "scheduling": {"nodeSelector": {"pool": pool}, "tolerations": tolerations},
        });
        cluster.api.create(&class.named(name));
    }
    let (class, system) = ("runtimeClassName: sandbox", "nodeSelector: {pool: system}");
    let not_gpu = required_affinity(&["{key: pool, operator: NotIn, values: [gpu]}"]);
    let one = |fields: &str| format!("- {{name: a, {fields}}}");
    let two =
        |a: &str, b: &str| format!("{}\n- {{name: b, match: {{namespace: ci}}, {b}}}", one(a));
    let own = "rule `a` contradicts its own RuntimeClass sandbox";
    for (rules, warning) in [
        // Only the class tolerates that pool's taint.
        (one(&format!("{class}, nodeSelector: {{pool: gpu}}")), None),
        (one("runtimeClassName: nowhere"), Some("no current node satisfies rule `a`")),
        (one("runtimeClassName: x"), Some("rule `a` names RuntimeClass x, which does not exist")),
        (one(&format!("{class}, {system}")), Some(own)),
        (one(&format!("{class}, affinity: {not_gpu}")), Some(own)),
        (
            two(class, system),
            Some("rule `b` contradicts RuntimeClass sandbox of rule `a` (line 3)"),
        ),
        (
            two(system, class),
            Some("RuntimeClass sandbox of rule `b` contradicts rule `a` (line 3)"),
        ),
        (two(system, &format!("{class}, replace: [nodeSelector]")), None),
    ] {
        let ran = check(&policy(&rules)).exits(warning.is_some().into());
        assert_eq!(ran.warnings(), warning.as_slice(), "{rules}");
    }
}

fn a_rule_is_judged_in_each_namespace(cluster: &Cluster, check: &impl Fn(&str) -> Ran) {
    for (name, labels) in [
        ("shop", "pool=system"),
        ("unset", "team=a"),
        ("retail", "pool=retial"),
        ("ml", "pool=gpu,team=gpu"),
    ] {
        cluster.add_namespace(name, &format!("{ENABLED},{labels}"));
    }
    cluster.add_namespace("not-opted-in", "pool=none");
    let pools = |fields: &str| {
        format!("- {{name: pools, nodeSelector: {{pool: $(namespace.labels.pool)}}, {fields}}}")
    };
    let ran = check(&policy(&pools("match: {podSelector: app}"))).exits(1);
    assert_eq!(
        ran.warnings(),
        ["no current node satisfies rule `pools` in namespaces `ml`, `retail`"]
    );
    assert!(ran.stderr.contains("in `ml`, the closest, `gpu`, is ruled out by taint"), "{ran:?}");

    let by_team =
        "- {name: teams, tolerations: [{key: dedicated, value: $(namespace.labels.team)}]}";
    let ran = check(&policy(&format!("{}\n{by_team}", pools("")))).exits(1);
    assert_eq!(ran.warnings(), ["no current node satisfies rule `pools` in namespace `retail`"]);
    for rules in [
        pools("match: {namespace: shop}"),
        pools("except: [{namespace: retail}, {namespaceSelector: team}]"),
        format!(
            "{}\n- {{name: mended, match: {{namespace: [ml, retail]}}, nodeSelector: {{pool: cache}}}}",
            pools("")
        ),
        pools("tolerations: [{key: dedicated, value: $(labels.team)}]"),
    ] {
        check(&policy(&rules)).exits(0);
    }
}

fn classes_that_cannot_be_read_are_trusted(cluster: &Cluster) {
    cluster.add_service_account("default", "reader");
    for line in [
        "create clusterrole nodes --verb=list --resource=nodes",
        "create clusterrolebinding nodes --clusterrole=nodes --serviceaccount=default:reader",
    ] {
        stdout_of(&mut cluster.kubectl(&line.split(' ').collect::<Vec<_>>()));
    }
    let token = cluster.token_of("default", "reader");
    let reader = cluster.write_kubeconfig(cluster.address, &token, "default");
    let reader = fs::read(reader).expect("it was just written");
    let misspelt = policy("- {name: a, runtimeClassName: x}");
    let files = [("kubeconfig", &reader[..]), ("-", misspelt.as_bytes())];
    let ran = eventually("the role is in force", || {
        Some(Ran::with_files("check --cluster --strict -", &files)).filter(|ran| ran.status != 2)
    });
    assert_eq!(ran.exits(0).stderr, "");
}

#[test]
#[ignore = "needs a control plane: make test"]
fn applying_a_policy_gives_the_warnings_that_concern_it() {
    let cluster = Cluster::start();
    let podplacer = Release::running(&cluster, &json!({}));
    let general = "- {name: all, nodeSelector: {pool: a}}";
    let doubtful = "- {name: x, schedulerName: x}\n- {name: y, schedulerName: y}";
    podplacer.apply_policy("20-base", &policy(&format!("{general}\n{doubtful}")));
    let warnings = |name: &str, rules: &str| {
        let reply = cluster.api.dry_run(&podplacer.policy_config_map(name, &policy(rules)));
        assert!(reply.is_success(), "{reply:?}");
        reply.warnings
    };

    let narrow = "- {name: ci, match: {namespace: ci}, nodeSelector: {pool: b}}";
    let overridden = eventually("policies are validated", || {
        Some(warnings("10-ci", narrow)).filter(|warnings| !warnings.is_empty())
    });
    assert_one(
        &overridden,
        "10-ci/policy.yaml:3: rule `ci` is always overridden by rule `all` (in 20-base)",
    );
    assert_eq!(warnings("30-ci", narrow), [""; 0]);
    assert_one(
        &warnings("30-all", general),
        "20-base: rule `all` is always overridden by rule `all` (30-all/policy.yaml:3)",
    );
    // An edit takes the place of its own last version.
    let edit = podplacer.policy_config_map("20-base", &policy(&format!("{general}\n{doubtful} #")));
    assert_one(&cluster.api.try_apply(&edit).warnings, "rule `x` is always overridden by rule `y`");

    let many = (0..21).map(|n| format!("- {{name: r{n}, runtimeClassName: c}}"));
    let many = warnings("40-many", &many.collect::<Vec<_>>().join("\n"));
    assert_one(&many[15..], "and 5 more warnings");
}

#[track_caller]
fn assert_one(warnings: &[String], text: &str) {
    assert!(matches!(warnings, [only] if only.contains(text)), "{warnings:?}");
}
