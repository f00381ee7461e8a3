//! The manual's example, and what a real cluster has besides. Kubernetes' own plugins are the old
//! mutator here: a namespace's annotations turn them on and off.

use serde_json::{Value, json};

use super::{PAGE, agent, first_pod_of, import, kubeconfig, run, wait_until_younger_than};
use crate::support::{
    Cluster, Object, Ran, code_block_under, cron_job, deployment, job, pod, run_console_example,
    runtime_class, scenarios, stateful_set, wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn only_what_pods_show_is_imported() {
    let plugins = "PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration";
    let cluster = &Cluster::start_with(&[&format!("--enable-admission-plugins={plugins}")]);
    let _controllers = cluster.also_run("statefulset");
    scenarios![
        an_empty_cluster_gives_an_empty_policy(cluster),
        the_manuals_example_is_what_it_prints(cluster),
        the_manuals_role_is_enough(cluster),
        named_namespaces_get_rules_and_all_get_reservations(cluster),
        a_label_reaches_a_namespace_unless_its_pods_show_otherwise(cluster),
        pods_older_than_the_mutator_stay_as_they_are(cluster),
        what_no_rule_can_give_is_a_warning(cluster),
        what_a_job_gains_over_its_cron_job_is_a_mutators(cluster),
        a_namespace_that_opted_out_is_not_opted_in(cluster),
        hostile_text_stays_text(cluster),
        what_kubernetes_adds_gives_no_rule(cluster),
        too_many_reservations_are_left_out(cluster),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_api_servers_own_toleration_seconds_give_no_rule() {
    let cluster = &Cluster::start_with(&["--default-not-ready-toleration-seconds=60"]);
    start(cluster, &deployment("default", "web"));
    let imported = import(cluster, "");
    assert_eq!(yaml(&imported.stdout), json!({"version": 1}));
    assert_warns(
        &imported,
        "the 60 s for which Pods tolerate node.kubernetes.io/not-ready",
        "default",
    );
}

/// Has the plugins send each new Pod of `namespace` to `pool`.
fn mutate(cluster: &Cluster, namespace: &str, pool: &str) {
    let toleration = json!([{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]);
    let annotations = json!({
        "scheduler.alpha.kubernetes.io/node-selector": format!("pool={pool}"),
        "scheduler.alpha.kubernetes.io/defaultTolerations": toleration.to_string(),
    });
    let path = format!("/api/v1/namespaces/{namespace}");
    cluster.api.patch(&path, &json!({"metadata": {"annotations": annotations}}));
    wait_until("the plugins have seen it", || {
        let probe = cluster.admits(&pod(namespace, "probe"));
        probe.node_selector()["pool"] == pool && !probe.added_tolerations().is_empty()
    });
}

/// Creates a workload, and returns its first Pod.
fn start(cluster: &Cluster, workload: &Value) -> Value {
    first_pod_of(cluster, &cluster.api.create(workload))
}

/// A ReplicaSet that makes no Pod, and a Pod of it as a mutator might have left it. The ReplicaSet
/// does not control the Pod, and so leaves it alone.
fn plant(cluster: &Cluster, namespace: &str, name: &str, own: &str, spec: Value) {
    let set =
        deployment(namespace, name).with(json!({"kind": "ReplicaSet", "spec": {"replicas": 0}}));
    let set = cluster.api.create(&set.with_pod_spec(yaml(own)));
    let mut planted = pod(namespace, name).with_pod_spec(spec).owned_by(&set);
    planted["metadata"]["ownerReferences"][0]["controller"] = false.into();
    cluster.api.create(&planted);
}

#[track_caller]
fn assert_warns(ran: &Ran, start: &str, end: &str) {
    let found =
        ran.warnings().into_iter().any(|line| line.starts_with(start) && line.ends_with(end));
    assert!(found, "no warning from {start:?} to {end:?} in\n{}", ran.stderr);
}

fn an_empty_cluster_gives_an_empty_policy(cluster: &Cluster) {
    let imported = import(cluster, "");
    assert_eq!(yaml(&imported.stdout), json!({"version": 1}));
    assert_warns(&imported, "no Pod has a placement", "no rules");
    run(cluster, "import cluster -n absent", "").fails_with(&["absent", "does not exist"]);
}

fn the_manuals_example_is_what_it_prints(cluster: &Cluster) {
    for (namespace, team) in [("billing", "finance"), ("search", "web"), ("shop", "web")] {
        cluster.add_node(
            namespace,
            &format!("pool={team}"),
            &[&format!("dedicated={team}:NoSchedule")],
        );
        cluster.add_namespace(namespace, &format!("team={team}"));
        mutate(cluster, namespace, team);
        start(cluster, &deployment(namespace, "api"));
    }
    cluster.add_namespace("logging", "");
    start(cluster, &agent("logging", "fluent-bit"));
    let ran = run_console_example(PAGE, 0, &[("kubeconfig", kubeconfig(cluster))]);
    run(cluster, "check --cluster --strict policy.yaml", &ran.stdout).exits(0);
}

fn the_manuals_role_is_enough(cluster: &Cluster) {
    let token = cluster.token_of("default", "default");
    let limited = std::fs::read(cluster.write_kubeconfig(cluster.address, &token, "default"));
    let files = [("reader", limited.expect("it was written"))];
    let as_reader = || Ran::with_files("import cluster --kubeconfig reader --context test", &files);
    as_reader().fails_with(&["cannot list namespaces"]);

    let role = cluster.api.create(&yaml(&code_block_under(PAGE, "Permissions", "yaml")));
    let binding = format!(
        "create clusterrolebinding reader --serviceaccount=default:default --clusterrole={}",
        role.name()
    );
    Ran::from(&mut cluster.kubectl(&binding.split(' ').collect::<Vec<_>>())).exits(0);
    wait_until("the role is in force", || as_reader().status == 0);
    assert_eq!(as_reader().stdout, import(cluster, "").stdout);
}

fn named_namespaces_get_rules_and_all_get_reservations(cluster: &Cluster) {
    let all = yaml(&import(cluster, "").stdout);
    let two = yaml(&import(cluster, "-n shop -n billing").stdout);
    let limited = all["rules"][0].clone().with(yaml("match: {namespace: [billing, shop]}"));
    assert_eq!((&two["rules"], &two["reservations"]), (&json!([limited]), &all["reservations"]));
    let one = yaml(&import(cluster, "-n shop").stdout);
    assert_eq!(
        one["rules"][0]["nodeSelector"],
        json!({"pool": "web"}),
        "one value could be chance"
    );
}

fn a_label_reaches_a_namespace_unless_its_pods_show_otherwise(cluster: &Cluster) {
    cluster.add_namespace("reports", "team=finance");
    cluster.api.create(&cron_job("reports", "monthly").with(yaml("spec: {suspend: true}")));
    cluster.add_namespace("blog", "team=web");
    start(cluster, &deployment("blog", "site"));

    let imported = import(cluster, "");
    let policy = yaml(&imported.stdout);
    assert_eq!(policy["rules"][0]["except"], json!({"namespace": "blog"}));
    assert!(imported.stdout.contains("namespace billing reports search shop podplacer.io"));
    assert_warns(&imported, "no Pod in their namespace shows", ": CronJob reports/monthly");
    let allowed = &policy["reservations"][0]["allow"][0];
    assert_eq!(allowed["namespaceSelector"]["matchExpressions"][0]["values"], json!(["blog"]));
}

fn pods_older_than_the_mutator_stay_as_they_are(cluster: &Cluster) {
    wait_until_younger_than(cluster, &cluster.pods_in("blog")[0]);
    mutate(cluster, "blog", "web");
    start(cluster, &deployment("blog", "comments"));
    let imported = import(cluster, "");
    let rules = yaml(&imported.stdout)["rules"].take();
    let spared = "
name: blog-site
match: {namespace: blog, owner: {kind: Deployment, name: site}}
replace: [nodeSelector, tolerations]";
    assert_eq!((&rules[0]["except"], &rules.items("")[1..]), (&Value::Null, &[yaml(spared)][..]));
    assert_warns(&imported, "these are placed unlike", ": Deployment blog/site");

    // Of a workload's Pods, the newest shows what the mutator does now.
    let site = cluster.api.patch(&deployment("blog", "site").path(), &yaml("spec: {replicas: 2}"));
    wait_until("there is a second Pod", || cluster.pods_of(&site).len() == 2);
    let imported = import(cluster, "");
    assert_eq!(yaml(&imported.stdout)["rules"], json!([rules[0]]));
    assert_warns(&imported, "a mutator has treated", ": Deployment blog/site");
}

fn what_no_rule_can_give_is_a_warning(cluster: &Cluster) {
    cluster.add_namespace("odd", "");
    plant(cluster, "odd", "stripped", "nodeSelector: {disk: ssd}", json!({}));
    let aimless = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]";
    plant(cluster, "odd", "aimless", "{}", yaml(aimless));
    cluster.api.create(&pod("odd", "bare").with_pod_spec(yaml("nodeSelector: {disk: hdd}")));
    start(cluster, &agent("shop", "cache"));

    let imported = import(cluster, "-n odd");
    assert_eq!(yaml(&imported.stdout)["rules"], Value::Null);
    assert_warns(
        &imported,
        "a new Pod would have the nodeSelector disk=ssd",
        "ReplicaSet odd/stripped",
    );
    assert_warns(&imported, "no rule gives the spread by zone", "ReplicaSet odd/aimless");
    assert_warns(&imported, "there is no template", ": Pod odd/bare");
    assert_warns(
        &import(cluster, "-n shop"),
        "podplacer never places a DaemonSet's",
        ": DaemonSet shop/cache",
    );
}

fn what_a_job_gains_over_its_cron_job_is_a_mutators(cluster: &Cluster) {
    cluster.add_namespace("batch", "");
    let nightly = cron_job("batch", "nightly").with(yaml("spec: {suspend: true}"));
    let mutated = job("batch", "nightly-1").with_pod_spec(yaml("nodeSelector: {pool: batch}"));
    start(cluster, &mutated.owned_by(&cluster.api.create(&nightly)));
    let policy = yaml(&import(cluster, "-n batch").stdout);
    assert_eq!(policy["rules"][0]["nodeSelector"], json!({"pool": "batch"}), "{policy}");
}

fn a_namespace_that_opted_out_is_not_opted_in(cluster: &Cluster) {
    cluster.add_namespace("batch", "podplacer.io/placement=disabled");
    let imported = import(cluster, "-n batch -n shop");
    assert!(imported.stdout.contains("namespace shop podplacer.io"), "{imported:?}");
    assert_warns(&imported, "namespace batch has opted out", "");
}

fn hostile_text_stays_text(cluster: &Cluster) {
    let hostile = "x\n- {value: '*'}\u{2028}- {value: '*'}\u{85}\u{1b}[2J $(namespace) #";
    cluster.add_namespace("null", "");
    // Kubernetes checks neither the kind nor the name of an owner, and nothing collects the Pod of
    // a kind that does not exist.
    let owner = json!({"apiVersion": "example.com/v1", "kind": hostile, "metadata": {"name": hostile, "uid": "1"}});
    let claiming = yaml("tolerations: [{key: dedicated, value: '010'}]");
    cluster.api.create(&pod("null", "forged").with_pod_spec(claiming).owned_by(&owner));
    plant(cluster, "null", "variable", "{}", json!({"schedulerName": "$(namespace)"}));
    plant(cluster, "null", "broken", "{}", json!({"schedulerName": hostile.replace('$', "")}));
    let lookalikes = json!({"no": "1e3", "null": "true", "empty": ""});
    plant(cluster, "null", "lookalikes", "{}", json!({"nodeSelector": lookalikes}));

    let imported = import(cluster, "-n null");
    let is_tame = |c: char| c == '\n' || !c.is_control();
    assert!(imported.stdout.is_ascii() && imported.stdout.chars().all(is_tame), "{imported:?}");
    assert!(imported.stderr.chars().all(is_tame), "{imported:?}");
    assert_eq!(imported.warnings().len(), imported.stderr.lines().count(), "{imported:?}");
    assert_warns(&imported, "no rule gives the schedulerName $(namespace)", "null/variable");
    assert_warns(&imported, "no rule gives the schedulerName x\\n-", "null/broken");
    let policy = yaml(&imported.stdout);
    let rule = json!({
        "name": "null-lookalikes",
        "match": {"namespace": "null", "owner": {"kind": "ReplicaSet", "name": "lookalikes"}},
        "nodeSelector": lookalikes,
    });
    assert_eq!(policy["rules"], json!([rule]));
    let allowed = policy["reservations"][0].items("/allow");
    assert!(allowed.contains(&json!({"value": "010", "namespace": "null"})), "{allowed:?}");
    assert!(!allowed.contains(&json!({"value": "*"})), "{allowed:?}");
    run(cluster, "check --strict policy.yaml", &imported.stdout).exits(0);
}

fn what_kubernetes_adds_gives_no_rule(cluster: &Cluster) {
    let class =
        "scheduling: {nodeSelector: {zone: a}, tolerations: [{key: sandbox, operator: Exists}]}";
    cluster.api.create(&runtime_class("sandbox", class));
    let usual =
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1, globalDefault: true}";
    cluster.api.create(&yaml(usual).named("usual"));
    cluster.add_namespace("plain", "");
    let spec = yaml(
        "
runtimeClassName: sandbox
tolerations: [{key: sandbox, value: narrower}]
containers: [{name: a, image: a, resources: {limits: {cpu: 1, example.com/card: 1}}}]",
    );
    wait_until("both classes are in force", || {
        let probe = cluster.api.dry_run(&pod("plain", "probe").with_pod_spec(spec.clone()));
        probe.body["spec"]["priorityClassName"] == "usual"
    });
    start(cluster, &deployment("plain", "web").with_pod_spec(spec));
    start(
        cluster,
        &agent("plain", "agent").with_pod_spec(yaml(
            "{hostNetwork: true, tolerations: [{key: dedicated, operator: Exists}]}",
        )),
    );

    // This Pod has its selector from an earlier template, and not from a mutator.
    let on_delete =
        stateful_set("plain", "db").with(yaml("spec: {updateStrategy: {type: OnDelete}}"));
    start(cluster, &on_delete.clone().with_pod_spec(yaml("nodeSelector: {disk: old}")));
    cluster.api.patch(&on_delete.path(), &yaml("spec: {template: {spec: {nodeSelector: null}}}"));
    wait_until("the new revision is known", || {
        cluster.api.get(&on_delete.path())["status"]["observedGeneration"] == 2
    });
    let control_plane = "node-role.kubernetes.io/control-plane:NoSchedule";
    let passing = [
        "node.kubernetes.io/disk-pressure:NoSchedule",
        "node.cilium.io/agent-not-ready:NoSchedule",
    ];
    cluster.add_node(
        "master",
        "",
        &[control_plane, passing[0], passing[1], "soft:PreferNoSchedule"],
    );
    cluster.add_node("starting", "karpenter.sh/nodepool=spot", &["warming-up:NoSchedule"]);

    let imported = import(cluster, "-n plain");
    let policy = yaml(&imported.stdout);
    let taints: Vec<_> =
        policy.items("/reservations").iter().map(|each| each.text("/taint")).collect();
    assert_eq!(taints, ["dedicated", "node-role.kubernetes.io/control-plane"]);
    assert_eq!((&policy["rules"], imported.warnings().len()), (&Value::Null, 2), "{imported:?}");
    assert_warns(&imported, "there is no template", ": StatefulSet plain/db");
}

fn too_many_reservations_are_left_out(cluster: &Cluster) {
    let taints: Vec<_> = (0..201).map(|number| format!("key-{number}:NoSchedule")).collect();
    cluster.add_node("many", "", &taints.iter().map(String::as_str).collect::<Vec<_>>());
    let imported = import(cluster, "-n shop");
    let policy = yaml(&imported.stdout);
    assert_eq!((policy.items("/rules").len(), &policy["reservations"]), (1, &Value::Null));
    assert_warns(&imported, "the reservations are left out", "");
}
